// A planner whose steps are read and never run.
#pragma once
#include <ostream>

#include "host/planner/planner.hpp"

namespace flotilla::test {

struct Moved {
    NodeId from{};
    NodeId to{};
    uint64_t bytes = 0;

    auto operator<=>(const Moved&) const = default;
    friend std::ostream& operator<<(std::ostream& out, const Moved& moved) {
        return out << text("{} bytes from {} to {}", moved.bytes, number(moved.from), number(moved.to));
    }
};
using Transfers = std::vector<Moved>;

struct Plan {
    Planned planned;
    std::vector<PlannedStep> steps;

    Transfers transfers() const {
        Transfers all;
        for (const PlannedStep& each : steps)
            if (const auto* send = std::get_if<op::Send>(&each.step.operation); send && send->from.size() > 0)
                all.push_back({each.node, send->to, send->from.size()});
        std::sort(all.begin(), all.end());
        return all;
    }

    template <class Op>
    size_t count() const {
        return static_cast<size_t>(std::count_if(steps.begin(), steps.end(), [](const PlannedStep& each) {
            return std::holds_alternative<Op>(each.step.operation);
        }));
    }
};

struct Buffer {
    RootId root{};
    Range whole;
    Range part = whole;

    Buffer range(uint64_t offset, uint64_t size) const { return {root, whole, Range::sized(offset, size)}; }
    // As a sub-buffer, which needs no storage beyond it.
    Buffer view(uint64_t offset, uint64_t size) const { return {root, Range::sized(offset, size)}; }
};

constexpr NodeId node(uint32_t rank) { return NodeId{rank}; }
constexpr DeviceId device_of(NodeId rank) { return DeviceId{number(rank) - 1}; }
inline Binding reads(const Buffer& x) { return {0, x.root, x.whole, x.part, Access::read}; }
inline Binding writes(const Buffer& x) { return {0, x.root, x.whole, x.part, Access::read_write}; }
inline Binding overwrites(const Buffer& x) { return {0, x.root, x.whole, x.part, Access::overwrite}; }

// Ranks from 1, each with one device on a machine of its own.
class PaperCluster {
public:
    explicit PaperCluster(uint32_t ranks, uint64_t capacity = 1024_GiB) : planner(shapes(ranks, capacity), {}) {}

    Buffer buffer(uint64_t size, bool spanning = false) {
        return {planner.storage().create_root({size, {}, spanning}), {0, size}};
    }

    Plan plan(NodeId rank, Action&& action) {
        std::vector<Task> tasks;
        tasks.push_back({device_of(rank), std::move(action)});
        Planned planned = planner.plan(std::move(tasks), order);
        return {std::move(planned), std::exchange(planner.graph().output(), {})};
    }

    template <class... Bindings>
    Plan run(NodeId rank, Bindings... bindings) {
        task::Launch launch{{}, {bindings...}};
        for (Binding& binding : launch.bindings) {
            binding.argument = static_cast<uint32_t>(launch.call.arguments.size());
            launch.call.arguments.emplace_back(arg::Memory{});
        }
        return plan(rank, std::move(launch));
    }

    void finish(const Plan& done, Status status = CL_SUCCESS) {
        for (const PlannedStep& each : done.steps) planner.graph().finish(each.step.id, status);
    }

    Planner planner;
    Order order;  // of the commands to come

private:
    static std::vector<DeviceShape> shapes(uint32_t ranks, uint64_t capacity) {
        std::vector<DeviceShape> all;
        for (uint32_t rank = 1; rank <= ranks; ++rank)
            all.push_back({{node(rank), DeviceSlot{0}, rank}, capacity, capacity});
        return all;
    }
};

}  // namespace flotilla::test
