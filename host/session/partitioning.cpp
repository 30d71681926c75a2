// The command graph's part that asks the partitioner, and tells it what came of its decisions.
#include "host/session/command_graph.hpp"

namespace flotilla {

bool CommandGraph::decide(const CommandRef& command, Nanos time) {
    if (const CommandRef build = std::exchange(command->build, {}))
        require(build->failure == CL_SUCCESS, build->failure, "{} could not be built for its pieces",
                command->submission.name);
    partition::Partitioner::Decision decision =
        partitioner_.decide(*command->submission.launch, {time, command->ordered_in, unplanned_ - 1, precedent()});
    take_ticket(command, std::move(decision.ticket));
    CommandRef awaited = decision.after.lock();
    for (std::function<void()>* build : {&decision.inspector_build, &decision.build}) {
        if (!*build) continue;
        const CommandRef built = create_user_event("the build of a kernel's pieces");
        hooks_.build(std::move(*build), built);
        if (decision.after_build) awaited = command->build = built;
    }
    if (decision.pass) awaited = start_pass(std::move(decision.pass));
    if (awaited) add_edge(command, awaited, Command::Link::completion);
    return !awaited;
}

// It is in no lane: its bytes alone keep it in order, and nobody but the partitioner hears if it fails.
CommandRef CommandGraph::start_pass(partition::TicketRef&& ticket) {
    auto pass = std::make_shared<Command>();
    pass->number = ++last_number_;
    pass->submission.name = "the inspection of a kernel's indices";
    take_ticket(pass, std::move(ticket));
    ++unplanned_;
    released_.push(pass);
    return pass;
}

void CommandGraph::add_partitioned(const CommandRef& command, std::vector<Task>& tasks, Workspace& workspace,
                                   Nanos time) {
    const Submission& submission = command->submission;
    if (submission.launch) tasks = partitioner_.tasks_of(*submission.launch, command->ticket.get(), workspace);
    else if (command->ticket) tasks = partition::Partitioner::tasks_of_pass(*command->ticket, workspace);
    else if (submission.members != nullptr) take_ticket(command, partitioner_.deal(tasks, *submission.members, time));
}

void CommandGraph::take_ticket(const CommandRef& command, partition::TicketRef&& ticket) {
    if (!ticket) return;
    ticket->command = command;
    command->timed = command->timed || ticket->timed;
    command->submission.observed = command->submission.observed || ticket->timed || ticket->awaited;
    command->ticket = std::move(ticket);
}

void CommandGraph::note_planning(Command& command, const LinkMeter::Counts& before, Nanos start) {
    partition::Ticket* const ticket = command.ticket.get();
    if (ticket == nullptr || command.skipped) return;
    const LinkMeter::Counts counts = planner_.meter().counts().since(before);
    ticket->planned = true;
    ticket->bytes_between_nodes = counts.bytes_between_nodes;
    ticket->transfers = counts.transfers_between_nodes;
    ticket->planning = hooks_.clock() - start;
}

void CommandGraph::return_ticket(Command& command) {
    const partition::TicketRef ticket = std::move(command.ticket);
    if (!command.lane) awaited_user_events_.erase(ticket->command.lock());
    std::string found =
        partitioner_.completed(*ticket, command.failure == CL_SUCCESS, command.kernel_times, hooks_.clock());
    if (!found.empty()) hooks_.violation(std::move(found));
}

}  // namespace flotilla
