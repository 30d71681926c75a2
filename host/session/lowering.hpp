// Most commands are one task, which their entry point makes, and a launch's tasks come from the partitioner. The others
// carry a Lowering, since their tasks depend on what is known only when their turn comes: reductions, and whatever uses
// a shared allocation.
#pragma once
#include "host/planner/workspace.hpp"

namespace flotilla {

// The command owns it until it has completed.
class Lowering {
public:
    virtual ~Lowering() = default;

    // Called at most once, under the session's lock, so it must not call the session or wait. It may throw Error, and
    // the command then never starts.
    virtual std::vector<Task> lower(Workspace& workspace) = 0;
};

}  // namespace flotilla
