#pragma once
#include <chrono>
#include <cstdint>

namespace flotilla {

// Nanoseconds: a duration, or a time on this machine's monotonic clock.
using Nanos = int64_t;

constexpr Nanos operator""_us(unsigned long long count) { return static_cast<Nanos>(count) * 1000; }
constexpr Nanos operator""_ms(unsigned long long count) { return static_cast<Nanos>(count) * 1000'000; }

inline Nanos now() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

}  // namespace flotilla
