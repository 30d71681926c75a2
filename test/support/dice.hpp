// Seeded choices for property tests. A seed gives the same choices with every standard library.
#pragma once
#include <bit>
#include <cstdint>
#include <random>
#include <vector>

#include "runtime/base/bytes.hpp"
#include "runtime/base/ranges.hpp"

namespace flotilla::test {

class Dice {
public:
    explicit Dice(uint64_t seed) : engine_(seed) {}

    uint64_t below(uint64_t count) { return engine_() % count; }
    uint64_t between(uint64_t least, uint64_t most) { return least + below(most - least + 1); }
    bool one_in(uint64_t count) { return below(count) == 0; }
    // From 1 to the limit, with every order of magnitude about as likely as any other.
    uint64_t magnitude(uint64_t limit) {
        return between(1, std::min(limit, uint64_t{1} << below(std::bit_width(limit) + 2)));
    }

    template <class Items>
    auto& among(Items& items) {
        return items[below(items.size())];
    }

    // Not empty, and often short or whole.
    Range part_of(Range whole) {
        if (one_in(5)) return whole;
        const uint64_t begin = between(whole.begin, whole.end - 1);
        return {begin, between(begin + 1, whole.end)};
    }

    Bytes bytes(uint64_t count) {
        Bytes drawn(count);
        for (std::byte& byte : drawn) byte = static_cast<std::byte>(engine_());
        return drawn;
    }

private:
    std::mt19937_64 engine_;
};

}  // namespace flotilla::test
