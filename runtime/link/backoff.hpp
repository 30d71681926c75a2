// How a polling loop waits: it polls for a while after the last activity, and then sleeps. It belongs to one thread.
#pragma once
#include <algorithm>

#include "runtime/base/clock.hpp"

namespace flotilla {

class Backoff {
public:
    void restart() { active_ = now(); }
    Nanos idle() const { return now() - active_; }
    // Lets a moment pass, or gives false once it is time to sleep: soon on a core that other threads want, and later
    // on one that would only stand idle, since waking it costs many round trips.
    bool pause() const;

private:
    Nanos active_ = now();
};

// How long to sleep when nothing will ring a bell: a fraction of the time that has already been spent waiting, so that
// the delay is small beside the wait and an idle loop costs next to nothing.
constexpr Nanos nap_after(Nanos idle) { return std::clamp(idle / 16, 50_us, 4_ms); }

}  // namespace flotilla
