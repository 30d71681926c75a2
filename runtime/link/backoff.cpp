#include "runtime/link/backoff.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <utility>

#include "runtime/base/threads.hpp"

namespace flotilla {

namespace {

constexpr Nanos polling_on_shared_core = 500_us;
constexpr Nanos polling_on_own_core = 8_ms;
constexpr Nanos yield_period_on_own_core = 20_us;
// A core counts as shared for this long after another thread last took it.
constexpr Nanos sharing_memory = 400_us;

struct Core {
    long switches = 0;
    Nanos next_look = 0;
    Nanos shared_until = 0;
};
thread_local Core core;

}  // namespace

bool Backoff::pause() const {
    const Nanos time = now();
    const bool was_shared = time < core.shared_until;
    if (time >= core.next_look) {
        if (!was_shared) sched_yield();
        rusage usage{};
        getrusage(RUSAGE_THREAD, &usage);
        if (std::exchange(core.switches, usage.ru_nivcsw) != usage.ru_nivcsw)
            core.shared_until = now() + sharing_memory;
        core.next_look = time + (time < core.shared_until ? sharing_memory / 4 : yield_period_on_own_core);
    }
    const bool shared = time < core.shared_until;
    if (time - active_ > (shared ? polling_on_shared_core : polling_on_own_core)) return false;
    if (!shared) return true;
    // A yield gives up one time slice, so it takes a dozen with brief ones to outlast a neighbour's single yield.
    ask_for(Slices::ordinary);
    sched_yield();
    return true;
}

}  // namespace flotilla
