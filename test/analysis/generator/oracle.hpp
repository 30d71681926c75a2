// Runs a generated kernel, one work-item after another. It shares no code with the analysis.
#pragma once
#include <optional>

#include "runtime/base/bytes.hpp"
#include "tree.hpp"

namespace flotilla::test::generated {

struct Touch {
    enum class Kind : uint8_t { read, write, atomic };
    Kind kind;
    int argument;
    uint32_t size;
    uint32_t unit;  // the size with what lies outside of the argument
    uint64_t offset;
    std::array<uint64_t, 3> group;
};

struct Outcome {
    std::vector<Touch> touches;  // but for those outside of their argument
    std::array<Bytes, buffer_count> roots;
    bool defined = true;  // no race and no access outside of an argument
    bool overflowed = false;
};

inline constexpr uint64_t largest_root = 32_KiB;

// What a root holds before the launch.
Bytes first_contents(int root, uint64_t size);

// What becomes of an int that overflows.
enum class Overflow : uint8_t { wraps, widens };

// Nothing if it runs too long, or uses a result that OpenCL leaves open, such as a quotient by zero.
std::optional<Outcome> run_oracle(const Kernel& kernel, Overflow overflow);

}  // namespace flotilla::test::generated
