#pragma once
#include <algorithm>

#include "runtime/base/clock.hpp"

namespace flotilla {

// Peers show that they live this often, or more often under a short timeout.
constexpr Nanos heartbeat_period(Nanos timeout) { return std::min(250_ms, timeout / 8); }

// A clock for judging a peer's silence. It skips time in which this process itself did not run, so that a job that was
// suspended, or an application that was stopped in a debugger, does not take its peers for dead.
class WakefulClock {
public:
    explicit WakefulClock(Nanos longest_gap) : longest_gap_(longest_gap) {}

    Nanos advance(Nanos real) {
        elapsed_ += std::min(real - last_, longest_gap_);
        last_ = real;
        return elapsed_;
    }
    Nanos elapsed() const { return elapsed_; }

private:
    Nanos longest_gap_;
    Nanos last_ = now();
    Nanos elapsed_ = 0;
};

}  // namespace flotilla
