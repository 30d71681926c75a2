// Finds the native devices, deals them out among the ranks of each machine, and binds each rank near its own.
#pragma once
#include <functional>
#include <string>

#include "compute-node/devices/dealing.hpp"
#include "compute-node/devices/native_device.hpp"

namespace flotilla {

struct DeviceChoice {
    std::string type;             // "gpu", "cpu", "all", or empty: a machine's GPUs, or its CPU if it has none
    std::string platform;         // part of a native platform's name, in any letter case
    uint64_t memory_cap = 0;      // 0 is none
    std::vector<uint32_t> cores;  // how many cores each compute rank's CPU device gets, repeated; empty is even shares
};

struct JobPosition {
    NodeId rank{};
    uint32_t size = 1;
    std::string machine;
    // False when `flotilla run` started the ranks itself. A site's launcher may have given rank 0 a GPU of its own.
    bool launched_by_site = false;
    // Collective: rank 0 decides on an answer for each rank from all their contributions.
    using Decide = std::function<std::vector<Bytes>(const std::vector<Bytes>&)>;
    std::function<Bytes(const Bytes& contribution, const Decide& decide)> consult;
};

// One rank's way to its devices.
class Acquisition {
public:
    explicit Acquisition(DeviceChoice choice);
    Acquisition(const Acquisition&) = delete;
    ~Acquisition();

    // Before MPI starts, since that picks the network card nearest to the rank's cores. It binds the rank near the GPU
    // that it will get if all the ranks of its machine see the same.
    void bind_early(const LocalPlace& place);

    // Every rank calls this, rank 0 too, which usually gets nothing and loads no driver unless it has to. A rank that
    // cannot get a device throws Error with one line for the user, but only after its last consultation, so that no
    // rank hangs. `opening_gpus` is called once the rank is bound, before the driver takes a tenth of a second for
    // each.
    std::vector<NativeDevice> finish(const JobPosition& position, const std::function<void()>& opening_gpus);

private:
    class State;
    std::unique_ptr<State> state_;
};

// How many devices this machine has for `choice`. Throws Error with one line for the user if there is none.
uint32_t count_devices(const DeviceChoice& choice);

// A short arithmetic kernel's speed, in 10^9 operations a second.
double measure_speed(const NativeDevice& device);
// The rate of its transfers from and to pinned memory, in bytes a nanosecond. Zero for a CPU, or if the driver refuses.
double measure_bus(const NativeDevice& device);

}  // namespace flotilla
