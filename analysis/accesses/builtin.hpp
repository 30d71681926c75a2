// What the mangled name of one of OpenCL C's built-in functions tells.
#pragma once
#include <optional>
#include <string_view>

namespace flotilla::analysis {

struct Builtin {
    std::string_view name;
    // Of the first parameter, or of what it points to.
    bool is_integer = false;
    bool is_signed = false;
    unsigned scalar_size = 0;  // 0 if it is neither a number nor a vector
    unsigned lanes = 1;
};

// Nothing if the name is not mangled, as those of nearly all built-in functions are and a program's own are not.
std::optional<Builtin> parse_builtin(std::string_view symbol);

}  // namespace flotilla::analysis
