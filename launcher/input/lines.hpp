// Text files as people save them.
#pragma once
#include <string>
#include <vector>

namespace flotilla::launcher {

struct Line {
    size_t number = 0;  // from 1
    std::string text;   // without the white space around it
};

// The lines that are neither blank nor begin with '#'. Takes a byte order mark and any line ending, and refuses what is
// not 8-bit text. `name` is for the messages.
std::vector<Line> meaningful_lines(std::string_view content, const std::string& name);

std::string_view trimmed(std::string_view string);
std::string lower_case(std::string_view string);
std::vector<std::string> split(std::string_view string, std::string_view separators);  // with no empty parts
std::string join(const std::vector<std::string>& parts, std::string_view separator);

}  // namespace flotilla::launcher
