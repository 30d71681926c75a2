#include "runtime/base/log.hpp"

#include <cstdio>

#include "runtime/base/settings.hpp"

namespace flotilla {

namespace {

LogLevel chosen_level() {
    if (settings::log.is_any_of("off")) return LogLevel::off;
    if (settings::log.is_any_of("notice 0")) return LogLevel::notice;
    return settings::log.is_any_of("debug") ? LogLevel::debug : LogLevel::error;
}

}  // namespace

bool logs(LogLevel level) {
    static const LogLevel chosen = chosen_level();
    return level <= chosen;
}

void write_log_line(std::string_view line) { std::fputs(text("flotilla: {}\n", line).c_str(), stderr); }

}  // namespace flotilla
