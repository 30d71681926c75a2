#include "runtime/exec/blocks.hpp"

#include "catch.hpp"
#include "dice.hpp"

namespace flotilla::test {

namespace {

using Offsets = std::vector<uint64_t>;

Offsets offsets_of(const std::vector<Block>& blocks) {
    Offsets all;
    for (const Block& block : blocks)
        for (uint64_t row = 0; row < block.rows; ++row)
            for (uint64_t byte = 0; byte < block.width; ++byte) all.push_back(block.offset + row * block.pitch + byte);
    return all;
}

// Mostly even runs, of `size` bytes in all.
std::vector<Block> draw_blocks(Dice& dice, uint64_t size, Offsets& offsets) {
    std::vector<Block> blocks;
    for (uint64_t next = 0, width = 1, gap = 0; offsets.size() < size; next += gap) {
        if (dice.one_in(4)) width = dice.between(1, 9);
        if (dice.one_in(4)) gap = dice.below(5);
        const Range run = Range::sized(next, std::min(width, size - offsets.size()));
        append_run(blocks, run);
        while (next < run.end) offsets.push_back(next++);
    }
    return blocks;
}

}  // namespace

TEST_CASE("blocks name the same bytes however they are joined, sliced and paired") {
    const uint64_t seed = GENERATE(range(1, 300));
    CAPTURE(seed);
    Dice dice(seed);
    const uint64_t size = dice.between(1, 120);
    Offsets from, to;
    const std::vector<Block> source = draw_blocks(dice, size, from), target = draw_blocks(dice, size, to);
    CHECK(offsets_of(source) == from);

    const Range part = dice.part_of({0, size});
    CHECK(offsets_of(slice(source, part)) == Offsets(from.data() + part.begin, from.data() + part.end));

    std::vector<Block> left, right;
    for (const BlockPair& pair : pair_up(source, target)) {
        left.push_back(pair.from);
        right.push_back({pair.to.offset, pair.from.width, pair.from.rows, pair.to.pitch});
    }
    CHECK(offsets_of(left) == from);
    CHECK(offsets_of(right) == to);

    CHECK_NOTHROW(check_blocks(source, from.back() + 1));
    CHECK_THROWS_AS(check_blocks(source, from.back()), ProtocolError);
}

TEST_CASE("blocks that wrap around the address space are refused") {
    const Block block = GENERATE(Block{UINT64_MAX, 2}, Block{0, 1, 3, uint64_t{1} << 63}, Block{0, 1, UINT64_MAX, 1},
                                 Block{0, 8, 2, 4}, Block{0, 0}, Block{0, 1, 0, 1});
    CHECK_THROWS_AS(check_blocks({block}, 100), ProtocolError);
}

}  // namespace flotilla::test
