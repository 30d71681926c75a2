// The stage between an entry point and the planner, in which a command becomes tasks.
//
// Most commands are one task, which their entry point makes. The others come with a Lowering, since their tasks depend
// on what is known only when their turn comes: split launches, reductions, whatever uses a shared allocation, and the
// commands of the one device.
#pragma once
#include <span>
#include <string>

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

// What a lowering has besides its own state, while it makes its tasks.
class Workspace {
public:
    explicit Workspace(Planner& planner) : planner_(planner) {}
    Workspace(Workspace&&) = default;
    ~Workspace();

    // All earlier commands are planned, so it tells where their bytes will be.
    const Planner& planner() const { return planner_; }
    // A root for this command's tasks alone.
    RootId temporary(uint64_t size);
    // One that can take the place of this root among a kernel's arguments.
    RootId temporary_like(RootId root);

    // What --summary is to say of a launch.
    uint64_t pieces = 1;
    std::string_view why_whole;  // the lowering keeps it alive

private:
    Planner& planner_;
    std::vector<RootId> temporaries_;
};

// Its functions run under the session's lock, so they must not call the session or wait. The command owns it until it
// has completed.
class Lowering {
public:
    virtual ~Lowering() = default;

    // Called at most once. It may throw Error, and the command then never starts.
    virtual std::vector<Task> lower(Workspace& workspace) = 0;

    // The command was lowered, and is done. `kernels` is empty unless it was timed. Gives what a check that the user
    // asked for has found, if anything.
    virtual std::string completed(std::span<const KernelTime> /*kernels*/) { return {}; }
};

}  // namespace flotilla
