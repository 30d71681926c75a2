// The command graph's part that puts a lowered command off until the host's memory is ready for it.
#include "host/session/command_graph.hpp"

namespace flotilla {

// Leaves the command with no tasks, and refused, if there is no memory for that.
StepIds CommandGraph::await_host_memory(const CommandRef& command, std::vector<Task>& tasks) {
    const auto is_unfinished = [](const Command::Edge& edge) { return edge.pending && edge.before->lane; };
    command->behind_launch = std::ranges::any_of(command->edges, [&](const Command::Edge& edge) {
        return is_unfinished(edge) && (edge.before->submission.launch || edge.before->behind_launch);
    });
    const auto predecessors = [&] {
        StepIds steps;
        for (const Command::Edge& edge : command->edges)
            if (command->behind_launch && is_unfinished(edge)) steps.push_back(completion_of(*edge.before));
        return steps;
    };
    try {
        return host_memory_.prepare(command, tasks, predecessors);
    } catch (const Error& error) {
        command->refuse(error);
        tasks.clear();
        return {};
    }
}

bool CommandGraph::postpone(const CommandRef& command, std::vector<Task>& tasks, Workspace& workspace) {
    Dependencies awaited;
    for (const StepId step : await_host_memory(command, tasks)) awaited.waits.push_back({step});
    if (awaited.waits.empty()) return false;
    postponed_.emplace(planner_.graph().emit(NodeId::application, op::Join{}, std::move(awaited)), command);
    ++command->holds;
    command->submission.tasks = std::move(tasks);
    command->workspace = std::make_unique<Workspace>(std::move(workspace));
    return true;
}

void CommandGraph::resume_after(StepId step) {
    auto entry = postponed_.extract(step);
    if (entry.empty()) return;
    if (--entry.mapped()->holds == 0) released_.push(entry.mapped());
    settle();
}

}  // namespace flotilla
