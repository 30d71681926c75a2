// Lines on standard error. Any thread may write them.
#pragma once
#include "runtime/base/text.hpp"

namespace flotilla {

// Each level includes those before it.
enum class LogLevel {
    off,
    notice,  // the default: what a user must know, such as a lost rank
    error,   // the reason for each error code
    debug,
};

bool logs(LogLevel level);
void write_log_line(std::string_view line);

template <class... Args>
void log(LogLevel level, fmt::format_string<Args...> pattern, Args&&... arguments) {
    if (logs(level)) write_log_line(format_text(unchecked(pattern), fmt::make_format_args(arguments...)));
}

}  // namespace flotilla
