// Numbers, sizes and times, as people type and read them.
#pragma once
#include <optional>
#include <string>

#include "runtime/base/clock.hpp"

namespace flotilla::launcher {

// Decimal digits and nothing else.
std::optional<uint32_t> parse_count(std::string_view string);

// "4096", "64M", "1.5 GiB": each unit is 1024 times the one before. Throws Error, as parse_duration does.
uint64_t parse_size(std::string_view string);

// "5", "0.5s", "200ms", "3us", "2m", "1h".
Nanos parse_duration(std::string_view string);

// "25G", "12.5 GB/s", "100Gbit/s", in bytes a nanosecond: each unit is 1000 times the one before, as links are sold.
double parse_speed(std::string_view string);

std::string format_size(uint64_t bytes);
std::string format_duration(Nanos duration);
std::string counted(uint64_t count, std::string_view noun);  // "1 job", "2 jobs"

}  // namespace flotilla::launcher
