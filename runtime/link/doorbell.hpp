// Wakes a thread that has stopped polling. Ringing costs no system call unless that thread really sleeps.
#pragma once
#include <poll.h>

#include "runtime/link/shared_memory.hpp"

namespace flotilla {

class Doorbell {
public:
    Doorbell();
    // Another process's doorbell, only to be rung. Nothing if no memory can be shared with it.
    static std::optional<Doorbell> open(const DoorbellName& name);
    DoorbellName name() const { return {flag_->name(), pipe_}; }

    // For a forked child, which must leave its parent's bell alone. Nothing else may be called afterwards.
    void close() { *this = Doorbell(nullptr, {}, 0); }

    // Any thread, after it has published the work.
    void ring() const;

    // The sleeper arms the bell, looks for work once more, and only then sleeps.
    void arm() const { flag().store(1); }
    void disarm() const { flag().store(0, std::memory_order_relaxed); }
    // Returns when rung, when one of `others` is ready, or after `timeout`.
    void sleep(std::vector<pollfd> others, Nanos timeout) const;
    // For a thread that sleeps at another bell too.
    pollfd interest() const { return {in_.get(), POLLIN, 0}; }
    void silence() const;

private:
    Doorbell(SharedRef flag, Descriptor out, uint32_t pipe)
        : flag_(std::move(flag)), out_(std::move(out)), pipe_(pipe) {}
    std::atomic<uint32_t>& flag() const { return *reinterpret_cast<std::atomic<uint32_t>*>(flag_->data()); }

    SharedRef flag_;
    Descriptor in_;
    Descriptor out_;
    uint32_t pipe_ = 0;  // in its owner
};

// Clears a sleeper's flag, and tells whether it was set. A read-modify-write, so that it is ordered after the work
// that was just published.
inline bool claim_wake_up(std::atomic<uint32_t>& sleeping) { return sleeping.exchange(0) != 0; }

}  // namespace flotilla
