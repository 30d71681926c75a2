#include "launcher/input/lines.hpp"

#include <algorithm>

#include "launcher/system/failure.hpp"

namespace flotilla::launcher {

std::vector<Line> meaningful_lines(std::string_view content, const std::string& name) {
    if (content.starts_with("\xFF\xFE") || content.starts_with("\xFE\xFF"))
        refuse("{} is UTF-16 text: save it as UTF-8", name);
    if (content.find('\0') != std::string_view::npos) refuse("{} holds NUL bytes: it must be plain UTF-8 text", name);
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

std::string_view trimmed(std::string_view string) {
    constexpr std::string_view space = " \t\r\n\f\v";
    string.remove_prefix(std::min(string.find_first_not_of(space), string.size()));
    return string.substr(0, string.find_last_not_of(space) + 1);
}

std::string lower_case(std::string_view string) {
    std::string lower(string);
    for (char& character : lower) character = static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
    return lower;
}

std::vector<std::string> split(std::string_view string, std::string_view separators) {
    std::vector<std::string> parts;
    for (size_t begin = 0; (begin = string.find_first_not_of(separators, begin)) != std::string_view::npos;) {
        const size_t end = string.find_first_of(separators, begin);
        parts.emplace_back(string.substr(begin, end - begin));
        begin = end;
    }
    return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
    std::string joined;
    for (const std::string& part : parts) joined.append(&part == parts.data() ? "" : separator).append(part);
    return joined;
}

}  // namespace flotilla::launcher
