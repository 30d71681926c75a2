// Strided sets and maps, against arrays with an entry for each byte.
#include <bitset>

#include "catch.hpp"
#include "dice.hpp"
#include "runtime/base/byte_map.hpp"
#include "runtime/base/region.hpp"

namespace flotilla::test {

namespace {

constexpr uint64_t space = 600;
using Bitmap = std::bitset<space>;

// Its rows and slices may overlap.
Box draw_any_box(Dice& dice) {
    for (;;) {
        Box box{dice.below(space / 2), dice.between(1, dice.one_in(5) ? space : 7)};
        if (!dice.one_in(5)) box.rows = dice.between(1, 60);
        box.row_pitch = dice.one_in(2) ? 4 * dice.between(1, 4) : dice.below(20);
        if (dice.one_in(4)) box.slices = dice.between(1, 6);
        box.slice_pitch = dice.one_in(2) ? box.row_pitch * dice.below(30) : dice.below(100);
        if (box.extent().end <= space) return box;
    }
}

Bitmap bitmap_of(const Box& box) {
    Bitmap bits;
    for (uint64_t byte = 0; byte < box.size(); ++byte) {
        const uint64_t row = byte / box.width;
        bits.set(box.offset + row / box.rows * box.slice_pitch + row % box.rows * box.row_pitch + byte % box.width);
    }
    return bits;
}

Bitmap bitmap_of(const Block& block) { return bitmap_of(Box{block.offset, block.width, block.rows, block.pitch}); }

// Also that no byte is named twice.
bool holds_exactly(const Region& region, const Bitmap& expected) {
    Bitmap bits;
    for (const Block& block : region.blocks()) bits |= bitmap_of(block);
    return bits == expected && region.size() == expected.count();
}

}  // namespace

TEST_CASE("regions are the sets that bitmaps are") {
    const uint64_t seed = GENERATE(range(1, 400));
    CAPTURE(seed);
    Dice dice(seed);
    std::vector<std::pair<Region, Bitmap>> sets;
    for (int i = 0; i < 3; ++i) {
        const Box box = draw_any_box(dice);
        sets.emplace_back(box, bitmap_of(box));
    }
    for (int i = 0; i < 12; ++i) {
        const auto [a, a_bits] = dice.among(sets);
        const auto [b, b_bits] = dice.among(sets);
        REQUIRE(holds_exactly(a, a_bits));
        REQUIRE((a == b) == (a_bits == b_bits));
        REQUIRE(overlap(a, b) == (a_bits & b_bits).any());
        REQUIRE(a.contains(b) == (b_bits & ~a_bits).none());
        const uint64_t operation = dice.below(3);
        if (operation == 0) sets.emplace_back(a | b, a_bits | b_bits);
        if (operation == 1) sets.emplace_back(a & b, a_bits & b_bits);
        if (operation == 2) sets.emplace_back(a - b, a_bits & ~b_bits);
        REQUIRE(holds_exactly(sets.back().first, sets.back().second));
    }
}

TEST_CASE("a byte map changes each byte of a block once, and visits it once") {
    const uint64_t seed = GENERATE(range(1, 200));
    CAPTURE(seed);
    Dice dice(seed);
    ByteMap<int> map;
    std::array<int, space> expected{};
    for (int step = 0; step < 20; ++step) {
        const Box changed = draw_any_box(dice);
        const auto change = [adds = dice.one_in(2), by = int(dice.below(3))](int& value) { value = adds * value + by; };
        const Region region = changed;
        for (const Block& block : region.blocks()) map.update(block, change);
        const Bitmap bits = bitmap_of(changed);
        for (uint64_t byte = 0; byte < space; ++byte)
            if (bits[byte]) change(expected[byte]);

        const Block asked = Region(draw_any_box(dice)).blocks().front();
        Region seen;
        uint64_t wrong = 0;
        map.visit(asked, [&](const Block& part, int value) {
            seen.append(part);
            for (uint64_t row = 0; row < part.rows; ++row)
                for (uint64_t byte = part.row(row).begin; byte < part.row(row).end; ++byte)
                    wrong += expected[byte] != value;
        });
        REQUIRE(wrong == 0);
        REQUIRE(holds_exactly(seen, bitmap_of(asked)));
    }
}

TEST_CASE("columns of a trillion rows are a few blocks") {
    constexpr uint64_t rows = 1'000'000'000'000;
    const Region left = Box{4, 8, rows, 64}, right = Box{8, 8, rows, 64}, sparse = Box{4, 8, rows / 2, 128};
    CHECK((left | right) == Region(Box{4, 12, rows, 64}));
    CHECK((left - sparse) == Region(Box{68, 8, rows / 2, 128}));
    CHECK((Region(Range{0, 64 * rows}) - left).blocks().size() == 2);
}

}  // namespace flotilla::test
