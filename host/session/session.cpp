#include "host/session/session.hpp"

#include "host/session/state.hpp"
#include "runtime/base/log.hpp"

namespace flotilla {

Session::Session(std::unique_ptr<State> state) : state_(std::move(state)) {}

Session* Session::instance() {
    static Session* const session = []() -> Session* {
        try {
            std::unique_ptr<Connection> connection = Connection::open();
            if (!connection) return nullptr;
            auto* made = new Session(std::make_unique<State>(std::move(connection)));
            made->state_->start();
            return made;
        } catch (const std::exception& error) {
            log(LogLevel::notice, "{}", error.what());
            return nullptr;
        }
    }();
    return session;
}

const std::vector<DeviceFacts>& Session::devices() const { return state_->devices; }

bool Session::available(DeviceId device) const {
    const State::Call call(*state_);
    return state_->core.planner().available(device);
}

uint64_t Session::free_memory(DeviceId device) const {
    const State::Call call(*state_);
    return std::as_const(state_->core.planner()).storage().free_bytes(device);
}

bool Session::checks_access() const { return state_->connection->welcome().check_access; }

const control::OneDevice& Session::one_device() const { return state_->one_device; }

bool Session::crowded(DeviceId device) const {
    State::Call call(*state_);
    call.only_send();
    return std::as_const(state_->core.planner()).storage().crowded(device);
}

void Session::watch_losses(std::weak_ptr<LossListener> listener) {
    const State::Call call(*state_);
    state_->core.watch_losses(std::move(listener));
}

LaneRef Session::create_lane(LaneOptions options) {
    const State::Call call(*state_);
    return std::make_shared<Lane>(Lane{next_id(state_->last_lane), std::move(options)});
}

void Session::reconfigure(const LaneRef& lane, bool in_order, bool profiling) {
    submit({.tasks = {{lane->options.device, task::Marker{}}},
            .lanes = {&lane, 1},
            .after_all = true,
            .barrier = true,
            .name = "barrier"});
    const State::Call call(*state_);
    lane->options.in_order = in_order;
    lane->options.profiling = profiling;
}

CommandRef Session::submit(Submission&& submission) {
    State& state = *state_;
    State::Call call(state);
    call.only_send();
    if (state.core.congested()) call.wait_until([&] { return !state.core.congested(); });
    require(state.host_loss.empty(), status_lost, "{}", state.host_loss);
    return state.core.commands().submit(std::move(submission));
}

CommandRef Session::create_user_event(std::string_view name) {
    const State::Call call(*state_);
    return state_->core.commands().create_user_event(name);
}

bool Session::set_user_event(const CommandRef& event, Status status) {
    const State::Call call(*state_);
    state_->wake_sleepers();
    return state_->core.commands().set_user_event(event, status);
}

cl_int Session::status(const CommandRef& command) {
    if (!command->complete()) const State::Call call(*state_);
    HostMemory& host_memory = state_->core.commands().host_memory();
    if (const cl_int status = command->status; status > CL_COMPLETE || !host_memory.in_use()) return status;
    const State::Call call(*state_);
    host_memory.collect(command->revealed);
    // Not CL_RUNNING, which would reveal that the commands before it have completed.
    if (!host_memory.delivered(command->revealed, command->loss)) return CL_SUBMITTED;
    return command->revealed_status();
}

Status Session::wait(const CommandRef& command) {
    State::Call call(*state_);
    if (command->planned) state_->core.commands().host_memory().expect(command->ordered_in, command->number);
    call.wait_until([&] { return command->complete(); });
    if (!command->complete()) return status_lost;
    const Status loss = call.reveal(command->revealed);
    if (command->loss == CL_SUCCESS) command->loss = loss;
    return command->revealed_status();
}

void Session::hear(const CommandRef& command) {
    const State::Call call(*state_);
    state_->core.commands().hear(*command);
}

Status Session::finish(const LaneRef& lane) {
    State::Call call(*state_);
    CommandGraph& commands = state_->core.commands();
    if (!lane->open.empty() && lane->open.back()->planned) commands.host_memory().expect(lane->id, UINT64_MAX);
    for (const CommandRef& command : std::vector(lane->open)) call.wait_until([&] { return command->complete(); });
    const Status loss = call.reveal({lane->id, lane->joined, commands.completed_count()});
    const Status failure = state_->host_loss.empty() ? commands.hear(*lane) : status_lost;
    return failure != CL_SUCCESS ? failure : loss;
}

void Session::on_stage(const CommandRef& command, cl_int stage, std::function<void(cl_int)> callback) {
    auto revealing = [this, command, callback = std::move(callback)](cl_int status) {
        const bool reveals = status < CL_SUBMITTED && state_->core.commands().host_memory().in_use();
        const Status ending = reveals ? wait(command) : CL_SUCCESS;
        callback(ending != CL_SUCCESS ? ending : status);
    };
    const State::Call call(*state_);
    state_->core.commands().on_stage(command, {stage, std::move(revealing)});
}

Times Session::times(const CommandRef& command) { return command->complete() ? command->times : Times(); }

uint64_t Session::residency(const Root& root, Range range, std::span<const DeviceId> devices) {
    const State::Call call(*state_);
    return state_->core.planner().residency(root.id(), range, devices);
}

std::future<Bytes> Session::ask(DeviceId device, const Bytes& question, Topic topic) {
    const State::Call call(*state_);
    return std::move(state_->core.ask({&device, 1}, question, topic).front());
}

std::vector<std::future<Bytes>> Session::ask(std::span<const DeviceId> devices, const Bytes& question) {
    const State::Call call(*state_);
    return state_->core.ask(devices, question, Topic::programs);
}

}  // namespace flotilla
