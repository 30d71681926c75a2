// One MPI process of a job: the host rank, a compute rank, or both.
#pragma once
#include <memory>
#include <string>

#include "compute-node/devices/acquire.hpp"
#include "runtime/base/clock.hpp"
#include "runtime/protocol/control.hpp"
#include "runtime/transport/network.hpp"

namespace flotilla {

struct RankOptions {
    std::string socket;  // where rank 0 listens: a path, which it removes at the end, or an abstract name after an '@'
    DeviceChoice devices;
    uint32_t launched = 1;            // how many processes the launcher says it has started
    std::optional<LocalPlace> place;  // if the job has several machines, and so uses their network cards
    control::GpuDirect gpu_direct = control::GpuDirect::automatic;
    bool launched_by_site = false;
    bool guarded = false;       // its parent is a guard; see launcher/mpirun/guard.hpp
    bool network_only = false;  // share no memory with or between compute ranks
    bool pool = false;          // measure the devices' speeds, for scheduling by load
    // A rank that is silent for this long is lost. Rank 0 also ends the job if nobody connects for a minute, unless it
    // is a pool.
    Nanos timeout = 5000_ms;
};

// Runs from `join`, which is MPI_Init, to the end of the job, and gives the process's exit status. A job that cannot
// start, for want of a device say, prints nothing: rank 0 gives the reason to the first ControlClient. The end_signal
// at rank 0 stops the job, and SIGUSR1 there prints what is waiting.
int run_rank(const RankOptions& options, std::unique_ptr<Network> (*join)());

}  // namespace flotilla
