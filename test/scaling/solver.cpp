#include "solver.hpp"

#include <cmath>

namespace flotilla::test {

namespace {

constexpr uint64_t word = 4;
constexpr Nanos empty_kernel = 2_us;
// Adding the rows up reads each cell once, where the stencil reads and writes it.
constexpr Nanos stencil_over_sum = 4;
constexpr Nanos sum_on_a_core = 8_us;
constexpr double nanos_for_a_word_of_the_total = 0.01;

enum Kernel : uint32_t { smooth, add_row, add_up };

Nanos total_time(uint64_t rows) {
    return static_cast<Nanos>(nanos_for_a_word_of_the_total * static_cast<double>(rows));
}

}  // namespace

TimedSolver::TimedSolver(uint32_t members, uint32_t pieces, Nanos piece, const Costs& costs,
                         const partition::Options& options)
    : costs_(costs),
      piece_(piece),
      sizes_(costs.cores ? Sizes{512, 32, {512, 1, 1}, 8, sum_on_a_core}
                         : Sizes{4096, 256, {16, 16, 1}, 1, piece / stencil_over_sum}),
      rows_(pieces * sizes_.rows_each),
      cluster_(members, costs, options, std::bind_front(&TimedSolver::time_of, this)),
      host_sums_(word * rows_) {
    using enum analysis::Effect;
    const uint64_t width = sizes_.width;
    const auto row = static_cast<int64_t>(width);
    const std::array all{Sketch{"smooth",
                                3,
                                {{0, read, 0, 1, row},
                                 {0, read, row - 1, 1, row, 0, 3, 1},
                                 {0, read, 2 * row, 1, row},
                                 {2, read, 0, 0},
                                 {1, write, row, 1, row}},
                                64},
                         sketches::sums("add_row", row, row, width, 1, 16 * width),
                         sketches::sums("add_up", 0, 0, rows_, 1, 1)};
    for (uint32_t index = 0; index < all.size(); ++index)
        kernels_[index] = std::make_shared<SketchCode>(all[index], cluster_.members(), index);
    const auto buffer = [&](uint64_t words) { return std::pair(cluster_.buffer(word * words), word * words); };
    grid_ = buffer((rows_ + 2) * width);
    next_ = buffer((rows_ + 2) * width);
    row_sums_ = buffer(rows_);
    level_ = buffer(1);
}

Nanos TimedSolver::time_of(const KernelCall& call) const {
    if (call.kernel == add_up) return empty_kernel + total_time(rows_);
    const SketchPiece piece = piece_of(call);
    double items = 1;
    for (uint32_t axis = 0; axis < call.dimensions; ++axis) {
        const uint64_t layers = std::min(piece.end[axis], call.global[axis] / call.local[axis]) - piece.begin[axis];
        items *= static_cast<double>(layers * call.local[axis]);
    }
    if (const auto [axis, layers, period] = piece.cycle; period != 0)
        items *= static_cast<double>(layers) / static_cast<double>(period);
    const double pieces = items / static_cast<double>(sizes_.rows_each * (call.kernel == smooth ? sizes_.width : 1));
    return empty_kernel + static_cast<Nanos>(pieces * static_cast<double>(call.kernel == smooth ? piece_ : sizes_.sum));
}

CommandRef TimedSolver::launch(const SketchRef& code, const std::vector<std::pair<RootId, uint64_t>>& buffers,
                               Size3 global, Size3 local) {
    return cluster_.enqueue({.launch = code->launch(code, buffers, global, local, steps_)});
}

CommandRef TimedSolver::step(Loop loop) {
    ++steps_;
    CommandRef last = launch(kernels_[smooth], {grid_, next_, level_}, {sizes_.width, rows_, 1}, sizes_.stencil_group);
    std::swap(grid_, next_);
    if (loop == Loop::stencil) return last;
    launch(kernels_[add_row], {grid_, row_sums_}, {rows_, 1, 1}, {sizes_.rows_summed_by_a_group, 1, 1});
    if (loop == Loop::sum_on_device) return launch(kernels_[add_up], {row_sums_, level_}, {1, 1, 1}, {1, 1, 1});
    const task::Read read{{row_sums_.first, {0, row_sums_.second}}, {address_of(host_sums_.data()), host_sums_.size()}};
    last = cluster_.enqueue({.tasks = {{DeviceId{0}, read}}, .observed = true});
    cluster_.wait(last);
    return last;
}

TimedSolver::Step TimedSolver::run(Loop loop, uint64_t settling, uint64_t steps) {
    const auto burst = [&](uint64_t count) {
        for (uint64_t done = 1; done < count; ++done) step(loop);
        cluster_.wait(step(loop));
        return Step{static_cast<double>(cluster_.time()), static_cast<double>(cluster_.messages())};
    };
    const Step before = burst(settling);
    const Step after = burst(steps);
    return {(after.time - before.time) / static_cast<double>(steps),
            (after.messages - before.messages) / static_cast<double>(steps)};
}

// It enqueues all that it can before it waits, and its sums go through MPI_Allreduce by recursive doubling.
double TimedSolver::ported(Loop loop) const {
    const auto ranks = static_cast<double>(cluster_.members().size());
    const Nanos exchange = 2 * costs_.copy + costs_.notice + 4 * costs_.message + costs_.flight(word * sizes_.width) +
                           2 * costs_.copy_call;
    const auto stencil = static_cast<double>(costs_.launch + empty_kernel + piece_ + (ranks > 1 ? exchange : 0));
    if (loop == Loop::stencil) return stencil;
    const Nanos to_host = costs_.launch + empty_kernel + costs_.copy + costs_.notice + total_time(sizes_.rows_each);
    const Nanos level = 2 * costs_.message + costs_.flight(word);
    return stencil + static_cast<double>(sizes_.sum + to_host) +
           std::ceil(std::log2(ranks)) * static_cast<double>(level) +
           static_cast<double>(loop == Loop::sum_on_device ? costs_.copy_call : 0);
}

}  // namespace flotilla::test
