// The command graph's part that has the commands of a loop replayed, in place of lowering and planning them.
#include "host/session/command_graph.hpp"
#include "host/session/survival/survivor.hpp"

namespace flotilla {

const partition::Precedent* CommandGraph::precedent() const {
    const std::optional<uint32_t> position = planner_.loops().expected();
    return position ? &recorded_[*position].precedent : nullptr;
}

// Before the launch's tasks take its call, and the planner those.
CommandGraph::Recorded CommandGraph::model_of(const Command& command) {
    const std::shared_ptr<partition::Launch>& launch = command.submission.launch;
    if (!launch) return {};
    return {partition::Precedent::of(*launch, command.ticket.get()), launch->whole.call.arguments};
}

void CommandGraph::keep_as_model(const CommandRef& command, uint32_t position, Recorded&& model) {
    if (command->submission.launch) model.flow = command->submission.flow;
    // The rest are temporaries, of which a merge has some for each member.
    erase_where(model.flow.uses,
                [&](const DataFlow::Use& use) { return std::ranges::count(model.precedent.roots, use.root) == 0; });
    model.device = command->device;
    model.split = command->split;
    model.latest = command;
    recorded_.resize(position);
    recorded_.push_back(std::move(model));
}

Variation CommandGraph::variation_of(const Command& command, const Recorded& model) {
    const Submission& submission = command.submission;
    Variation variation{submission.observed, command.timed};
    if (!submission.launch) {
        if (const auto* fill = std::get_if<task::Fill>(&submission.tasks[0].action)) variation.pattern = fill->pattern;
        return variation;
    }
    const std::vector<Argument>& arguments = submission.launch->whole.call.arguments;
    for (uint32_t index = 0; index < arguments.size(); ++index)
        if (const auto* value = std::get_if<arg::Value>(&arguments[index]);
            value != nullptr && value->bytes != std::get<arg::Value>(model.arguments[index]).bytes)
            variation.values.emplace_back(index, *value);
    return variation;
}

// Whether the host's memory is ready for the command as it was recorded. If not, the command is planned anew.
bool CommandGraph::suits_host_memory(const CommandRef& command, Recorded& model) {
    if (command->submission.launch) return !model.tasks.empty() && await_host_memory(command, model.tasks).empty();
    std::vector<Task> tasks = command->submission.tasks;
    return await_host_memory(command, tasks).empty() && !tasks.empty() &&
           tasks[0].action.index() == command->submission.tasks[0].action.index();
}

std::optional<Planned> CommandGraph::replay(const CommandRef& command, Nanos start) {
    Loops& loops = planner_.loops();
    if (!loops.repeats(likeness_)) return std::nullopt;
    Recorded& model = recorded_[*loops.expected()];
    if (uses_host_memory(*command) && !suits_host_memory(command, model)) return std::nullopt;
    if (command->skipped || (command->ticket && command->ticket->is_outdated())) return std::nullopt;

    const LinkMeter::Counts counts = planner_.meter().counts();
    std::optional<Planned> planned = loops.replay(likeness_, variation_of(*command, model), [this](uint32_t position) {
        const CommandRef awaited = recorded_[position].latest.lock();
        return awaited && !awaited->complete() ? completion_of(*awaited) : StepId::none;
    });
    if (!planned) return std::nullopt;
    model.latest = command;
    command->device = model.device;
    command->split = model.split;
    command->ancestry = order_of(*command, {}).ancestry;

    Submission& submission = command->submission;
    submission.flow = model.flow;
    if (!submission.launch) submission.flow.add(submission.tasks[0].action);
    if (survivor_ != nullptr && is_for_program(*command)) survivor_->note(command, submission.tasks);
    if (!submission.launch && submission.members != nullptr)
        take_ticket(command, partitioner_.note(submission.tasks, *submission.members, start));
    if (command->ticket) command->ticket->replayed = true;
    note_planning(*command, counts, start);
    return planned;
}

}  // namespace flotilla
