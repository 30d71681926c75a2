// A checkpoint cannot reach the variables in a program's global memory, which only the driver knows. So under --survive
// such a program's kernels run from a rewritten one, which keeps them in an ordinary buffer.
#pragma once
#include "host/objects/kernel.hpp"

namespace flotilla::api {

// The kernel that runs in this one's place, with its arguments, while the lock is held.
struct StandIn {
    const Kernel* kernel = nullptr;
    std::unique_lock<std::mutex> lock;
};

// None if the program has no variables, or cannot be rewritten: that is settled at its first launch, which waits for
// the build. Not under the session's lock.
StandIn with_hoisted_variables(const Kernel& kernel);

}  // namespace flotilla::api
