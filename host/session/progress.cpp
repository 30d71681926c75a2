// What moves the session's core on: frames in and out, and the threads that wait for them.
#include "host/session/process.hpp"
#include "host/session/state.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/threads.hpp"
#include "runtime/link/backoff.hpp"

namespace flotilla {

namespace {

// Going back to a checkpoint must not touch memory that the program has mapped.
bool takes_mirrors(const msg::Welcome& welcome, const DeviceFacts& device) {
    return device.is_cpu() && welcome.neighbours.contains(device.rank) && !welcome.one_device.surviving.enabled;
}

std::vector<DeviceShape> shapes_of(const msg::Welcome& welcome) {
    std::map<std::string, uint32_t> machines;
    std::vector<DeviceShape> shapes;
    for (const DeviceFacts& device : welcome.devices) {
        const uint32_t machine = machines.emplace(device.machine, machines.size()).first->second;
        shapes.push_back({{device.rank, device.slot, machine},
                          device.capacity,
                          device.max_allocation,
                          device.alignment,
                          takes_mirrors(welcome, device),
                          device.driver.page,
                          device.hardware.machine_memory});
    }
    return shapes;
}

}  // namespace

Session::State::State(std::unique_ptr<Connection> opened)
    : connection(std::move(opened)),
      devices(connection->welcome().devices),
      shares_mirrors(std::ranges::any_of(devices, std::bind_front(takes_mirrors, std::cref(connection->welcome())))),
      copy_pool([this] { doorbell.ring(); }),
      driver(copy_pool),
      core(shapes_of(connection->welcome()), *connection, driver,
           {{connection->welcome().check_access, connection->welcome().trace},
            TransferTuning::for_links(connection->welcome().links),
            connection->welcome().trace,
            {one_device.split, one_device.check_split, connection->welcome().check_access, connection->welcome().tally,
             one_device.forecast},
            one_device.surviving},
           {[this](std::function<void()> callback) { post(std::move(callback)); }, write_to_standard_output,
            std::bind_front(&State::start_build, this)}),
      silence_clock_(2 * heartbeat_period(connection->welcome().timeout)) {
    const LinkRates& links = connection->welcome().links;
    core.planner().meter().start_with(links.near, links.far);
}

void Session::State::post(std::function<void()> callback) {
    if (forked) std::ignore = new auto(std::move(callback));  // a child has no thread to run or to destroy it on
    else callback_thread_.post(std::move(callback));
}

void Session::State::start_build(std::function<void()> job, CommandRef done) {
    const auto build = [this, job = std::move(job), done = std::move(done)] {
        Status status = CL_COMPLETE;
        try {
            job();
        } catch (const std::exception& error) {
            log(LogLevel::notice, "{}", error.what());
            status = CL_OUT_OF_RESOURCES;
        }
        const Call call(*this);
        wake_sleepers();
        core.commands().set_user_event(done, status);
    };
    try {
        start_thread("flotilla-split", build).detach();
    } catch (const std::system_error& error) {
        fail(CL_OUT_OF_HOST_MEMORY, "no thread could be started for a build: {}", error.what());
    }
}

bool Session::State::pump(bool reads) {
    bool active = core.dispatch();
    if (host_loss.empty() && reads) {
        connection->flush();
        try {
            if (connection->receive([this](NodeId from, Message& message) { core.handle(from, message); }))
                active = true;
            if (connection->heard_host()) heard_ = silence_clock_.elapsed();
            if (connection->closed()) lose_job("the host rank has gone", connection->welcome().timeout / 5);
        } catch (const std::exception& error) {
            lose_host(error.what());
        }
    }
    while (core.poll(!forked) || (!forked && copy_pool.has_reports())) active = true;
    if (connection->flush()) active = true;
    if (active) wake_sleepers();
    return active;
}

// The ranks end with their host. Until then, one with work to do could write into memory that the program has back.
void Session::State::lose_job(const std::string& reason, Nanos grace) {
    if (host_loss.empty() && core.planner().graph().unfinished() > 0) connection->end_neighbours(grace);
    lose_host(reason);
}

void Session::State::lose_host(const std::string& reason) {
    if (!host_loss.empty()) return;
    host_loss = reason;
    log(LogLevel::error, "{}", reason);
    connection->close();
    core.lose_all(reason);
    wake_sleepers();
}

// Ranks wake the link thread only if something would otherwise be late: a completion that nobody waits for is
// picked up by the next call.
void Session::State::hand_over_to_link_thread() {
    if (forked) return;
    const bool wanted = pollers_ == 0 && (sleepers_ > 0 || core.awaits_news() || connection->backlogged());
    if (!wanted) {
        if (std::exchange(armed_, false)) connection->disarm();
        return;
    }
    armed_ = true;
    connection->arm();
    if (pump() || connection->backlogged() || !copy_pool.idle()) doorbell.ring();
}

void Session::State::check_host() {
    const Nanos timeout = connection->welcome().timeout;
    if (silence_clock_.advance(now()) - heard_ > timeout * 9 / 10) lose_job("the host rank has fallen silent", 0);
}

void Session::State::run_link_thread() {
    const Nanos period = heartbeat_period(connection->welcome().timeout);
    Nanos last_active = now();
    for (Nanos next_tidy = 0;;) {
        std::unique_lock lock(mutex);
        connection->take_wake_ups();
        doorbell.arm();
        if (armed_) connection->arm();
        const bool active = pump();
        const Nanos time = now();
        if (active) last_active = time;
        if (time >= next_tidy) {
            next_tidy = time + period;
            check_host();
            core.tidy();
            if (!core.commands().garbage().empty()) post([garbage = std::exchange(core.commands().garbage(), {})] {});
        }
        const Nanos timeout = connection->backlogged() ? nap_after(time - last_active) : period;
        std::vector<pollfd> links = connection->interest();
        lock.unlock();
        if (!active) doorbell.sleep(std::move(links), timeout);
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
    const auto garbage = std::exchange(state_.core.commands().garbage(), {});
    lock_.unlock();
}

Status Session::State::Call::reveal(const HostMemory::Horizon& horizon) {
    HostMemory& host_memory = state_.core.commands().host_memory();
    Status loss = CL_SUCCESS;
    if (!host_memory.in_use()) return loss;
    host_memory.collect(horizon);
    wait_until([&] { return host_memory.delivered(horizon, loss); });
    return loss;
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
