#include "runtime/base/log.hpp"

#include <strings.h>

#include <cstdio>

#include "runtime/base/settings.hpp"

namespace flotilla {

namespace {

LogLevel chosen_level() {
    const std::string name = settings::log.value();
    const auto is = [&](const char* word) { return strcasecmp(name.c_str(), word) == 0; };
    if (is("off")) return LogLevel::off;
    if (is("notice") || is("0")) return LogLevel::notice;
    return is("debug") ? LogLevel::debug : LogLevel::error;
}

}  // namespace

bool logs(LogLevel level) {
    static const LogLevel chosen = chosen_level();
    return level <= chosen;
}

void write_log_line(std::string_view line) { std::fputs(text("flotilla: {}\n", line).c_str(), stderr); }

}  // namespace flotilla
