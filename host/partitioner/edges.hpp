// Overlap: a member runs the interior of its block while its halo travels, and the block's two edges after that. Each
// costs a launch, so a loop keeps them only if the clock says that its rounds are quicker. Times are in nanoseconds.
#pragma once
#include "host/partitioner/shape.hpp"

namespace flotilla::partition {

// The same plan with three pieces for each block, or two at the ends. Nothing if it has no blocks with a halo.
std::optional<Plan> with_edges(Shape& shape, const Plan& plan);

// Times a loop's replayed rounds without edges, then with them, and keeps to the quicker.
class EdgeTrial {
public:
    bool has_edges() const { return has_edges_; }
    // How often that has changed. Commands that were planned in an earlier era tell nothing.
    uint64_t era() const { return era_; }

    // `waits` if it is a launch that could have edges, and fetches bytes.
    void record(double taken, bool waits, size_t commands_in_a_round);

private:
    double taken_ = 0;  // these two are of the present window
    size_t commands_ = 0;
    bool waits_ = false;
    Few<double, 5> windows_;  // their times for a command
    std::optional<double> without_;
    bool has_edges_ = false;
    bool settled_ = false;
    uint64_t era_ = 0;
};

}  // namespace flotilla::partition
