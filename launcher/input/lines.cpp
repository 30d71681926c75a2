#include "launcher/input/lines.hpp"

#include <algorithm>

#include "launcher/system/failure.hpp"
#include "runtime/base/strings.hpp"

namespace flotilla::launcher {

void require_plain_text(std::string_view content, const std::string& name) {
    if (content.starts_with("\xFF\xFE") || content.starts_with("\xFE\xFF"))
        refuse("{} is UTF-16 text: save it as UTF-8", name);
    if (content.find('\0') != std::string_view::npos) refuse("{} holds NUL bytes: it must be plain UTF-8 text", name);
}

std::vector<Line> meaningful_lines(std::string_view content, const std::string& name) {
    require_plain_text(content, name);
    if (content.ends_with('\x1A')) content.remove_suffix(1);  // the end-of-file mark of DOS

    std::vector<Line> lines;
    for (size_t number = 1; !content.empty(); ++number) {
        while (content.starts_with("\xEF\xBB\xBF")) content.remove_prefix(3);  // on any line of files that were joined
        const size_t end = std::min(content.find_first_of("\r\n"), content.size());
        const std::string_view line = trimmed(content.substr(0, end));
        if (!line.empty() && line[0] != '#') lines.push_back({number, std::string(line)});
        content.remove_prefix(end);
        content.remove_prefix(content.starts_with("\r\n") ? 2 : std::min<size_t>(content.size(), 1));
    }
    return lines;
}

}  // namespace flotilla::launcher
