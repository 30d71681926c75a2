#pragma once
#include "runtime/base/clock.hpp"
#include "runtime/protocol/devices.hpp"

namespace flotilla {

// What the ranks told the host rank when the job started.
struct Cluster {
    std::vector<std::string> machines;  // by rank
    std::vector<DeviceFacts> devices;   // in rank order
    std::vector<double> speeds;         // by device; zeros outside a pool
    LinkRates links;
};

}  // namespace flotilla
