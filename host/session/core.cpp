#include "host/session/core.hpp"

#include "runtime/base/log.hpp"

namespace flotilla {

namespace {

constexpr size_t most_steps_in_a_message = 1024;
constexpr size_t least_steps_to_hurry = 32;

}  // namespace

SessionCore::SessionCore(const std::vector<DeviceShape>& devices, Port& port, Driver& driver, const Options& options,
                         Hooks hooks)
    : devices_(devices),
      port_(port),
      hooks_(std::move(hooks)),
      planner_(devices, options.planner),
      tracer_(options.trace ? std::optional(Tracer()) : std::nullopt),
      commands_(planner_, options.partitioner, graph_hooks()),
      executor_(
          NodeId::application, driver, port,
          [this](const Step&, Outcome&& outcome, bool) { finished_here_.push_back(std::move(outcome)); },
          options.transfers) {
    if (!options.surviving.enabled) return;
    survivor_ = std::make_unique<survival::Survivor>(planner_, commands_, options.surviving.interval,
                                                     survival::Survivor::Hooks{hooks_.print, hooks_.clock});
    commands_.serve(*survivor_);
}

CommandGraph::Hooks SessionCore::graph_hooks() {
    CommandGraph::Hooks hooks{.post = hooks_.post, .build = hooks_.build, .clock = hooks_.clock};
    hooks.violation = [this](std::string reason) { port_.send(NodeId::host, msg::Violation{{}, std::move(reason)}); };
    hooks.planning_on = [this] {
        if (planner_.graph().output().size() + planner_.loops().replays().announcements().size() < least_steps_to_hurry)
            return;
        dispatch();
        port_.hurry();
    };
    if (tracer_) hooks.completed = [this](const Command& command) { tracer_->command_completed(command); };
    return hooks;
}

RootId SessionCore::create_root(const RootShape& shape) {
    const RootId root = planner_.storage().create_root(shape);
    if (tracer_) tracer_->root_created(root, shape.size);
    if (survivor_) survivor_->note_creation(root, shape);
    return root;
}

bool SessionCore::release_root(RootId root, bool everywhere, std::function<void()> retired) {
    StepGraph& graph = planner_.graph();
    commands_.host_memory().release(root);
    if (survivor_) survivor_->note_release(root);
    Waits uses = planner_.storage().release_root(root);
    if (tracer_) tracer_->root_retired(root);
    erase_where(uses, [&](const Wait& use) {
        return everywhere ? !graph.running(use.step) : graph.node_of(use.step) != NodeId::application;
    });
    if (uses.empty()) return false;
    retirements_[graph.emit(NodeId::application, op::Join{}, {std::move(uses)})] = std::move(retired);
    return true;
}

std::vector<std::future<Bytes>> SessionCore::ask(std::span<const DeviceId> devices, const Bytes& question,
                                                 Topic topic) {
    std::vector<Site> sites;
    for (const DeviceId device : devices) sites.push_back(devices_.at(number(device)).site);
    return questions_.ask(sites, question, topic);
}

void SessionCore::watch_losses(std::weak_ptr<LossListener> listener) {
    std::erase_if(loss_listeners_, [](const auto& other) { return other.expired(); });
    loss_listeners_.push_back(std::move(listener));
}

void SessionCore::send_steps(std::span<PlannedStep> steps) {
    by_node_.clear();
    for (const PlannedStep& planned : steps) {
        if (tracer_) tracer_->step_planned(planned);
        by_node_.emplace_back(planned.node, by_node_.size());
    }
    std::sort(by_node_.begin(), by_node_.end());
    for (auto next = by_node_.begin(); next != by_node_.end();) {
        const NodeId node = next->first;
        const auto last = std::find_if(next, by_node_.end(), [&](const auto& entry) { return entry.first != node; });
        std::vector<StepId> forgotten;
        if (auto entry = forgotten_.extract(node)) forgotten = std::move(entry.mapped());
        while (next != last) {
            auto& batch = std::get<msg::Steps>(batch_);
            const size_t count = std::min(static_cast<size_t>(last - next), most_steps_in_a_message);
            batch.steps.clear();
            batch.steps.reserve(count);
            while (batch.steps.size() < count) batch.steps.push_back(std::move(steps[(next++)->second].step));
            batch.forgotten = next == last ? std::exchange(forgotten, {}) : std::vector<StepId>();
            batch.replays = replays_.replays_before_steps_of(node);
            if (node == NodeId::application) executor_.add(std::move(batch));
            else port_.send(node, std::move(batch_));
        }
    }
}

void SessionCore::trace(const Announcement& announcement) {
    for (PlannedStep planned : announcement.command().traced) {
        planned.step.id = announcement.replay.first + number(planned.step.id);
        for (Wait& wait : planned.step.waits) wait.step = announcement.replay.first + number(wait.step);
        tracer_->step_planned(planned);
    }
}

bool SessionCore::dispatch() {
    std::vector<PlannedStep>& output = planner_.graph().output();
    std::vector<Announcement>& announcements = planner_.loops().replays().announcements();
    if (output.empty() && announcements.empty() && commands_.completions().empty()) return false;
    size_t sent = 0;
    for (Announcement& announcement : announcements) {
        send_steps(std::span(output).subspan(sent, announcement.steps_before - sent));
        sent = announcement.steps_before;
        if (tracer_) trace(announcement);
        replays_.send(std::move(announcement));
    }
    send_steps(std::span(output).subspan(sent));
    output.clear();
    announcements.clear();
    for (Message parcel : std::exchange(commands_.completions(), {})) executor_.handle(NodeId::application, parcel);
    return true;
}

bool SessionCore::poll(bool runs_steps) {
    bool active = !finished_here_.empty();
    for (const Outcome& outcome : std::exchange(finished_here_, {})) {
        if (outcome.ending != Ending::done) forgotten_[NodeId::application].push_back(outcome.step);
        step_finished(outcome);
    }
    active = (survivor_ && survivor_->advance()) || active;
    active = dispatch() || active;
    active = (runs_steps && executor_.poll()) || active;
    if (tracer_ && !tracer_->spans().empty()) port_.send(NodeId::host, msg::Spans{std::exchange(tracer_->spans(), {})});
    send_tallies();
    return active;
}

void SessionCore::send_tallies() {
    partition::Report* const report = commands_.partitioner().report();
    if (report == nullptr) return;
    msg::Tallies tallies{report->take_kernels(), report->take_loops(), planner_.meter().take_bytes_spilled()};
    if (partition::Forecast* const forecast = commands_.partitioner().forecast()) tallies.forecasts = forecast->take();
    if (!tallies.kernels.empty() || !tallies.forecasts.empty() || !tallies.loops.empty() || tallies.bytes_spilled > 0)
        port_.send(NodeId::host, std::move(tallies));
}

void SessionCore::handle(NodeId from, Message& message) {
    if (planner_.graph().lost(from)) return;
    if (auto* progress = std::get_if<msg::Progress>(&message)) {
        handle(from, *progress);
    } else if (auto* marks = std::get_if<msg::Marks>(&message)) {
        handle(from, *marks);
    } else if (auto* answer = std::get_if<msg::Answer>(&message)) {
        questions_.take(std::move(*answer));
    } else if (const auto* printed = std::get_if<msg::Printed>(&message)) {
        if (survivor_) survivor_->print(printed->text);
        else hooks_.print(printed->text);
    } else if (const auto* lease = std::get_if<msg::Lease>(&message)) {
        if (const auto device = planner_.device_at(lease->rank, lease->device))
            planner_.storage().set_budget(*device, lease->bytes);
    } else if (const auto* lost = std::get_if<msg::Lost>(&message)) {
        lose(lost->rank, lost->reason);
    } else if (const auto* census = std::get_if<msg::TakeCensus>(&message)) {
        port_.send(NodeId::host, msg::Census{census->id, {{.waiting = commands_.describe_oldest(8)}}});
    } else if (const auto* refusal = std::get_if<msg::Refusal>(&message)) {
        throw Error(status_lost, refusal->reason);
    } else {
        executor_.handle(from, message);
    }
}

void SessionCore::handle(NodeId rank, msg::Progress& progress) {
    clocks_.convert(rank, progress.sent, progress.outcomes);
    for (const Outcome& outcome : progress.outcomes) {
        if (outcome.ending != Ending::done) forgotten_[rank].push_back(outcome.step);
        step_finished(outcome);
    }
    for (const StepId step : progress.succeeded) step_finished({step});
}

void SessionCore::handle(NodeId rank, msg::Marks& marks) {
    for (Mark& mark : marks.marks) {
        clocks_.convert(rank, marks.sent, mark.outcomes);
        replays_.take(rank, std::move(mark));
    }
}

void SessionCore::replay_finished(const Template::Command& command, StepId first, std::vector<Outcome>& outcomes) {
    planner_.finish_replay(command, first, outcomes);
    for (const Outcome& outcome : outcomes) {
        const auto& [node, final, kernel_on] = command.steps[number(outcome.step) - number(first)];
        if (outcome.ending != Ending::done && !planner_.graph().lost(node)) forgotten_[node].push_back(outcome.step);
        if (tracer_) tracer_->step_finished(outcome);
        if (survivor_ && outcome.ending != Ending::done) survivor_->note_failure(outcome);
        if (final)
            commands_.note_outcome(command.mark(first), outcome,
                                   kernel_on ? planner_.device_at(node, *kernel_on) : std::nullopt);
        else if (!outcome.reason.empty()) log(LogLevel::error, "{}", outcome.reason);
    }
    if (command.gathering) {
        Message parcel = parcel_of(*command.gathering, first, outcomes);
        executor_.handle(NodeId::application, parcel);
    }
    step_finished({command.mark(first)});
}

void SessionCore::step_finished(const Outcome& outcome) {
    expect(planner_.finish(outcome.step, outcome.ending, outcome.status), "step {} ended, but was not running",
           number(outcome.step));
    planner_.meter().ended(outcome.step, outcome.status == CL_SUCCESS ? outcome.ended - outcome.started : 0);
    if (tracer_) tracer_->step_finished(outcome);
    if (survivor_ && outcome.ending != Ending::done) survivor_->note_failure(outcome);
    commands_.step_finished(outcome);
    if (retirements_.empty()) return;
    if (auto retirement = retirements_.extract(outcome.step)) hooks_.post(std::move(retirement.mapped()));
}

void SessionCore::lose(NodeId rank, const std::string& reason) {
    if (planner_.graph().lost(rank)) return;
    dispatch();
    if (survivor_) survivor_->note_loss();
    const std::vector<StepId> ended = planner_.lose(rank);
    executor_.lose(rank);
    forgotten_.erase(rank);
    for (const StepId step : ended) step_finished({step, status_lost, Ending::lost});
    replays_.lose(rank);
    questions_.lose(rank, reason);

    // Many a program ends when its context reports anything.
    for (uint32_t device = 0; device < devices_.size() && !survivor_; ++device) {
        if (devices_[device].site.node != rank) continue;
        hooks_.post([listeners = loss_listeners_, device, reason] {
            for (const auto& listener : listeners)
                if (const auto alive = listener.lock()) (*alive)(DeviceId{device}, reason);
        });
    }
}

void SessionCore::lose_all(const std::string& reason) {
    for (const DeviceShape& device : devices_) lose(device.site.node, reason);
}

}  // namespace flotilla
