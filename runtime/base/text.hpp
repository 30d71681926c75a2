#pragma once
#include <fmt/core.h>

#include <string>

namespace flotilla {

std::string format_text(fmt::string_view pattern, fmt::format_args arguments);

// fmt::format, with the formatter compiled once instead of in every file.
template <class... Args>
std::string text(fmt::format_string<Args...> pattern, Args&&... arguments) {
    return format_text(pattern, fmt::make_format_args(arguments...));
}

}  // namespace flotilla
