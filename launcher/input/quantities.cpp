#include "launcher/input/quantities.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <map>

#include "launcher/system/failure.hpp"
#include "runtime/base/strings.hpp"

namespace flotilla::launcher {

namespace {

using Units = std::map<std::string, double>;

// Gives nothing unless the result is at least 1 and fits.
std::optional<int64_t> parse_with_unit(std::string_view string, const Units& units) {
    string = trimmed(string);
    double value = 0;
    const auto parsed = std::from_chars(string.data(), string.data() + string.size(), value, std::chars_format::fixed);
    const auto unit = units.find(lower_case(trimmed(string.substr(static_cast<size_t>(parsed.ptr - string.data())))));
    if (parsed.ec != std::errc{} || unit == units.end()) return {};
    value *= unit->second;
    if (value >= 1 && value < 0x1p62) return std::llround(value);
    return {};
}

}  // namespace

std::optional<uint32_t> parse_count(std::string_view string) {
    uint32_t count = 0;
    const char* end = string.data() + string.size();
    const auto parsed = std::from_chars(string.data(), end, count);
    if (parsed.ec != std::errc{} || parsed.ptr != end) return {};
    return count;
}

uint64_t parse_size(std::string_view string) {
    Units units{{"", 1}, {"b", 1}};
    double factor = 1;
    for (const std::string prefix : {"k", "m", "g", "t"}) {
        factor *= 1024;
        for (const char* ending : {"", "b", "i", "ib"}) units[prefix + ending] = factor;
    }
    const auto size = parse_with_unit(string, units);
    if (!size) refuse("'{}' is not a size above zero, such as 64M or 1.5G", string);
    return static_cast<uint64_t>(*size);
}

Nanos parse_duration(std::string_view string) {
    const auto duration = parse_with_unit(
        string,
        {{"", 1e9}, {"s", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"µs", 1e3}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}});
    if (!duration) refuse("'{}' is not a time above zero, such as 5, 500ms or 2m", string);
    return *duration;
}

double parse_speed(std::string_view string) {
    Units units;
    for (const auto& [prefix, factor] : Units{{"m", 1e6}, {"g", 1e9}, {"t", 1e12}}) {
        for (const char* bytes : {"", "b", "b/s"}) units[prefix + bytes] = factor;
        for (const char* bits : {"bit", "bit/s", "bps"}) units[prefix + bits] = factor / 8;
    }
    if (trimmed(string).ends_with('b') || trimmed(string).ends_with("b/s"))
        refuse("'{}' may mean bits or bytes: write Gbit/s or GB/s", string);
    const auto speed = parse_with_unit(string, units);
    if (!speed) refuse("'{}' is not a speed above zero, such as 25G for bytes a second, or 100Gbit/s", string);
    return static_cast<double>(*speed) / 1e9;
}

std::string format_size(uint64_t bytes) {
    if (bytes < 1024) return text("{} B", bytes);
    constexpr std::array names{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = static_cast<double>(bytes) / 1024;
    size_t unit = 0;
    for (; value >= 1024; ++unit) value /= 1024;
    return text("{:.1f} {}", value, names.at(unit));
}

std::string format_duration(Nanos duration) {
    const auto value = static_cast<double>(duration);
    if (duration < 1_ms) return text("{:.1f} us", value / 1e3);
    return duration < 1000_ms ? text("{:.1f} ms", value / 1e6) : text("{:.2f} s", value / 1e9);
}

std::string counted(uint64_t count, std::string_view noun) {
    return text("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace flotilla::launcher
