// Decides which rank drives which device, and on which cores. It is pure, and rank 0 deals for all.
#pragma once
#include <cstdint>
#include <string>
#include <vector>

namespace flotilla {

// Processors as the system numbers them, with neighbours next to each other.
using Cores = std::vector<uint32_t>;

// A device as one rank sees it.
struct Sighting {
    std::string identity;  // the same for every rank of the machine that sees it
    bool cpu = false;
    Cores near;  // empty if unknown

    bool operator==(const Sighting&) const = default;
};

struct RankView {
    std::string machine;
    Cores cores;  // that the rank was given
    std::vector<Sighting> devices;
};

struct Assignment {
    std::vector<uint32_t> devices;  // positions in the rank's view, ascending
    Cores cores;                    // to bind to
    uint32_t threads = 0;           // of its CPU device, if it has one
    uint32_t gpu_sharers = 1;       // how many ranks drive its GPU
    bool joined = false;            // its device had been dealt to another rank already
};

// What a launcher tells a rank of the others on its machine.
struct LocalPlace {
    uint32_t index = 0;
    uint32_t count = 1;
    bool with_host_rank = false;  // which is then the first
};

// The cores near a rank's GPUs, were the others' views like its own. None if it would get a CPU, or nothing.
Cores likely_cores(const RankView& own, const LocalPlace& place);

// One assignment for each rank. `requested_cores` is DeviceChoice::cores.
std::vector<Assignment> deal(const std::vector<RankView>& ranks, const std::vector<uint32_t>& requested_cores);

}  // namespace flotilla
