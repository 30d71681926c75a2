// What an inspection has found: the bytes that each block of a launch's work-groups may touch. They hold for any cut,
// and are sharpest for the one that was inspected.
#pragma once
#include "analysis/summary/inspector_call.hpp"
#include "host/partitioner/cut.hpp"

namespace flotilla::partition {

// Ascending, and apart.
using Ranges = std::vector<Range>;

// Where a layer's bytes lie.
struct Landmark {
    uint64_t layer = 0;
    int64_t byte = 0;
};

struct AccessPattern {
    // The reads, or the writes and atomics, of one argument. Bytes count from the start of its buffer.
    struct Use {
        uint32_t argument = 0;
        bool writes = false;
        std::vector<Range> hulls;  // for each block
        std::vector<Ranges> maps;  // for each run, or none

        bool operator==(const Use&) const = default;
    };

    analysis::Blocks blocks;
    std::vector<Range> runs;  // of blocks: the pieces that were inspected
    std::vector<Use> uses;
    std::vector<double> work_before;  // each block, and the end; empty if only the summary tells

    Ranges bytes(const Use& use, Range some_blocks) const;
    // Leaves of the summary's footprint only what was found. `all` is the work of the whole launch.
    void narrow(analysis::Footprint& footprint, const analysis::Groups& groups, const analysis::Work& all) const;
    bool tells_of(uint32_t argument) const;
    bool has_maps() const;

    // With its boundaries between blocks, since two pieces that share a block seem to write the same bytes.
    Cut snapped(Cut cut) const;
    // Weights for layers that give each member work by its own weight. The same, if those nearly do.
    Weights by_work(const Weights& weights) const;
    // Both ascend. None unless most of the argument's bytes move along with the layers.
    std::vector<Landmark> landmarks(uint32_t argument) const;

    bool operator==(const AccessPattern&) const = default;

private:
    double work_below(uint64_t layer) const;
};
using PatternRef = std::shared_ptr<const AccessPattern>;

// The block that begins nearest to the layer, or the end.
uint64_t nearest_block(const analysis::Blocks& blocks, uint64_t layer);

Ranges without_gaps_below(const Ranges& ranges, uint64_t least_gap);

// The bytes that a bitmap marks, but for gaps below `least_gap`, and for the next smallest if there are very many.
// Its first bit stands for the 2^grain bytes from `first << grain` on.
Ranges marked_ranges(std::span<const uint32_t> map, uint64_t first, uint64_t grain, uint64_t least_gap);

}  // namespace flotilla::partition
