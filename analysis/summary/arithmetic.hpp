// Integers of up to 64 bits as kernels compute with them, and wider ones to reason about those.
#pragma once
#include <bit>
#include <optional>

#include "analysis/summary/outline.hpp"

namespace flotilla::analysis {

__extension__ using Wide = __int128;

constexpr Wide power_of_two(unsigned exponent) { return Wide{1} << exponent; }
constexpr Wide magnitude(Wide value) { return value < 0 ? -value : value; }

constexpr uint64_t as_unsigned(uint64_t value, unsigned bits) { return value << (64 - bits) >> (64 - bits); }
constexpr int64_t as_signed(uint64_t value, unsigned bits) {
    return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

// The double, or else the float, that has these bits.
constexpr double real_in(uint64_t value, unsigned bits) {
    return bits == 64 ? std::bit_cast<double>(value) : std::bit_cast<float>(static_cast<uint32_t>(value));
}

// These take a positive divisor.
constexpr Wide floor_divide(Wide value, Wide divisor) {
    if (divisor == 1) return value;
    const Wide lowered = value < 0 ? value - divisor + 1 : value;
    const bool narrow = lowered == static_cast<int64_t>(lowered) && divisor <= INT64_MAX;  // several times quicker
    return narrow ? static_cast<int64_t>(lowered) / static_cast<int64_t>(divisor) : lowered / divisor;
}
constexpr Wide ceil_divide(Wide value, Wide divisor) { return -floor_divide(-value, divisor); }
constexpr Wide floor_remainder(Wide value, Wide divisor) { return value - floor_divide(value, divisor) * divisor; }

// Both ends are included.
struct Interval {
    Wide least;
    Wide most;

    constexpr Wide count() const { return most - least + 1; }
    constexpr bool contains(Interval other) const { return least <= other.least && other.most <= most; }
};

constexpr Interval values_of(unsigned bits, bool is_signed) {
    const Wide least = is_signed ? -power_of_two(bits - 1) : 0;
    return {least, least + power_of_two(bits) - 1};
}

// The value of a node with one or two operands of `bits` bits, or nothing where OpenCL leaves it open.
std::optional<uint64_t> fold(const Node& node, unsigned bits, uint64_t a, uint64_t b);

}  // namespace flotilla::analysis
