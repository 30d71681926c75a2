// Build options, word by word. Drivers differ in what they make of quotes and backslashes, so this is one reading.
#pragma once
#include <string>
#include <string_view>
#include <vector>

namespace flotilla::programs {

struct Option {
    std::string_view typed;  // with the spaces before it
    std::string word;        // without the quotes that group it. -D, -U and -I are joined to their operands.

    bool is_plain() const { return typed.find_first_of("\"'\\") == std::string_view::npos; }
    // The name that it defines or undefines, if any.
    std::string_view macro() const;
};

std::vector<Option> split_options(std::string_view options);

// What `split_options` reads as this word.
std::string quoted_option(std::string_view word);

}  // namespace flotilla::programs
