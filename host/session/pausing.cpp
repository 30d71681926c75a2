// The command graph's part that keeps the program's commands still while the survivor has it paused.
#include "host/session/command_graph.hpp"
#include "host/session/survival/survivor.hpp"

namespace flotilla {

// False if the command is held back again.
bool CommandGraph::admit(const CommandRef& command) {
    Submission& submission = command->submission;
    if (!command->lane || submission.of_survivor) return true;
    if (!survivor_->paused()) {
        if (!survivor_->end().empty() && command->failure == CL_SUCCESS)
            command->refuse(Error(status_lost, survivor_->end()));
        const CommandRef before = command->skipped ? nullptr : survivor_->predecessor_of(*command);
        if (before) add_edge(command, before, Command::Link::completion);
        return !before;
    }
    // The tasks of a postponed command may be for a member that is gone.
    if (command->workspace && !submission.lowering) {
        command->workspace.reset();
        if (command->ticket) return_ticket(*command);
        if (submission.launch) *submission.launch = *command->launch_as_given;
        if (submission.launch) submission.tasks.clear();
    }
    ++command->holds;
    paused_.push_back(command);
    return false;
}

// Its steps have ended, and the steps of others must not wait for more. To the program it is still under way.
void CommandGraph::park(const CommandRef& command) {
    if (command->ticket) return_ticket(*command);
    if (command->completion != StepId::none)
        completions_.push_back({std::exchange(command->completion, StepId::none), command->failure});
    std::vector<Command::Dependent> dependents(command->dependents.begin(), command->dependents.end());
    command->dependents.clear();
    for (const Command::Dependent& dependent : dependents) {
        if (dependent.command->planned) end_edge(*command, dependent);
        else command->dependents.push_back(dependent);
    }
    parked_.push_back(command);
}

void CommandGraph::resume(bool repeated) {
    for (const CommandRef& command : std::exchange(parked_, {})) {
        if (repeated && !command->skipped) {
            command->failure = command->cause = CL_SUCCESS;
            command->reason.clear();
            command->failures.clear();
        } else if (!survivor_->end().empty()) {
            command->failure = command->cause = status_lost;
        }
        complete(*command);
    }
    host_memory_.resume(repeated);
    for (const CommandRef& command : std::exchange(paused_, {}))
        if (--command->holds == 0) released_.push(command);
    settle();
}

}  // namespace flotilla
