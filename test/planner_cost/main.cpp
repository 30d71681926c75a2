// What planning a halo step costs for each command, alone in one process, on few and on many nodes.
#include <cstdio>

#include "host/session/command_graph.hpp"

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

// Each node smooths its slab and then gets its neighbours' edge rows. The devices lag one step behind.
class HaloProgram {
public:
    explicit HaloProgram(uint32_t nodes) : planner_(devices_of(nodes), {}), commands_(planner_, {}) {
        for (uint32_t node = 0; node < nodes; ++node) {
            lanes_.push_back(std::make_shared<Lane>(Lane{LaneId{node + 1}, {DeviceId{node}}}));
            for (auto* side : {&in_, &out_}) side->push_back(planner_.storage().create_root({slab.end}));
        }
    }

    // Gives the number of commands.
    uint64_t step() {
        const auto nodes = static_cast<uint32_t>(lanes_.size());
        const std::vector<StepId> earlier = std::exchange(running_, {});
        std::vector<CommandRef> kernels;
        for (uint32_t node = 0; node < nodes; ++node) {
            const std::vector<Binding> bindings{{0, in_[node], slab, slab, Access::read}, {1, out_[node], slab, slab}};
            kernels.push_back(submit(node, task::Launch{{.arguments = {arg::Memory{}, arg::Memory{}}}, bindings}, {}));
        }
        for (uint32_t upper = 0, lower = 1; lower < nodes; ++upper, ++lower) {
            submit(lower, task::Copy{{out_[upper], {rows * row, row}}, {out_[lower], {0, row}}}, {kernels[upper]});
            submit(upper, task::Copy{{out_[lower], {row, row}}, {out_[upper], {slab.end - row, row}}},
                   {kernels[lower]});
        }
        std::swap(in_, out_);
        for (const StepId done : earlier) {
            planner_.graph().finish(done, CL_SUCCESS);
            commands_.step_finished({done});
            commands_.garbage().clear();
        }
        return 3 * nodes - 2;
    }

private:
    CommandRef submit(uint32_t node, Action&& action, std::vector<CommandRef> waits) {
        CommandRef command =
            commands_.submit({{{DeviceId{node}, std::move(action)}}, {&lanes_[node], 1}, std::move(waits)});
        for (const PlannedStep& planned : planner_.graph().output()) running_.push_back(planned.step.id);
        planner_.graph().output().clear();
        return command;
    }

    Planner planner_;
    CommandGraph commands_;
    std::vector<LaneRef> lanes_;
    std::vector<RootId> in_;
    std::vector<RootId> out_;
    std::vector<StepId> running_;
};

double microseconds_a_command(uint32_t nodes) {
    HaloProgram program(nodes);
    std::vector<double> costs;
    for (int round = 0; round < 9; ++round) {
        const Nanos start = now();
        uint64_t commands = 0;
        while (commands < 30'000) commands += program.step();
        costs.push_back(static_cast<double>(now() - start) / 1e3 / static_cast<double>(commands));
    }
    std::sort(costs.begin(), costs.end());
    return costs[costs.size() / 2];
}

}  // namespace

}  // namespace flotilla

int main() {
    for (const uint32_t nodes : {8, 64, 1024})
        std::printf("%4u nodes: %.2f us a command\n", nodes, flotilla::microseconds_a_command(nodes));
}
