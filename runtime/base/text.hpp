#pragma once
#include <fmt/core.h>

#include <string>

namespace flotilla {

std::string format_text(fmt::string_view pattern, fmt::format_args arguments);

// fmt::format, with the formatter compiled once instead of in every file.
// fmt 10 added the method, and 12 deprecated the conversion.
template <class Checked>
constexpr fmt::string_view unchecked(const Checked& pattern) {
#if FMT_VERSION >= 100000
    return pattern.get();
#else
    return pattern;
#endif
}

template <class... Args>
std::string text(fmt::format_string<Args...> pattern, Args&&... arguments) {
    return format_text(unchecked(pattern), fmt::make_format_args(arguments...));
}

}  // namespace flotilla
