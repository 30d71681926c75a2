// Which work-groups of a launch each member runs.
#pragma once
#include "host/partitioner/kernel.hpp"

namespace flotilla::partition {

// A layer is the work-groups that have one id along an axis. These say how many layers each member gets.
using Shares = std::vector<uint64_t>;

// Each boundary lies as near as it can to where the weights put it, so launches of any size find their bytes in place.
// At least one weight is positive.
Shares apportion(uint64_t layers, const Weights& weights);

// Leaves `count` of the positive weights. They are spread evenly, so that each has some of its bytes from a cut for
// all.
Weights some_of(Weights weights, uint64_t count);

struct Cut {
    struct Piece {
        uint32_t member = 0;
        analysis::Groups groups;

        bool operator==(const Piece&) const = default;
    };
    // Some layers in a row, and who runs them.
    struct Run {
        uint32_t member = 0;
        Range layers;
    };

    uint8_t axes = 0;           // a bit for each that is cut
    std::vector<Piece> pieces;  // in the order that they are planned in

    static Cut whole(uint32_t member) { return {0, {{member}}}; }
    // Each share is one run of layers, and is cut into `rounds` pieces.
    static Cut blocks(uint32_t axis, const Shares& shares, uint64_t rounds = 1);
    // With a period, the runs cover the first so many layers, and repeat from there on. See Cycle::split.
    static Cut of_runs(uint32_t axis, std::span<const Run> runs, uint64_t period = 0, uint64_t split = 1);
    // The members take the tiles row by row. `rows` divides their number, and neither axis has too few layers.
    static Cut tiles(const Size3& layers, uint32_t row_axis, uint32_t column_axis, uint64_t rows,
                     std::span<const uint32_t> members);

    size_t members() const;  // that have a piece
    bool cyclic() const { return pieces.front().groups.cycle.period != 0; }
    bool operator==(const Cut&) const = default;
};

}  // namespace flotilla::partition
