// What planning costs, alone in one process, on few and on many devices.
#include <time.h>

#include <cstdio>

#include "host/session/command_graph.hpp"
#include "sketch.hpp"

namespace flotilla {

namespace {

constexpr uint64_t row = 8_KiB;
constexpr uint64_t rows = 1024;
constexpr Range slab{0, (rows + 2) * row};

std::vector<DeviceShape> devices_of(uint32_t nodes) {
    std::vector<DeviceShape> devices;
    for (uint32_t rank = 1; rank <= nodes; ++rank)
        devices.push_back({{NodeId{rank}, DeviceSlot{0}, rank}, 64_GiB, 64_GiB, 512});
    return devices;
}

task::Launch launch_of(RootId in, RootId out, Range view, const Region& read, const Region& written) {
    return {{.arguments = {arg::Memory{}, arg::Memory{}}},
            {{0, in, view, {read}}, {1, out, view, {{}, written, written}}}};
}

// Steps of a stencil, with devices that lag one step behind.
class Stencil {
public:
    explicit Stencil(uint32_t nodes) : planner_(devices_of(nodes), {}), commands_(planner_, {}, {}), nodes_(nodes) {
        for (uint32_t node = 0; node < nodes; ++node) {
            lanes_.push_back(std::make_shared<Lane>(Lane{LaneId{node + 1}, {DeviceId{node}}}));
            for (auto* side : {&in_, &out_}) side->push_back(planner_.storage().create_root({nodes * slab.end}));
        }
    }

    void step(void (Stencil::*enqueue)()) {
        const std::vector<StepId> earlier = std::exchange(running_, {});
        (this->*enqueue)();
        std::swap(in_, out_);
        for (const StepId done : earlier) {
            planner_.finish(done, Ending::done, CL_SUCCESS);
            commands_.step_finished({done});
            commands_.garbage().clear();
        }
    }

    // Each device smooths a buffer of its own, and then gets its neighbours' edge rows.
    void by_hand() {
        std::vector<CommandRef> kernels;
        for (uint32_t node = 0; node < nodes_; ++node)
            kernels.push_back(submit(node, launch_of(in_[node], out_[node], slab, slab, slab), {}));
        for (uint32_t upper = 0, lower = 1; lower < nodes_; ++upper, ++lower) {
            submit(lower, task::Copy{{out_[upper], {rows * row, row}}, {out_[lower], {0, row}}}, {kernels[upper]});
            submit(upper, task::Copy{{out_[lower], {row, row}}, {out_[upper], {slab.end - row, row}}},
                   {kernels[lower]});
        }
    }

    void split_by_rows() {
        const Range grid{0, nodes_ * rows * row};
        split(grid, [&](uint64_t node, uint64_t halo) -> Region {
            return intersection(grid,
                                {std::max(node * rows, halo) * row - halo * row, ((node + 1) * rows + halo) * row});
        });
    }

    void split_by_columns() {
        const uint64_t pitch = nodes_ * row;
        split({0, rows * pitch}, [&](uint64_t node, uint64_t halo) -> Region {
            const Range columns =
                intersection({0, pitch}, {std::max(node * row, 4 * halo) - 4 * halo, (node + 1) * row + 4 * halo});
            return Box{columns.begin, columns.size(), rows, pitch};
        });
    }

private:
    void split(Range grid, const std::function<Region(uint64_t node, uint64_t halo)>& share) {
        task::Split pieces;
        for (uint32_t node = 0; node < nodes_; ++node)
            pieces.pieces.push_back({DeviceId{node}, launch_of(in_[0], out_[0], grid, share(node, 1), share(node, 0))});
        submit(0, std::move(pieces), {}, nodes_);
    }

    CommandRef submit(uint32_t node, Action&& action, std::vector<CommandRef> waits, size_t lanes = 1) {
        Submission submission{.lanes = {&lanes_[node], lanes}, .waits = std::move(waits)};
        submission.tasks.push_back({DeviceId{node}, std::move(action)});
        CommandRef command = commands_.submit(std::move(submission));
        for (const PlannedStep& planned : planner_.graph().output()) running_.push_back(planned.step.id);
        planner_.graph().output().clear();
        return command;
    }

    Planner planner_;
    CommandGraph commands_;
    uint32_t nodes_;
    std::vector<LaneRef> lanes_;
    std::vector<RootId> in_;
    std::vector<RootId> out_;
    std::vector<StepId> running_;
};

double cpu_microseconds() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) * 1e6 + static_cast<double>(time.tv_nsec) / 1e3;
}

double microseconds_a_device(uint32_t nodes, void (Stencil::*enqueue)()) {
    Stencil program(nodes);
    const uint32_t steps = 16384 / nodes;
    std::vector<double> costs;
    for (int round = 0; round < 9; ++round) {
        const double start = cpu_microseconds();
        for (uint32_t step = 0; step < steps; ++step) program.step(enqueue);
        costs.push_back((cpu_microseconds() - start) / (steps * nodes));
    }
    std::sort(costs.begin(), costs.end());
    return costs[costs.size() / 2];
}

// One launch on each tile of a spanning buffer, none of which ends meanwhile.
double microseconds_a_tile(uint64_t tiles) {
    Planner planner(devices_of(1), {});
    const RootId root = planner.storage().create_root({.size = tiles * row, .spanning = true});
    const double start = cpu_microseconds();
    for (Range tile{0, row}; tile.end <= tiles * row; tile = Range::sized(tile.end, row)) {
        std::vector<Task> tasks{{DeviceId{0}, launch_of(root, root, tile, tile, tile)}};
        planner.check(tasks);
        planner.plan(std::move(tasks), {});
        planner.graph().output().clear();
    }
    return (cpu_microseconds() - start) / static_cast<double>(tiles);
}

// Launches on the one device of which no two are alike, on members that lag behind by so many.
class NewLaunches {
public:
    static constexpr int64_t side = 8192;

    NewLaunches(uint32_t nodes, size_t lag)
        : planner_(devices_of(nodes), {}),
          commands_(planner_, {}, {.build = [](const auto&, const auto&) {}, .clock = [] { return Nanos{0}; }}),
          lag_(lag) {
        for (uint32_t node = 0; node < nodes; ++node) members_.push_back({.device = DeviceId{node}});
        root_ = planner_.storage().create_root({.size = size, .blocks = nodes});
        submit({.tasks = {{DeviceId{0}, task::Fill{root_, {0, size}, Bytes(4)}}}, .members = &members_});
    }

    // Of the launches from `first` on, for each piece.
    double microseconds(const test::Sketch& sketch, const std::function<Size3(uint64_t)>& global, Range launches) {
        if (!code_) code_ = std::make_shared<test::SketchCode>(sketch, members_);
        pieces_ = 0;
        const double start = cpu_microseconds();
        for (uint64_t i = launches.begin; i < launches.end; ++i)
            submit({.launch = code_->launch(code_, {{root_, size}}, global(i), {16, 1, 1}, i)});
        return (cpu_microseconds() - start) / static_cast<double>(pieces_);
    }

private:
    static constexpr uint64_t size = 4 * side * (side + 1);

    Nanos time_of(const KernelCall& call) const {
        const test::SketchPiece piece = test::piece_of(call);
        const uint64_t groups =
            analysis::Groups{piece.begin, piece.end}.count({call.global[0] / 16, call.global[1], 1});
        return static_cast<Nanos>(16 * static_cast<double>(groups) * code_->sketch.operations);
    }

    void submit(Submission&& submission) {
        // In no lane's order, so that none is held back for the times of another.
        submission.lanes = {&lane_, 1};
        commands_.submit(std::move(submission));
        std::vector<Outcome>& steps = running_.emplace_back();
        for (const PlannedStep& planned : planner_.graph().output()) {
            steps.push_back({planned.step.id});
            const auto* run = std::get_if<op::Run>(&planned.step.operation);
            pieces_ += run != nullptr ? 1 : 0;
            if (run != nullptr && planned.step.timed) steps.back().ended = time_of(run->call);
        }
        planner_.graph().output().clear();
        for (; running_.size() > lag_; running_.pop_front()) {
            for (const Outcome& done : running_.front()) {
                planner_.finish(done.step, Ending::done, CL_SUCCESS);
                commands_.step_finished(done);
            }
        }
        commands_.garbage().clear();
    }

    Planner planner_;
    CommandGraph commands_;
    const size_t lag_;
    const LaneRef lane_ = std::make_shared<Lane>(Lane{LaneId{1}, {.in_order = false}});
    partition::Members members_;
    RootId root_{};
    test::SketchRef code_;
    std::deque<std::vector<Outcome>> running_;
    uint64_t pieces_ = 0;
};

void print_new_launches(uint32_t nodes, size_t lag) {
    using namespace test::sketches;
    constexpr int64_t side = NewLaunches::side;
    const test::Sketch wavefront{
        "wavefront", 1, {{0, read, 0, 1, 16 * side - 16, 16}, {0, write, side, 1, 16 * side - 16, 16, 16, side}}, 500};
    const test::Sketch corner{"corner",
                              1,
                              {{0, read, 0, 1, 0, side + 1},
                               {0, read, side, 0, side, side + 1},
                               {0, read, side + 1, 1, side, side + 1},
                               {0, write, side + 1, 1, side, side + 1}},
                              1};
    const auto diagonal = [](uint64_t i) { return Size3{16, i + 1, 1}; };
    const auto rest = [](uint64_t i) { return Size3{round_down(side - i - 1, 16), side - i - 1, 1}; };
    NewLaunches growing(nodes, lag);
    NewLaunches shrinking(nodes, lag);
    std::printf("%7u  %6zu", nodes, lag);
    for (const Range launches : {Range{64, 256}, Range{256, 511}})
        std::printf("  %9.2f", growing.microseconds(wavefront, diagonal, launches));
    for (const Range launches : {Range{0, 1000}, Range{1000, 4000}})
        std::printf("  %9.2f", shrinking.microseconds(corner, rest, launches));
    std::printf("\n");
}

}  // namespace

}  // namespace flotilla

// With any argument, only the new launches.
int main(int count, char**) {
    using flotilla::Stencil;
    std::printf("us for each piece of a new launch\nmembers  behind  wavefront      later  shrinking      later\n");
    for (const uint32_t nodes : {12, 64})
        for (const size_t lag : {1, 8}) flotilla::print_new_launches(nodes, lag);
    if (count > 1) return 0;
    std::printf("\nus for each device and step\ndevices  by hand  split by rows  split by columns\n");
    for (const uint32_t nodes : {8, 64, 1024})
        std::printf("%7u  %7.2f  %13.2f  %16.2f\n", nodes, microseconds_a_device(nodes, &Stencil::by_hand),
                    microseconds_a_device(nodes, &Stencil::split_by_rows),
                    microseconds_a_device(nodes, &Stencil::split_by_columns));
    std::printf("\n  tiles  us for each\n");
    for (const uint32_t tiles : {2'000, 20'000, 200'000})
        std::printf("%7u  %11.2f\n", tiles, flotilla::microseconds_a_tile(tiles));
}
