// The command graph's part that asks the partitioner, and tells it what came of its decisions.
#include "host/session/command_graph.hpp"

namespace flotilla {

bool CommandGraph::decide(const CommandRef& command, Nanos time) {
    if (const CommandRef build = std::exchange(command->build, {}))
        require(build->failure == CL_SUCCESS, build->failure, "{} could not be built for its pieces",
                command->submission.name);
    partition::Partitioner::Decision decision =
        partitioner_.decide(*command->submission.launch, {time, command->ordered_in, unplanned_ - 1});
    take_ticket(command, std::move(decision.ticket));
    CommandRef awaited = decision.after.lock();
    if (decision.build) {
        const CommandRef built = create_user_event("the build of a kernel's pieces");
        hooks_.build(std::move(decision.build), built);
        if (decision.after_build) awaited = command->build = built;
    }
    if (awaited) add_edge(command, awaited, Command::Link::completion);
    return !awaited;
}

void CommandGraph::add_partitioned(const CommandRef& command, std::vector<Task>& tasks, Workspace& workspace,
                                   Nanos time) {
    const Submission& submission = command->submission;
    if (submission.launch) tasks = partitioner_.tasks_of(*submission.launch, command->ticket.get(), workspace);
    else if (submission.members != nullptr) take_ticket(command, partitioner_.deal(tasks, *submission.members, time));
}

void CommandGraph::take_ticket(const CommandRef& command, partition::TicketRef&& ticket) {
    if (!ticket) return;
    ticket->command = command;
    command->timed = command->timed || ticket->timed;
    command->submission.observed = command->submission.observed || ticket->timed || ticket->awaited;
    command->ticket = std::move(ticket);
}

Planned CommandGraph::plan_tasks(Command& command, std::vector<Task>&& tasks, Nanos start) {
    const CommandOrder order = order_of(command, tasks);
    const uint64_t moved = planner_.meter().bytes_between_nodes();
    const uint64_t transfers = planner_.meter().transfers_between_nodes();
    const uint64_t repeated = planner_.repeated_launches();
    Planned planned = planner_.plan(std::move(tasks), order);
    command.ancestry = order.ancestry;
    if (partition::Ticket* const ticket = command.ticket.get(); ticket != nullptr && !command.skipped) {
        ticket->planned = true;
        ticket->replayed = planner_.repeated_launches() != repeated;
        ticket->bytes_between_nodes = planner_.meter().bytes_between_nodes() - moved;
        ticket->transfers = planner_.meter().transfers_between_nodes() - transfers;
        ticket->planning = hooks_.clock() - start;
    }
    return planned;
}

void CommandGraph::return_ticket(Command& command) {
    const partition::TicketRef ticket = std::move(command.ticket);
    std::string found =
        partitioner_.completed(*ticket, command.failure == CL_SUCCESS, command.kernel_times, hooks_.clock());
    if (!found.empty()) hooks_.violation(std::move(found));
}

}  // namespace flotilla
