#include "catch.hpp"
#include "dice.hpp"
#include "target.hpp"

namespace flotilla::test {

namespace {

void damage(Bytes& input, Dice& dice) {
    const Range part = dice.part_of({0, input.size()});
    const auto at = [&](uint64_t offset) { return input.begin() + static_cast<ptrdiff_t>(offset); };
    const Bytes cut(at(part.begin), at(part.end));
    const uint64_t kind = dice.below(8);
    if (kind == 0 && cut.size() < input.size()) input.erase(at(part.begin), at(part.end));
    else if (kind == 1) input.insert(at(part.end), cut.begin(), cut.end());
    else if (kind == 2) std::fill(at(part.begin), at(std::min(part.end, part.begin + 8)), std::byte{0xFF});
    else dice.among(input) = static_cast<std::byte>(dice.below(dice.one_in(2) ? 8 : 256));
}

}  // namespace

TEST_CASE("good input is accepted, and damaged input does no harm") {
    const std::vector<Bytes> seeds = fuzz_seeds();
    for (const Bytes& seed : seeds) CHECK(fuzz(seed));
    int refused = 0;
    for (uint64_t seed = 1; seed <= 10'000; ++seed) {
        INFO("seed " << seed);
        Dice dice(seed);
        Bytes input = dice.among(seeds);
        for (uint64_t left = dice.between(1, 4); left > 0; --left) damage(input, dice);
        REQUIRE_NOTHROW(refused += fuzz(input) ? 0 : 1);
    }
    CHECK(refused > 1000);
}

}  // namespace flotilla::test
