#pragma once
#include <string>
#include <vector>

#include "launcher/mpi/identity.hpp"
#include "runtime/base/clock.hpp"
#include "runtime/protocol/control.hpp"

namespace flotilla::launcher {

// Open MPI 5 outlives a rank only without UCX and libfabric.
enum class TransportChoice { automatic, fast, resilient };

// Which ranks to start, and on which devices.
struct ClusterOptions {
    uint32_t ranks = 0;  // compute ranks; 0 is one for each device
    std::string hostfile;
    std::string device_type;
    std::string platform;
    uint64_t device_memory = 0;
    std::vector<uint32_t> cores;
    bool network_only = false;
    control::GpuDirect gpu_direct = control::GpuDirect::automatic;
    TransportChoice transport = TransportChoice::automatic;
    Nanos timeout = 5000_ms;
    MpiBuild mpi;
    std::string mpirun;  // empty is the build's own
    std::vector<std::string> mpirun_arguments;
    std::vector<std::string> exported;  // NAME or NAME=VALUE
    bool measure_speeds = false;
    bool must_outlive_ranks = false;  // as a pool does, or a run with --survive
    bool log_transport = false;       // to learn which MPI picks
    std::string listen;               // empty is a private socket
    std::string pool;                 // start nothing, and use the pool at this socket
};

}  // namespace flotilla::launcher
