// What becomes of the session in a forked child. The child shares the rings, which only one process may use, has none
// of the threads, and must not keep its parent's connection alive.
#include <pthread.h>

#include "host/session/state.hpp"

namespace flotilla {

void Session::State::start() {
    static State* const self = this;
    const auto before = [] {
        self->mutex.lock();
        self->snapshot.take();
    };
    const auto in_parent = [] {
        self->snapshot.drop();
        self->mutex.unlock();
    };
    const auto in_child = [] {
        self->leave_parent();
        self->snapshot.install();
        self->mutex.unlock();
    };
    pthread_atfork(before, in_parent, in_child);
    start_link_thread();
}

void Session::State::start_link_thread() {
    start_thread("flotilla-link", [this] { run_link_thread(); }).detach();
}

void Session::State::leave_parent() {
    if (std::exchange(forked, true)) return;
    driver.make_private();
    // So far the parent has only looked at the devices, so the ranks hold nothing that the child would miss.
    reconnects_ = host_loss.empty() && last_lane == LaneId{} && !core.has_state();
    if (!reconnects_) return lose_host("OpenCL was already in use when this process was forked");
    connection->leave_to_parent();
    doorbell.close();
}

// This waits for a call, since most children only call exec.
void Session::State::reconnect() {
    reconnects_ = false;
    try {
        doorbell = Doorbell();
        connection->reopen();
        start_link_thread();
    } catch (const std::exception& error) {
        return lose_host(error.what());
    }
    // The parent's cannot be destroyed, as that would wait for its thread.
    std::construct_at(&callback_thread_, "flotilla-events");
    heard_ = silence_clock_.advance(now());
    forked = false;
}

}  // namespace flotilla
