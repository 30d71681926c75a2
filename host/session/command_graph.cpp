#include "host/session/command_graph.hpp"

#include "host/session/likeness.hpp"
#include "host/session/survival/survivor.hpp"
#include "runtime/base/log.hpp"

namespace flotilla {

namespace {

constexpr Status wait_list_failed = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;

void inherit_failure(Command& command, const Command& before) {
    command.failure = wait_list_failed;
    if (command.cause == CL_SUCCESS) command.cause = before.cause;
    for (const FailureRef& failure : before.failures) add_once(command.failures, failure);
}

void note_flow(Submission& submission, const std::vector<Task>& tasks, bool skipped) {
    DataFlow& flow = submission.flow;
    if (!tasks.empty()) flow = {};
    for (const Task& task : tasks) flow.add(task.action);
    if (!skipped || !tasks.empty() || !flow.uses.empty()) return;
    if (submission.launch && !submission.launch->whole.bindings.empty()) return flow.add(submission.launch->whole);
    for (const std::shared_ptr<Root>& root : submission.roots) flow.add(root->id(), all_bytes, Access::read_write);
}

std::optional<DeviceId> only_device(const std::vector<Task>& tasks) {
    if (tasks.empty()) return std::nullopt;
    const DeviceId first = tasks.front().device;
    for (const auto& [device, action] : tasks) {
        const auto* split = std::get_if<task::Split>(&action);
        const auto elsewhere = [&](const task::Split::Piece& piece) { return piece.device != first; };
        if (device != first || (split != nullptr && std::any_of(split->pieces.begin(), split->pieces.end(), elsewhere)))
            return std::nullopt;
    }
    return first;
}

// The ranks' clocks are known only to within a message's delay, so a command is moved to where it can have been.
void put_times_in_order(Command& command) {
    Times& times = command.times;
    const Nanos duration = times.ended - times.started;
    times.started = std::max({times.started, times.submitted, command.earliest_start});
    times.ended = std::max(times.started, std::min(times.started + duration, now()));
}

}  // namespace

CommandRef CommandGraph::submit(Submission&& submission) {
    auto command = std::make_shared<Command>();
    command->number = ++last_number_;
    command->submission = std::move(submission);
    ++unplanned_;
    Submission& own = command->submission;
    const std::span<const LaneRef> lanes = std::exchange(own.lanes, {});
    command->lane = lanes.front();
    command->other_lanes.assign(lanes.begin() + 1, lanes.end());
    const LaneOptions& options = command->lane->options;
    if (options.in_order) command->ordered_in = command->lane->id;
    command->timed = options.profiling || hooks_.completed;
    if (command->timed) command->times.queued = now();

    for (const CommandRef& before : std::exchange(own.waits, {})) add_edge(command, before, Command::Link::event);
    for (const LaneRef& lane : lanes) take_turn(command, *lane);
    if (lanes.size() > 1)
        for (const LaneRef& lane : lanes) lane->joined = true;
    command->revealed = {command->lane->id, command->lane->joined};
    if (command->skipped) skip(command, *command);
    else if (command->holds == 0) plan(command);
    // The caller hears of a refusal now, so no later call needs to.
    const std::string refusal = std::exchange(command->reason, {});
    if (!refusal.empty()) command->cause = CL_SUCCESS;
    settle();
    if (!refusal.empty()) throw Error(command->failure, refusal);
    return command;
}

void CommandGraph::take_turn(const CommandRef& command, Lane& lane) {
    if (!lane.open.empty() && lane.open.back() == command) return;
    const bool in_order = lane.options.in_order;
    if (in_order || command->submission.after_all) {
        for (const CommandRef& before : lane.open) add_edge(command, before, Command::Link::queue);
        lane.open.clear();
    } else if (lane.barrier) {
        add_edge(command, lane.barrier, Command::Link::queue);
    }
    if (lane.open.size() > lane.prune_at) {
        std::erase_if(lane.open, [](const CommandRef& earlier) { return earlier->complete(); });
        lane.prune_at = 2 * lane.open.size() + 16;
    }
    lane.open.push_back(command);
    if (in_order || command->submission.barrier) lane.barrier = command;
}

void CommandGraph::add_edge(const CommandRef& command, const CommandRef& before, Command::Link link) {
    const bool event = link == Command::Link::event;
    // In most of its queues, a command on many follows the same one.
    if (link == Command::Link::queue && !command->edges.empty() && command->edges.back().before == before &&
        command->edges.back().link == link)
        return;
    if (before->revealed.lane != LaneId::none && before->revealed.lane != command->lane->id)
        command->lane->joined = true;
    if (hooks_.completed && event) command->waited_for.push_back(before->number);
    if (event && before->failure != CL_SUCCESS) {
        command->skipped = true;
        inherit_failure(*command, *before);
    }
    if (before->complete()) {
        if (event && before->revealed.lane != LaneId::none) command->ended_events.push_back(before->turn);
        command->earliest_start = std::max(command->earliest_start, before->times.ended);
        return;
    }
    const bool holds = !before->planned || link == Command::Link::completion;
    before->dependents.push_back({command, static_cast<uint32_t>(command->edges.size())});
    command->edges.push_back({before, link, holds});
    ++command->pending;
    if (holds) ++command->holds;
    if (link == Command::Link::completion) ++held_for_completion_;
    if (!before->lane) awaited_user_events_.insert(before);
}

// The command will do nothing, so it no longer waits for its events. It still keeps its turn in its queues.
void CommandGraph::skip(const CommandRef& command, const Command& before) {
    command->skipped = true;
    inherit_failure(*command, before);
    for (Command::Edge& edge : command->edges) {
        if (edge.link != Command::Link::event || !edge.holds) continue;
        edge.holds = edge.pending = false;
        --command->holds;
        --command->pending;
    }
    if (command->holds == 0) released_.push(command);
}

void CommandGraph::release_dependents(Command& command, bool skip_all) {
    command.planned = true;
    for (const auto& [dependent, index] : command.dependents) {
        Command::Edge& edge = dependent->edges[index];
        if (edge.link == Command::Link::completion || !std::exchange(edge.holds, false)) continue;
        --dependent->holds;
        if (skip_all || (edge.link == Command::Link::event && command.skipped)) skip(dependent, command);
        else if (dependent->holds == 0) released_.push(dependent);
    }
}

// Gives no tasks if the command cannot start, or cannot be planned whole.
std::vector<Task> CommandGraph::lower(const CommandRef& own, Workspace& workspace, Nanos time) {
    Command& command = *own;
    Submission& submission = command.submission;
    std::vector<Task> tasks = std::move(submission.tasks);
    try {
        if (!command.skipped && !command.workspace) {
            if (submission.lowering) tasks = submission.lowering->lower(workspace);
            add_partitioned(own, tasks, workspace, time);
        }
        if (!command.skipped) planner_.check(tasks);
    } catch (const Error& error) {
        command.refuse(error);
    }
    note_flow(submission, tasks, command.skipped);
    if (command.skipped) tasks.clear();
    return tasks;
}

// Nothing if the command is put off, or has been decided again.
std::optional<Planned> CommandGraph::plan_anew(const CommandRef& command, bool repeatable, Nanos start) {
    const bool records = repeatable && planner_.loops().prepare(likeness_);
    Recorded model = records ? model_of(*command) : Recorded();
    Workspace workspace = command->workspace ? std::move(*command->workspace) : Workspace(planner_);
    std::vector<Task> tasks = lower(command, workspace, start);
    command->workspace.reset();
    if (uses_host_memory(*command) && postpone(command, tasks, workspace)) return std::nullopt;
    if (command->ticket && !partitioner_.confirm(*command->ticket)) {
        return_ticket(*command);
        plan(command);
        return std::nullopt;
    }
    if (records && host_memory_.in_use() && command->submission.launch) model.tasks = tasks;
    command->device = only_device(tasks);
    command->split = tasks.size() == 1 && std::holds_alternative<task::Split>(tasks[0].action);

    CommandOrder order = order_of(*command, tasks);
    order.likeness = repeatable && !command->skipped ? &likeness_ : nullptr;
    order.device = command->device;
    if (records) order.fence = command->fence;
    command->ancestry = order.ancestry;
    const LinkMeter::Counts counts = planner_.meter().counts();
    if (survivor_ != nullptr && is_for_program(*command)) survivor_->note(command, tasks);
    Planned planned = planner_.plan(std::move(tasks), order, workspace.take_temporaries());
    if (planned.recorded_at) keep_as_model(command, *planned.recorded_at, std::move(model));
    note_planning(*command, counts, start);
    return planned;
}

void CommandGraph::plan(const CommandRef& command) {
    if (command->planned || (survivor_ != nullptr && !admit(command))) return;
    // A user event that is set to an error ends all that it held back, also by queue order.
    const bool held_by_failed_user_event = command->skipped && command->cause == CL_SUCCESS;
    const Nanos start = hooks_.clock();
    for (const Command::Edge& edge : command->edges)
        if (edge.link == Command::Link::event && edge.before->failure != CL_SUCCESS)
            inherit_failure(*command, *edge.before);
    command->skipped = command->failure != CL_SUCCESS;
    try {
        if (!command->skipped && !command->workspace && command->submission.launch && !decide(command, start)) return;
    } catch (const Error& error) {
        command->refuse(error);
    }
    if (survivor_ != nullptr && is_for_program(*command) && command->submission.launch && !command->workspace)
        command->launch_as_given = std::make_shared<const partition::Launch>(*command->submission.launch);
    command->turn = planner_.loops().turn();
    const bool repeatable = replays_ && describe_likeness(*command, planner_.loops(), likeness_);
    std::optional<Planned> made = repeatable ? replay(command, start) : std::nullopt;
    if (!made) made = plan_anew(command, repeatable, start);
    if (!made) return;
    Planned& planned = *made;
    --unplanned_;

    command->order = std::move(planned.order);
    command->writes = std::move(planned.writes);
    for (const StepId step : command->order)
        if (const std::optional<NodeId> node = planner_.graph().node_of(step)) command->ancestry.add(*node);
    for (const NodeId rank : planned.order_ranks) command->ancestry.add(rank);
    set_fence(*command);
    for (const StepId step : planned.final) {
        if (owners_.find(step) != nullptr) continue;
        owners_.add(step).command = command;
        ++command->pending;
    }
    for (const auto& [step, device] : planned.kernels) owners_.find(step)->kernel_on = device;
    for (std::shared_ptr<Root>& root : command->submission.roots) discard(std::move(root));
    if (command->submission.until_planned) discard(std::move(command->submission.until_planned));
    command->submission.tasks = {};

    if (command->timed) command->times.submitted = now();
    command->status = CL_SUBMITTED;
    run_callbacks(*command);
    release_dependents(*command, held_by_failed_user_event);
    if (--command->pending == 0) completable_.push_back(command);
}

void CommandGraph::step_finished(const Outcome& outcome) {
    Owner* const owner = owners_.find(outcome.step);
    if (owner == nullptr) {
        host_memory_.step_finished(outcome);
        resume_after(outcome.step);
        if (!outcome.reason.empty()) log(LogLevel::error, "{}", outcome.reason);
        return;
    }
    const auto [command, kernel_on] = std::move(*owner);
    owners_.erase(outcome.step);
    note_outcome(*command, outcome, kernel_on);
    if (--command->pending == 0) completable_.push_back(command);
    settle();
}

void CommandGraph::note_outcome(StepId mark, const Outcome& outcome, std::optional<DeviceId> kernel_on) {
    Command& command = *owners_.find(mark)->command;
    note_outcome(command, outcome, command.timed ? kernel_on : std::nullopt);
}

void CommandGraph::note_outcome(Command& command, const Outcome& outcome, std::optional<DeviceId> kernel_on) {
    if (outcome.status != CL_SUCCESS) {
        if (command.reason.empty()) command.reason = outcome.reason;
        if (command.failure == CL_SUCCESS) command.failure = outcome.status;
        if (command.cause == CL_SUCCESS && outcome.status != wait_list_failed) command.cause = outcome.status;
    }
    if (outcome.ended != 0) {
        Times& times = command.times;
        times.started = times.started == 0 ? outcome.started : std::min(times.started, outcome.started);
        times.ended = std::max(times.ended, outcome.ended);
    }
    if (command.ticket) command.ticket->bytes_between_nodes += outcome.counted;
    if (kernel_on)
        command.kernel_times.push_back({*kernel_on, outcome.step, outcome.started, outcome.ended - outcome.started});
}

void CommandGraph::trace_failures(Command& command) {
    const DataFlow& flow = command.submission.flow;
    const FailureRefs read = failures_.read_by(flow, command.number, command.turn);
    if (command.failure == CL_SUCCESS) {
        failures_.overwrite(flow, command.number);
        for (const FailureRef& failure : read) failures_.make_stale(flow, command.number, command.turn, *failure);
        if (read.empty() || !flow.to_host || !command.submission.of_program) return;
        command.failure = command.cause = read.front()->status;
        command.failures = read;
        return;
    }
    if (command.cause == CL_SUCCESS) return;
    const bool begins_here = !command.reason.empty();
    for (const FailureRef& failure : read)
        if (!begins_here && failure->status == command.cause) add_once(command.failures, failure);
    if (begins_here || command.failures.empty()) {
        const FailureRef own = failures_.add(command.cause);
        add_once(command.failures, own);
        own->add_lane(command.lane->id);
        for (const LaneRef& lane : command.other_lanes) own->add_lane(lane->id);
    }
    for (const FailureRef& failure : command.failures)
        failures_.make_stale(flow, command.number, command.turn, *failure);
}

void CommandGraph::hear(const Command& command) {
    for (const FailureRef& failure : command.failures) failure->hear(command.failed_in, last_number_);
}

Status CommandGraph::hear(Lane& lane) {
    Status status = CL_SUCCESS;
    for (const FailureRef& failure : std::exchange(lane.failures, {})) {
        if (status == CL_SUCCESS && failure->is_news_to(lane.id)) status = failure->status;
        failure->hear(lane.id, last_number_);
    }
    return status;
}

void CommandGraph::report_failure(Command& command) {
    const auto tell = [&](Lane& lane) {
        std::erase_if(lane.failures, [&](const FailureRef& failure) { return !failure->is_news_to(lane.id); });
        for (const FailureRef& failure : command.failures) add_once(lane.failures, failure);
    };
    for (const LaneRef& lane : command.other_lanes) tell(*lane);
    tell(*command.lane);
    command.failed_in = command.lane->id;
    const std::string line = text(
        "{} failed with {}: {}", command.submission.name, command.failure,
        command.reason.empty() ? "it needs a command that failed, or a rank or bytes that were lost" : command.reason);
    log(command.reason.empty() ? LogLevel::error : LogLevel::notice, "{}", line);
    if (command.lane->options.on_error) hooks_.post([sink = command.lane->options.on_error, line] { sink(line); });
}

void CommandGraph::discard(std::shared_ptr<const void>&& reference) {
    if (garbage_.empty()) garbage_.reserve(8);
    garbage_.push_back(std::move(reference));
}

void CommandGraph::end_edge(const Command& command, const Command::Dependent& waiting) {
    const auto& [dependent, index] = waiting;
    Command::Edge& edge = dependent->edges[index];
    if (!std::exchange(edge.pending, false)) return;
    dependent->earliest_start = std::max(dependent->earliest_start, command.times.ended);
    if (edge.link == Command::Link::event && command.failure != CL_SUCCESS) inherit_failure(*dependent, command);
    if (edge.link == Command::Link::completion) {
        --held_for_completion_;
        if (--dependent->holds == 0) released_.push(dependent);
    }
    if (--dependent->pending == 0) completable_.push_back(dependent);
}

void CommandGraph::complete(Command& command) {
    Submission& submission = command.submission;
    if (command.timed) put_times_in_order(command);
    else command.times.ended = std::max(command.times.ended, command.earliest_start);
    if (is_for_program(command)) {
        if (command.cause != CL_SUCCESS || !failures_.empty()) trace_failures(command);
        if (command.cause != CL_SUCCESS) report_failure(command);
        if (survivor_ != nullptr) survivor_->note_completion(command);
    } else if (submission.of_survivor && command.skipped) {
        survivor_->note_refusal(command);
    }
    if (command.ticket) return_ticket(command);
    if (hooks_.completed && command.lane) hooks_.completed(command);
    command.revealed.turn = ++completed_count_;
    command.status = command.failure;
    run_callbacks(command);
    if (command.completion != StepId::none) completions_.push_back({command.completion, command.failure});

    for (const Command::Dependent& dependent : std::exchange(command.dependents, {})) end_edge(command, dependent);
    if (command.launch_as_given) discard(std::move(command.launch_as_given));
    if (submission.until_done) discard(std::move(submission.until_done));
    if (submission.launch) discard(std::move(submission.launch));
    if (submission.lowering) discard(std::move(submission.lowering));
    if (command.lane) discard(std::move(command.lane));
    for (LaneRef& lane : command.other_lanes) discard(std::move(lane));
}

void CommandGraph::settle() {
    while (!released_.empty() || !completable_.empty()) {
        if (!released_.empty()) {
            const CommandRef command = released_.top();
            released_.pop();
            plan(command);
            if (!released_.empty() && hooks_.planning_on) hooks_.planning_on();
        } else {
            const CommandRef command = std::move(completable_.back());
            completable_.pop_back();
            if (survivor_ != nullptr && survivor_->paused() && is_for_program(*command)) park(command);
            else complete(*command);
        }
    }
}

CommandRef CommandGraph::create_user_event(std::string_view name) {
    auto event = std::make_shared<Command>();
    event->number = ++last_number_;
    event->submission.name = name;
    event->status = CL_SUBMITTED;
    return event;
}

bool CommandGraph::set_user_event(const CommandRef& event, Status status) {
    if (event->planned) return false;
    awaited_user_events_.erase(event);
    event->failure = status;
    event->skipped = status != CL_SUCCESS;
    event->times.ended = now();
    release_dependents(*event, event->skipped);
    completable_.push_back(event);
    settle();
    return true;
}

void CommandGraph::on_stage(const CommandRef& command, Command::Callback&& callback) {
    command->callbacks.push_back(std::move(callback));
    ++waiting_callbacks_;
    run_callbacks(*command);
}

void CommandGraph::run_callbacks(Command& command) {
    if (command.callbacks.empty()) return;
    const cl_int status = command.status;
    std::vector<Command::Callback> callbacks = std::exchange(command.callbacks, {});
    std::stable_sort(callbacks.begin(), callbacks.end(),
                     [](const auto& a, const auto& b) { return a.stage > b.stage; });
    for (Command::Callback& callback : callbacks) {
        if (status > callback.stage) {
            command.callbacks.push_back(std::move(callback));
            continue;
        }
        --waiting_callbacks_;
        hooks_.post([call = std::move(callback.call), given = status < 0 ? status : callback.stage] { call(given); });
    }
}

}  // namespace flotilla
