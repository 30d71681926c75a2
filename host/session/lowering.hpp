// The stage between an entry point and the planner, in which a command becomes tasks.
//
// Most commands are one task, which their entry point makes. The others come with a Lowering, since their tasks depend
// on what is known only when their turn comes: split launches, reductions, whatever uses a shared allocation, and the
// commands of the one device.
#pragma once
#include <span>

#include "host/planner/tasks.hpp"
#include "runtime/base/clock.hpp"

namespace flotilla {

class Planner;

struct KernelTime {
    DeviceId device{};
    StepId step{};
    Nanos started = 0;
    Nanos busy = 0;
};

// Its functions run under the session's lock, so they must not call the session or wait. The command owns it until it
// has completed.
class Lowering {
public:
    virtual ~Lowering() = default;

    // Called at most once, when all earlier commands are planned; the planner tells where their bytes will be. It may
    // throw Error, and the command then never starts.
    virtual std::vector<Task> lower(const Planner& planner) = 0;

    // The command was lowered, and is done. `kernels` is empty unless it was timed.
    virtual void completed(std::span<const KernelTime> /*kernels*/) {}
};

}  // namespace flotilla
