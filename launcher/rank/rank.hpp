// One MPI process of a job: the host rank, a compute rank, or both.
#pragma once
#include <string>

#include "compute-node/devices/acquire.hpp"
#include "runtime/base/clock.hpp"

namespace flotilla {

struct RankOptions {
    std::string socket;  // where rank 0 listens: a path, which it removes at the end, or an abstract name after an '@'
    DeviceChoice devices;
    bool launched_by_site = false;
    bool network_only = false;  // share no memory with or between compute ranks
    bool pool = false;          // measure the devices' speeds, for scheduling by load
    // A rank that is silent for this long is lost. Rank 0 also ends the job if nobody connects for a minute, unless it
    // is a pool.
    Nanos timeout = 5000_ms;
};

// Runs from MPI_Init to the end of the job, and gives the process's exit status. A job that cannot start, for want of a
// device say, prints nothing: rank 0 gives the reason to the first ControlClient. SIGTERM at rank 0 stops the job, and
// SIGUSR1 there prints what is waiting.
int run_rank(const RankOptions& options);

}  // namespace flotilla
