// Finds the period of a program's commands.
#pragma once
#include <cstdint>
#include <span>

namespace flotilla {

inline constexpr size_t longest_period = 512;

// The period that explains the longest run of the latest commands, which is the outer one of nested loops. Zero unless
// it has come twice. One that is longer than `known` must come three times if there is room, since any two strays in a
// loop make a square. Commands are the same if their signatures are.
struct Period {
    size_t commands = 0;
    size_t explained = 2;
};
Period find_period(std::span<const uint64_t> signatures, size_t known = longest_period);

}  // namespace flotilla
