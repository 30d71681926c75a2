#include "launcher/rank/progress_loop.hpp"

#include <sched.h>
#include <sys/prctl.h>

#include <csignal>

#include "launcher/system/process.hpp"
#include "runtime/base/threads.hpp"
#include "runtime/link/backoff.hpp"
#include "runtime/link/silence.hpp"

namespace flotilla {

namespace {

std::atomic<bool> asked_to_stop;
std::atomic<bool> asked_what_waits;

// Heartbeats are due anyway by then.
constexpr Nanos longest_sleep = 50_ms;

}  // namespace

FrameHandler& ProgressLoop::recipient(NodeId node) const {
    const bool for_host = node == NodeId::application || node == NodeId::host;
    return for_host && parts_.host != nullptr ? static_cast<FrameHandler&>(*parts_.host) : parts_.mailbox;
}

bool ProgressLoop::communicate() {
    bool active = false;
    if (HostRank* host = parts_.host) {
        if (asked_to_stop) host->stop();
        if (asked_what_waits && asked_what_waits.exchange(false)) host->print_waiting();
        active = host->poll();
        parts_.transport.flush();
    }
    active = parts_.transport.poll(*this) || active;
    flush();
    return active;
}

void ProgressLoop::flush() {
    parts_.transport.flush();
    if (parts_.host != nullptr) parts_.host->flush();
}

bool ProgressLoop::poll() {
    passes_.store(passes_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    std::unique_lock lock(parts_.lock);
    const bool communicated = communicate();
    const bool pressed = parts_.transport.needs_polling();
    lock.unlock();
    if (!parts_.node.poll()) return communicated || pressed;
    lock.lock();
    flush();
    return true;
}

bool ProgressLoop::sleep(Nanos idle) {
    ask_for(Slices::brief);
    parts_.doorbell.arm();
    bool rung = parts_.node.arm();
    std::unique_lock lock(parts_.lock);
    std::vector<pollfd> sockets = parts_.host != nullptr ? parts_.host->arm() : std::vector<pollfd>();
    lock.unlock();
    const bool active = poll();
    lock.lock();
    rung = rung && parts_.transport.rung_by_all() && !parts_.transport.in_flight() &&
           (parts_.host == nullptr || !parts_.host->backlogged());
    lock.unlock();
    const Nanos longest = std::min(longest_sleep, heartbeat_period(timeout_));
    if (!active) parts_.doorbell.sleep(std::move(sockets), rung ? longest : nap_after(idle));
    parts_.doorbell.disarm();
    lock.lock();
    if (parts_.host != nullptr) parts_.host->disarm();
    return active;
}

// A driver can hold the main thread for as long as a kernel runs, which must not look like a death.
void ProgressLoop::stand_in() {
    for (uint64_t seen = 0; !ended_;) {
        const bool held_up = std::exchange(seen, passes_) == passes_;
        if (held_up) {
            const std::lock_guard lock(parts_.lock);
            parts_.node.enter_thread();
            if (!ended_) communicate();
        }
        std::this_thread::sleep_for(std::chrono::nanoseconds(held_up ? 2_ms : heartbeat_period(timeout_)));
    }
}

msg::Shutdown ProgressLoop::run() {
    if (parts_.host != nullptr) std::signal(launcher::end_signal, [](int) { asked_to_stop = true; });
    std::signal(SIGUSR1, [](int) { asked_what_waits = true; });
    prctl(PR_SET_TIMERSLACK, 10_us);
    start_thread("flotilla-watch", [this] { stand_in(); }).detach();

    // A loop that yields to a kernel gets its core back only after a time slice. One that sleeps gets it when it is
    // woken.
    for (Backoff backoff; !parts_.node.shutdown();) {
        bool active = poll();
        if (!active && (parts_.node.needs_cores() || !backoff.pause())) active = sleep(backoff.idle());
        if (active) backoff.restart();
    }
    const std::lock_guard lock(parts_.lock);
    for (const Nanos deadline = now() + 200_ms; communicate() || (!parts_.transport.all_sent() && now() < deadline);)
        sched_yield();
    ended_ = true;
    return *parts_.node.shutdown();
}

}  // namespace flotilla
