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
    Region part = whole;

    Buffer range(uint64_t offset, uint64_t size) const { return {root, whole, Range::sized(offset, size)}; }
    Buffer column(uint64_t offset, uint64_t width, uint64_t pitch) const {
        return {root, whole, Box{offset, width, whole.size() / pitch, pitch}};
    }
    // As a sub-buffer, which needs no storage beyond it.
    Buffer view(uint64_t offset, uint64_t size) const { return {root, Range::sized(offset, size)}; }
};

constexpr NodeId node(uint32_t rank) { return NodeId{rank}; }
constexpr DeviceId device_of(NodeId rank) { return DeviceId{number(rank) - 1}; }
inline Binding reads(const Buffer& x) { return {0, x.root, x.whole, Accesses::of(x.part, Access::read)}; }
inline Binding writes(const Buffer& x) { return {0, x.root, x.whole, Accesses::of(x.part, Access::read_write)}; }
inline Binding overwrites(const Buffer& x) { return {0, x.root, x.whole, Accesses::of(x.part, Access::overwrite)}; }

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
        planner.check(tasks);
        Planned planned = planner.plan(std::move(tasks), order);
        return {std::move(planned), std::exchange(planner.graph().output(), {})};
    }

    template <class... Bindings>
    static task::Launch launch(Bindings... bindings) {
        task::Launch made{{}, {bindings...}};
        for (Binding& binding : made.bindings) {
            binding.argument = static_cast<uint32_t>(made.call.arguments.size());
            made.call.arguments.emplace_back(arg::Memory{});
        }
        return made;
    }

    template <class... Bindings>
    Plan run(NodeId rank, Bindings... bindings) {
        return plan(rank, launch(bindings...));
    }

    void finish(const Plan& done, Ending ending = Ending::done) {
        for (const PlannedStep& each : done.steps) finish(each.step.id, ending);
    }
    void finish(StepId step, Ending ending) {
        planner.finish(step, ending, ending == Ending::done ? CL_SUCCESS : CL_OUT_OF_RESOURCES);
    }
    // All its steps are done but the last.
    void end_last(const Plan& plan, Ending ending) {
        finish(plan.steps.back().step.id, ending);
        finish(plan);
    }
    void lose(NodeId rank) {
        for (const StepId step : planner.lose(rank)) finish(step, Ending::lost);
    }

    Planner planner;
    CommandOrder order;  // of the commands to come

private:
    static std::vector<DeviceShape> shapes(uint32_t ranks, uint64_t capacity) {
        std::vector<DeviceShape> all;
        for (uint32_t rank = 1; rank <= ranks; ++rank)
            all.push_back({{node(rank), DeviceSlot{0}, rank}, capacity, capacity});
        return all;
    }
};

}  // namespace flotilla::test
