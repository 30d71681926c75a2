#include "runtime/base/strings.hpp"

#include <algorithm>

namespace flotilla {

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

std::vector<std::string> split_at(std::string_view string, std::string_view separators) {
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

}  // namespace flotilla
