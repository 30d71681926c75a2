// The three loops of benchmarks/solver.hpp on a timed cluster: at a GPU's size, or on cores at their own.
#pragma once
#include "sketch.hpp"
#include "timed_cluster.hpp"

namespace flotilla::test {

class TimedSolver {
public:
    enum class Loop : uint8_t { stencil, sum_on_host, sum_on_device };
    static constexpr std::array loop_names{"stencil", "sum_on_host", "sum_on_device"};

    struct Step {
        double time = 0;
        double messages = 0;  // of the application
    };

    // The grid has rows for so many pieces, each of which takes `piece` in the stencil.
    TimedSolver(uint32_t members, uint32_t pieces, Nanos piece, const Costs& costs = {},
                const partition::Options& options = {});

    // The mean over `steps`, after some to settle.
    Step run(Loop loop, uint64_t settling, uint64_t steps);
    // A step of the port to MPI, whose ranks all do the same at the same time.
    double ported(Loop loop) const;

    TimedCluster& cluster() { return cluster_; }

private:
    Nanos time_of(const KernelCall& call) const;
    CommandRef step(Loop loop);
    CommandRef launch(const SketchRef& code, const std::vector<std::pair<RootId, uint64_t>>& buffers, Size3 global,
                      Size3 local);

    const Costs costs_;
    struct Sizes {
        uint64_t width = 0;
        uint64_t rows_each = 0;
        Size3 stencil_group{};
        uint64_t rows_summed_by_a_group = 0;
        Nanos sum = 0;  // of a piece's rows
    };

    const Nanos piece_;
    const Sizes sizes_;
    const uint64_t rows_;
    TimedCluster cluster_;
    std::array<SketchRef, 3> kernels_;
    std::pair<RootId, uint64_t> grid_, next_, row_sums_, level_;
    Bytes host_sums_;
    uint64_t steps_ = 0;
};

}  // namespace flotilla::test
