// The command graph's part that turns queues and events into waits for steps.
#include "host/session/command_graph.hpp"

namespace flotilla {

namespace {

// The numbers of commands whose events a command's other events stand for, in order. Programs pass on all the events
// that they have gathered, and each would take a signal.
Few<uint64_t, 4> implied_events(const Command& command) {
    Few<uint64_t, 4> numbers;
    for (const Command::Edge& edge : command.edges)
        if (edge.pending && edge.link == Command::Link::event && edge.before->lane)
            numbers.push_back(edge.before->latest_event);
    std::sort(numbers.begin(), numbers.end());
    return numbers;
}

}  // namespace

StepId CommandGraph::completion_of(Command& command) {
    if (command.completion == StepId::none)
        command.completion = planner_.graph().emit(NodeId::application, op::Receive{{}, NodeId::application}, {});
    return command.completion;
}

StepIds CommandGraph::steps_that_end(Command& command, bool with_predecessors) {
    const bool enough = !command.order.empty() && !(with_predecessors && command.ancestry.overtaken());
    if (enough && command.order.size() <= most_awaited_steps) return command.order;
    return {completion_of(command)};
}

// Leaves in the command's fence what it inherits, and its events.
CommandOrder CommandGraph::order_of(Command& command, const std::vector<Task>& tasks) {
    // It drops the bytes and gives nothing for them if it fails, so it must be certain of its events.
    const auto* map = tasks.empty() ? nullptr : std::get_if<task::Map>(&tasks[0].action);
    const bool invalidates = map != nullptr && map->access == Access::overwrite;
    CommandOrder order{{}, command.ordered_in, {command.submission.observed, command.timed}};
    order.unqueued = !command.lane;
    const auto implied = implied_events(command);
    for (Command::Edge& edge : command.edges) {
        const CommandRef before = std::move(edge.before);
        if (!edge.pending || !before->lane) continue;
        order.ancestry.add(before->ancestry);
        const bool event = edge.link == Command::Link::event;
        if (event) command.latest_event = std::max(command.latest_event, before->number);
        if (event && std::binary_search(implied.begin(), implied.end(), before->number)) continue;
        const bool waits = event || command.strict() || (command.device && command.device == before->device);
        if (!waits) order.ancestry.overtake();
        const StepIds steps = event && invalidates ? StepIds{completion_of(*before)}
                              : waits              ? steps_that_end(*before, command.strict())
                                                   : before->fence;
        for (const StepId step : steps) order.waits.push_back({step, event ? WaitKind::needs : WaitKind::after});
        const StepIds& fence = event ? steps : before->fence;
        command.fence.insert(command.fence.end(), fence.begin(), fence.end());
    }
    return order;
}

void CommandGraph::set_fence(Command& command) {
    StepIds& fence = command.fence;
    if (command.strict()) return void(fence = steps_that_end(command, false));
    erase_where(fence, [&](StepId step) { return !planner_.graph().running(step); });
    if (fence.size() <= 2) return;
    std::sort(fence.begin(), fence.end());
    fence.erase(std::unique(fence.begin(), fence.end()), fence.end());
    // The command's own end comes after them all.
    if (fence.size() > 2) fence = steps_that_end(command, false);
}

}  // namespace flotilla
