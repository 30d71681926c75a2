// How a polling loop waits: it yields the core for a short while after the last activity, and then sleeps.
#pragma once
#include <algorithm>

#include "runtime/base/clock.hpp"

namespace flotilla {

constexpr Nanos polling_time = 500_us;

// How long to sleep when nothing will ring a bell: a fraction of the time that has already been spent waiting, so that
// the delay is small beside the wait and an idle loop costs next to nothing.
constexpr Nanos nap_after(Nanos idle) { return std::clamp(idle / 16, 50_us, 4_ms); }

}  // namespace flotilla
