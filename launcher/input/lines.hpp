// Text files as people save them.
#pragma once
#include <string>
#include <vector>

namespace flotilla::launcher {

struct Line {
    size_t number = 0;  // from 1
    std::string text;   // without the white space around it
};

// Refuses what is not 8-bit text. `name` is for the messages.
void require_plain_text(std::string_view content, const std::string& name);

// The lines that are neither blank nor begin with '#'. Takes a byte order mark and any line ending, and requires
// plain text.
std::vector<Line> meaningful_lines(std::string_view content, const std::string& name);

}  // namespace flotilla::launcher
