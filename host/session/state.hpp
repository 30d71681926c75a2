// What surrounds the session's core: the link, the threads and the lock. One lock guards it all, and nobody waits while
// holding it. A thread that waits for a command drains the link itself for a short while; the link thread does so when
// nobody else does.
#pragma once
#include <condition_variable>
#include <mutex>

#include "host/session/application_driver.hpp"
#include "host/session/connection.hpp"
#include "host/session/core.hpp"
#include "host/session/fork_snapshot.hpp"
#include "runtime/base/worker.hpp"
#include "runtime/link/doorbell.hpp"
#include "runtime/link/silence.hpp"

namespace flotilla {

struct Session::State {
    // Holds the lock. On the way out it sends what was planned, and drops references that must not die under the lock.
    class Call {
    public:
        explicit Call(State& state) : state_(state), lock_(state.mutex, std::defer_lock) {
            acquire();
            if (state.reconnects_) state.reconnect();
        }
        Call(const Call&) = delete;
        ~Call();

        // `done` is called with the lock held.
        void wait_until(const std::function<bool()>& done);
        // Waits until the host's memory has what the horizon's commands wrote. Gives an error if some of it was lost.
        Status reveal(const HostMemory::Horizon& horizon);
        // For an enqueue: news costs less in batches, so only one such call in many looks for it.
        void only_send() { reads_ = ++state_.sending_calls_ % 16 == 0; }

    private:
        void acquire();

        State& state_;
        std::unique_lock<std::mutex> lock_;
        bool reads_ = true;
    };

    explicit State(std::unique_ptr<Connection> opened);

    // Does all that can be done without waiting, and tells whether that was anything.
    bool pump(bool reads = true);
    // Starts the link thread, and has forks handled. Once in a process.
    void start();
    void lose_host(const std::string& reason);
    void post(std::function<void()> callback);
    void wake_sleepers() {
        if (sleepers_ > 0 && !forked) progress_.notify_all();
    }

    std::unique_ptr<Connection> connection;
    const std::vector<DeviceFacts>& devices;
    const bool shares_mirrors;  // see DeviceShape::takes_mirrors
    const control::OneDevice one_device = connection->welcome().one_device;
    std::mutex mutex;
    Doorbell doorbell;
    CopyPool copy_pool;
    ApplicationDriver driver;
    ForkSnapshot snapshot;
    SessionCore core;

    LaneId last_lane{};
    std::string host_loss;  // empty while the host rank lives
    bool forked = false;

private:
    void hand_over_to_link_thread();
    void lose_job(const std::string& reason, Nanos grace);
    void start_build(std::function<void()> job, CommandRef done);
    void check_host();
    void run_link_thread();
    void start_link_thread();
    void leave_parent();
    void reconnect();

    Worker callback_thread_{"flotilla-events"};
    WakefulClock silence_clock_;
    Nanos heard_ = 0;
    uint32_t sending_calls_ = 0;
    uint32_t pollers_ = 0;
    uint32_t sleepers_ = 0;
    bool armed_ = false;
    bool reconnects_ = false;  // a forked child that becomes a client of its own at its first call
    std::condition_variable progress_;
};

}  // namespace flotilla
