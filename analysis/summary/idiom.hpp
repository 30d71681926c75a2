// All that a kernel does with a buffer, where that is one simple thing which a merge can make use of. Plain data, as
// the rest of a summary is.
#pragma once
#include <optional>

#include "analysis/summary/outline.hpp"
#include "runtime/base/bytes.hpp"

namespace flotilla::analysis {

// An entry is stored only while its number is below a bound, which is a constant or a scalar argument.
struct Capacity {
    struct Integer {
        uint8_t bits = 0;
        bool is_signed = false;

        bool operator==(const Integer&) const = default;
    };
    uint32_t argument = none;
    uint64_t number = 0;  // the constant, or the offset within the argument
    Integer given;        // how the bound is extended,
    Integer compared;     // and how it is read then
    bool inclusive = false;
    int64_t first = 0;   // where in the list entry 0 begins, in bytes
    uint64_t ahead = 0;  // an entry's number may be this much more than the counter

    // How many entries there is room for, up to 2^32. `value` has the argument's bytes.
    uint64_t entries(ByteView value) const;
    bool operator==(const Capacity&) const = default;
};

struct Idiom {
    enum class Kind : uint8_t {
        other,
        sum,   // `+=` and `-=` on integers of `width` bytes
        flag,  // stores of `value`, which has `width` bytes
        list,  // stores that lie `width` bytes further on for each step of a *ticket*: what an atomic addition gave
    };
    Kind kind = Kind::other;
    uint32_t width = 0;
    uint64_t value = 0;
    uint32_t counter = none;                 // the argument that has the 32-bit counter of a list's tickets
    std::optional<uint64_t> counter_offset;  // unless that varies
    std::optional<Capacity> capacity;

    bool operator==(const Idiom&) const = default;
};

}  // namespace flotilla::analysis
