// This machine's cores, through hwloc. One thread uses it, while the rank starts.
#pragma once
#include <memory>

#include "compute-node/devices/dealing.hpp"

struct hwloc_topology;

namespace flotilla {

class Topology {
public:
    Topology();

    // Those that the process could run on when this was made.
    const Cores& given() const { return given_; }
    // Those of `given` on the same side of the machine as a PCI device. Empty if the system does not say.
    Cores near(const std::string& pci_address) const;
    // Moves every thread of the process, a driver's too. A refusal is only logged.
    void bind(const Cores& cores);

private:
    std::shared_ptr<hwloc_topology> topology_;
    Cores given_;
    Cores bound_;
};

// Such as "0-3,8".
std::string describe_cores(const Cores& cores);

}  // namespace flotilla
