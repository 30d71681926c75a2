#include "host/session/command_graph.hpp"

#include "runtime/base/log.hpp"

namespace flotilla {

namespace {

constexpr Status wait_list_failed = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;

void inherit_failure(Command& command, const Command& before) {
    command.failure = wait_list_failed;
    if (command.failed_step == StepId::none) command.failed_step = before.failed_step;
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
    Submission& own = command->submission;
    const std::span<const LaneRef> lanes = std::exchange(own.lanes, {});
    command->lane = lanes.front();
    command->other_lanes.assign(lanes.begin() + 1, lanes.end());
    const LaneOptions& options = command->lane->options;
    if (options.in_order) command->ordered_in = command->lane->id;
    command->timed = own.timed || options.profiling || hooks_.completed;
    if (command->timed) command->times.queued = now();

    for (const CommandRef& before : std::exchange(own.waits, {})) add_edge(command, before, true);
    for (const LaneRef& lane : lanes) take_turn(command, *lane);
    if (command->skipped) skip(command);
    else if (command->holds == 0) plan(command);
    settle();
    return command;
}

void CommandGraph::take_turn(const CommandRef& command, Lane& lane) {
    if (!lane.open.empty() && lane.open.back() == command) return;
    const bool in_order = lane.options.in_order;
    if (in_order || command->submission.after_all) {
        for (const CommandRef& before : lane.open) add_edge(command, before, false);
        lane.open.clear();
    } else if (lane.barrier) {
        add_edge(command, lane.barrier, false);
    }
    if (lane.open.size() > lane.prune_at) {
        std::erase_if(lane.open, [](const CommandRef& earlier) { return earlier->complete(); });
        lane.prune_at = 2 * lane.open.size() + 16;
    }
    lane.open.push_back(command);
    if (in_order || command->submission.barrier) lane.barrier = command;
}

void CommandGraph::add_edge(const CommandRef& command, const CommandRef& before, bool event) {
    if (hooks_.completed && event) command->waited_for.push_back(before->number);
    if (event && before->skipped) command->skipped = true;
    if (before->complete()) {
        command->earliest_start = std::max(command->earliest_start, before->times.ended);
        if (event && before->failure != CL_SUCCESS) inherit_failure(*command, *before);
        return;
    }
    before->dependents.push_back({command, static_cast<uint32_t>(command->edges.size())});
    command->edges.push_back({before, event, !before->planned});
    ++command->pending;
    if (!before->planned) ++command->holds;
    if (!before->lane) awaited_user_events_.insert(before);
}

// The command will do nothing, so it no longer waits for its events. It still keeps its turn in its queues.
void CommandGraph::skip(const CommandRef& command) {
    command->skipped = true;
    command->failure = wait_list_failed;
    for (Command::Edge& edge : command->edges) {
        if (!edge.event || !edge.holds) continue;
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
        if (!std::exchange(edge.holds, false)) continue;
        --dependent->holds;
        if (skip_all || (edge.event && command.skipped)) skip(dependent);
        else if (dependent->holds == 0) released_.push(dependent);
    }
}

void CommandGraph::plan(const CommandRef& command) {
    if (command->planned) return;
    Submission& submission = command->submission;
    Order order{{}, command->ordered_in, {submission.observed, command->timed}};
    for (Command::Edge& edge : command->edges) {
        const CommandRef before = std::move(edge.before);
        if (!edge.pending) continue;
        order.lineage.add(before->lineage);
        if (edge.event && before->failed_step != StepId::none)
            order.waits.push_back({before->failed_step, WaitKind::needs});
        for (const StepId step : before->order)
            order.waits.push_back({step, edge.event ? WaitKind::needs : WaitKind::after});
    }
    if (command->failed_step != StepId::none) order.waits.push_back({command->failed_step, WaitKind::needs});

    const bool behind_skipped = command->skipped;
    std::vector<Task> tasks = std::move(submission.tasks);
    const auto refuse = [&](Status status, std::string reason) {
        command->skipped = true;
        command->failure = status;
        command->reason = std::move(reason);
    };
    try {
        if (submission.late_tasks && !command->skipped) tasks = submission.late_tasks();
    } catch (const Error& error) {
        refuse(error.status(), error.what());
    }
    if (command->skipped) tasks.clear();
    Planned planned = planner_.plan(std::move(tasks), order);
    if (planned.status != CL_SUCCESS) refuse(planned.status, std::move(planned.reason));

    command->order = std::move(planned.order);
    command->lineage = order.lineage;
    // A step that is not running was planned for a rank that is lost already.
    for (const StepId step : command->order)
        command->lineage.add(planner_.graph().node_of(step).value_or(NodeId::host));
    for (const StepId step : planned.final) {
        if (planner_.graph().running(step)) {
            if (owners_.emplace(step, command).second) ++command->pending;
        } else if (command->failure == CL_SUCCESS) {
            command->failure = planner_.graph().failure(step);
            command->failed_step = step;
        }
    }
    for (std::shared_ptr<Root>& root : submission.roots) garbage_.push_back(std::move(root));
    if (submission.late_tasks)
        garbage_.push_back(std::make_shared<decltype(submission.late_tasks)>(std::exchange(submission.late_tasks, {})));

    if (command->timed) command->times.submitted = now();
    command->status = CL_SUBMITTED;
    run_callbacks(*command);
    release_dependents(*command, behind_skipped);
    if (--command->pending == 0) completable_.push_back(command);
}

void CommandGraph::note_launch(StepId step, DeviceId device) {
    if (owners_.contains(step)) launches_[step] = device;
}

void CommandGraph::step_finished(const Outcome& outcome) {
    if (!outcome.reason.empty() && !owners_.contains(outcome.step)) log(LogLevel::error, "{}", outcome.reason);
    const auto owner = owners_.extract(outcome.step);
    if (owner.empty()) return;
    const CommandRef& command = owner.mapped();
    if (outcome.status != CL_SUCCESS && command->failed_step == StepId::none) {
        command->failed_step = outcome.step;
        if (!command->skipped) command->reason = outcome.reason;
        if (command->failure == CL_SUCCESS) command->failure = outcome.status;
    }
    if (outcome.ended != 0) {
        Times& times = command->times;
        times.started = times.started == 0 ? outcome.started : std::min(times.started, outcome.started);
        times.ended = std::max(times.ended, outcome.ended);
    }
    if (const auto launch = launches_.extract(outcome.step))
        command->launch_times.push_back(
            {launch.mapped(), outcome.step, outcome.started, outcome.ended - outcome.started});
    if (--command->pending == 0) completable_.push_back(command);
    settle();
}

void CommandGraph::complete(Command& command) {
    if (command.timed) put_times_in_order(command);
    else command.times.ended = std::max(command.times.ended, command.earliest_start);
    if (command.failure != CL_SUCCESS && command.lane && !(command.skipped && command.reason.empty())) {
        const Status cause = command.skipped ? command.failure : planner_.graph().failure(command.failed_step);
        for (const LaneRef& lane : command.other_lanes)
            if (lane->failure == CL_SUCCESS) lane->failure = cause;
        if (command.lane->failure == CL_SUCCESS) command.lane->failure = cause;
        const std::string line =
            text("{} failed with {}: {}", command.submission.name, command.failure,
                 command.reason.empty() ? "a command, a rank or bytes that it needs had failed" : command.reason);
        log(command.reason.empty() ? LogLevel::error : LogLevel::notice, "{}", line);
        if (command.lane->options.on_error) hooks_.post([sink = command.lane->options.on_error, line] { sink(line); });
    }
    if (hooks_.completed && command.lane) hooks_.completed(command);
    command.status = command.failure;
    run_callbacks(command);

    for (const auto& [dependent, index] : std::exchange(command.dependents, {})) {
        Command::Edge& edge = dependent->edges[index];
        if (!std::exchange(edge.pending, false)) continue;
        dependent->earliest_start = std::max(dependent->earliest_start, command.times.ended);
        if (edge.event && command.failure != CL_SUCCESS) inherit_failure(*dependent, command);
        if (--dependent->pending == 0) completable_.push_back(dependent);
    }
    if (command.submission.until_done) garbage_.push_back(std::move(command.submission.until_done));
    if (command.lane) garbage_.push_back(std::move(command.lane));
    for (LaneRef& lane : command.other_lanes) garbage_.push_back(std::move(lane));
}

void CommandGraph::settle() {
    while (!released_.empty()) {
        const CommandRef command = released_.top();
        released_.pop();
        plan(command);
    }
    while (!completable_.empty()) {
        const CommandRef command = std::move(completable_.back());
        completable_.pop_back();
        complete(*command);
    }
}

CommandRef CommandGraph::create_user_event() {
    auto event = std::make_shared<Command>();
    event->number = ++last_number_;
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
