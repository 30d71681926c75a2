// How an inspector is called, and what it answers. Its arguments are a table, words for its results, which start as
// zeros, and a window on each index array. The table is a Scope, a Window for each index array, a Target for each
// probe, an Input for each input, and the windows' intervals. Bytes count from the start of an argument's buffer.
#pragma once
#include <bit>

#include "analysis/summary/evaluate.hpp"

namespace flotilla::analysis {

// A launch's layers of work-groups along one axis, in `count` nearly equal runs. Results are kept for each.
struct Blocks {
    uint64_t axis = 0;
    uint64_t layers = 1;
    uint64_t count = 1;

    uint64_t first_layer(uint64_t block) const { return (2 * block * layers + count) / (2 * count); }
    uint64_t block_of(uint64_t layer) const { return ((2 * layer + 1) * count - 1) / (2 * layers); }
    Range layers_of(Range blocks) const { return {first_layer(blocks.begin), first_layer(blocks.end)}; }
    bool operator==(const Blocks&) const = default;
};

namespace inspection {

// `parts` of the inspector's work-groups share each block from `first_block` on.
struct Scope {
    std::array<uint64_t, 3> global{};
    std::array<uint64_t, 3> local{};
    Blocks blocks;
    uint64_t first_block = 0;
    uint64_t parts = 1;
    uint64_t fuel = 0;    // the rounds of a loop that a work-item follows while it cannot tell whether they happen
    uint64_t absent = 0;  // a bit for each index array that it is not given
};

struct Buffer {
    uint64_t start = 0;  // see LaunchArgument
    uint64_t size = 0;
    uint64_t scale = 0;  // results have 32 bits, so they count in units of 2^scale bytes

    static Buffer of(uint64_t start, uint64_t size) {
        return {start, size, std::max<uint64_t>(std::bit_width(size), 31) - 31};
    }
    // From two words: the complement of the first unit, and the end. So zeros are no bytes.
    Range range_in(const uint32_t* words) const {
        return words[1] == 0 ? Range()
                             : Range{uint64_t{~words[0]} << scale, std::min(uint64_t{words[1]} << scale, size)};
    }
};

// Byte b of it is byte `b - shift` of the memory that the inspector is given.
struct Interval {
    Range bytes;
    uint64_t shift = 0;
};

struct Window {
    Buffer buffer;
    Range intervals;  // of the table's; they ascend
};

// With a bit from the word `map` on for each of `grains`, which have 2^grain bytes.
struct Target {
    Buffer buffer;
    Range grains;
    uint64_t grain = 0;
    uint64_t map = 0;
};

struct Input {
    uint64_t value = 0;
    uint64_t unknown = 0;  // OpenCL leaves it open
};

// Where each result lies, in words. Blocks count from the scope's first.
struct Results {
    uint64_t arrays = 0;
    uint64_t probes = 0;

    // The range of the loads that lay outside a window. Unless all are empty, the rest says nothing.
    static uint64_t missed(uint64_t array) { return 2 * array; }
    // Not zero if some address was not known. Its block's hull is then the whole buffer, and the map says nothing.
    uint64_t anywhere(uint64_t probe) const { return 2 * arrays + probe; }
    uint64_t work(uint64_t block) const { return 2 * arrays + probes + block * (1 + 2 * probes); }
    uint64_t hull(uint64_t block, uint64_t probe) const { return work(block) + 1 + 2 * probe; }
};

}  // namespace inspection

std::vector<inspection::Input> inputs_of(const Inspector& inspector, const Launch& launch);

}  // namespace flotilla::analysis
