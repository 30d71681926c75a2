// What moves the session on: steps out, completions in, and the threads that wait for them.
#include "host/session/process.hpp"
#include "host/session/state.hpp"
#include "runtime/base/log.hpp"
#include "runtime/link/backoff.hpp"

namespace flotilla {

namespace {

std::vector<DeviceShape> shapes_of(const std::vector<DeviceFacts>& devices) {
    std::map<std::string, uint32_t> machines;
    std::vector<DeviceShape> shapes;
    for (const DeviceFacts& device : devices) {
        const uint32_t machine = machines.emplace(device.machine, machines.size()).first->second;
        shapes.push_back(
            {{device.rank, device.slot, machine}, device.capacity, device.max_allocation, device.alignment});
    }
    return shapes;
}

constexpr DeviceId no_device{UINT32_MAX};

}  // namespace

Session::State::State(std::unique_ptr<Connection> opened)
    : connection(std::move(opened)),
      devices(connection->welcome().devices),
      planner(shapes_of(devices), {connection->welcome().check_access, connection->welcome().trace}),
      tracer(connection->welcome().trace ? std::optional(Tracer()) : std::nullopt),
      commands(planner, {[this](std::function<void()> callback) { post(std::move(callback)); },
                         tracer ? std::function([this](const Command& command) { tracer->command_completed(command); })
                                : nullptr}),
      copy_pool([this] { doorbell.ring(); }),
      driver(copy_pool),
      executor(NodeId::application, driver, *connection,
               [this](const Step& step, const WorkResult& result, bool) {
                   finished_here_.push_back({step.id, result.status, result.reason, result.started, result.ended});
               }),
      silence_clock_(2 * heartbeat_period(connection->welcome().timeout)) {}

void Session::State::post(std::function<void()> callback) {
    if (forked) std::ignore = new auto(std::move(callback));  // a child has no thread to run or to destroy it on
    else callback_thread_.post(std::move(callback));
}

DeviceId Session::State::device_at(NodeId rank, DeviceSlot slot) const {
    const auto found = std::find_if(devices.begin(), devices.end(), [&](const DeviceFacts& device) {
        return device.rank == rank && device.slot == slot;
    });
    return found == devices.end() ? no_device : DeviceId{static_cast<uint32_t>(found - devices.begin())};
}

bool Session::State::dispatch() {
    std::vector<PlannedStep>& output = planner.graph().output();
    if (output.empty()) return false;
    for (const PlannedStep& planned : output) {
        if (tracer) tracer->step_planned(planned);
        const auto* run = std::get_if<op::Run>(&planned.step.operation);
        if (run != nullptr && planned.step.timed)
            commands.note_launch(planned.step.id, device_at(planned.node, run->device));
    }
    const auto by_node = [](const PlannedStep& a, const PlannedStep& b) { return a.node < b.node; };
    if (!std::is_sorted(output.begin(), output.end(), by_node)) std::stable_sort(output.begin(), output.end(), by_node);
    for (auto next = output.begin(); next != output.end();) {
        const NodeId node = next->node;
        if (node == NodeId::application) {
            executor.add(std::move((next++)->step));
            continue;
        }
        msg::Steps batch;
        for (; next != output.end() && next->node == node && batch.steps.size() < 1024; ++next)
            batch.steps.push_back(std::move(next->step));
        connection->send(node, std::move(batch));
    }
    output.clear();
    return true;
}

bool Session::State::pump(bool reads) {
    Link& link = connection->link();
    bool active = dispatch();
    if (host_loss.empty() && reads) {
        link.flush();
        try {
            if (link.read()) {
                active = true;
                heard_ = silence_clock_.elapsed();
            }
            while (const std::optional<Frame> frame = link.next()) handle(*frame);
            if (link.closed() && !active) lose_host("the host rank has gone");
        } catch (const std::exception& error) {
            lose_host(error.what());
        }
    }
    for (bool more = true; more; active = active || more) {
        more = !finished_here_.empty();
        for (const Outcome& outcome : std::exchange(finished_here_, {})) step_finished(outcome);
        dispatch();
        if (forked) continue;
        if (executor.poll()) active = true;
        more = more || !finished_here_.empty() || copy_pool.has_reports();
    }
    if (tracer && !tracer->spans().empty())
        connection->send(NodeId::host, msg::Spans{std::exchange(tracer->spans(), {})});
    if (link.flush()) active = true;
    if (active) wake_sleepers();
    return active;
}

void Session::State::handle(const Frame& frame) {
    const NodeId from = frame.envelope.from;
    if (planner.graph().lost(from)) return;
    Message message = frame.decode();
    if (auto* progress = std::get_if<msg::Progress>(&message)) {
        handle(from, *progress);
    } else if (auto* answer = std::get_if<msg::Answer>(&message)) {
        if (auto question = questions.extract(answer->id)) question.mapped().answer.set_value(std::move(answer->body));
    } else if (const auto* printed = std::get_if<msg::Printed>(&message)) {
        write_to_standard_output(printed->text);
    } else if (const auto* lease = std::get_if<msg::Lease>(&message)) {
        const DeviceId device = device_at(lease->rank, lease->device);
        if (device != no_device) planner.storage().set_budget(device, lease->bytes);
    } else if (const auto* lost = std::get_if<msg::Lost>(&message)) {
        lose(lost->rank, lost->reason);
    } else if (const auto* census = std::get_if<msg::TakeCensus>(&message)) {
        connection->send(NodeId::host, msg::Census{census->id, {{.waiting = commands.describe_oldest(8)}}});
    } else if (const auto* refusal = std::get_if<msg::Refusal>(&message)) {
        throw Error(status_lost, refusal->reason);
    } else {
        executor.handle(from, message);
    }
}

void Session::State::handle(NodeId rank, msg::Progress& progress) {
    if (!progress.outcomes.empty()) {
        // An old measurement gives way slowly, since clocks drift.
        const Nanos time = now();
        ClockOffset& clock = clocks_.try_emplace(rank, ClockOffset{time - progress.sent, time}).first->second;
        const Nanos aged = clock.offset + (time - clock.measured) / 10'000;
        clock = {std::min(aged, time - progress.sent), time};
        for (Outcome& outcome : progress.outcomes) {
            if (outcome.ended != 0) {
                outcome.started += clock.offset;
                outcome.ended += clock.offset;
            }
            step_finished(outcome);
        }
    }
    for (const StepId step : progress.succeeded) step_finished({step});
}

void Session::State::step_finished(const Outcome& outcome) {
    planner.graph().finish(outcome.step, outcome.status);
    if (tracer) tracer->step_finished(outcome);
    commands.step_finished(outcome);
    if (retirements.empty()) return;
    if (auto retirement = retirements.extract(outcome.step)) post(std::move(retirement.mapped()));
}

void Session::State::lose(NodeId rank, const std::string& reason) {
    if (planner.graph().lost(rank)) return;
    dispatch();
    const std::vector<StepId> ended = planner.graph().lose(rank);
    executor.lose(rank);
    for (const StepId step : ended) step_finished({step, status_lost});
    for (auto& [id, question] : questions)
        if (question.rank == rank) question.answer.set_exception(std::make_exception_ptr(Error(status_lost, reason)));
    std::erase_if(questions, [&](const auto& entry) { return entry.second.rank == rank; });
    for (uint32_t device = 0; device < devices.size(); ++device) {
        if (devices[device].rank != rank) continue;
        post([listeners = loss_listeners, device, reason] {
            for (const auto& listener : listeners)
                if (const auto alive = listener.lock()) (*alive)(DeviceId{device}, reason);
        });
    }
}

void Session::State::lose_host(const std::string& reason) {
    if (!host_loss.empty()) return;
    host_loss = reason;
    log(LogLevel::error, "{}", reason);
    connection->link().close();
    for (const DeviceFacts& device : devices) lose(device.rank, reason);
    wake_sleepers();
}

// The host rank wakes the link thread only if something would otherwise be late: a completion that nobody waits for is
// picked up by the next call.
void Session::State::hand_over_to_link_thread() {
    if (forked) return;
    Link& link = connection->link();
    const bool wanted = pollers_ == 0 && (sleepers_ > 0 || executor.unfinished() > 0 || !questions.empty() ||
                                          commands.waiting_callbacks() > 0 || link.backlog() > 0);
    if (!wanted) {
        if (std::exchange(armed_, false)) link.disarm();
        return;
    }
    armed_ = true;
    link.arm();
    if (pump() || link.backlog() > 0 || !copy_pool.idle()) doorbell.ring();
}

void Session::State::check_host() {
    const Nanos timeout = connection->welcome().timeout;
    if (silence_clock_.advance(now()) - heard_ > timeout * 9 / 10) lose_host("the host rank has fallen silent");
}

void Session::State::run_link_thread() {
    const Nanos period = heartbeat_period(connection->welcome().timeout);
    Link& link = connection->link();
    Nanos last_active = now();
    for (Nanos next_tidy = 0;;) {
        std::unique_lock lock(mutex);
        link.check_socket();
        doorbell.arm();
        if (armed_) link.arm();
        const bool active = pump();
        const Nanos time = now();
        if (active) last_active = time;
        if (time >= next_tidy) {
            next_tidy = time + period;
            check_host();
            executor.tidy();
            if (!commands.garbage().empty()) post([garbage = std::exchange(commands.garbage(), {})] {});
        }
        const Nanos timeout = link.backlog() > 0 ? nap_after(time - last_active) : period;
        const pollfd socket = link.interest();
        lock.unlock();
        if (!active) doorbell.sleep({socket}, timeout);
    }
}

// The lock is held for a microsecond at a time, and sleeping for it would cost fifty.
void Session::State::Call::acquire() {
    if (lock_.try_lock()) return;
    for (const Nanos deadline = now() + 20_us; now() < deadline;)
        if (lock_.try_lock()) return;
    lock_.lock();
}

Session::State::Call::~Call() {
    state_.pump(reads_);
    state_.hand_over_to_link_thread();
    const auto garbage = std::exchange(state_.commands.garbage(), {});
    lock_.unlock();
}

void Session::State::Call::wait_until(const std::function<bool()>& done) {
    if (done()) return;
    ++state_.pollers_;
    state_.hand_over_to_link_thread();
    Backoff backoff;
    for (bool polling = true; polling && !done();) {
        if (state_.pump()) backoff.restart();
        if (done()) break;
        lock_.unlock();
        polling = backoff.pause();
        acquire();
    }
    --state_.pollers_;
    if (done()) return;
    ++state_.sleepers_;
    state_.hand_over_to_link_thread();
    // A forked child has no link thread.
    state_.progress_.wait(lock_, [&] { return done() || state_.forked; });
    --state_.sleepers_;
}

}  // namespace flotilla
