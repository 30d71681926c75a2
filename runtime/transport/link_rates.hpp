#pragma once

#include "runtime/protocol/devices.hpp"
#include "runtime/transport/neighbours.hpp"

namespace flotilla {

// Collective. It times one link of each kind, for some milliseconds. `time_bus` gives the rate at which this rank's
// device takes and gives bytes, or zero if the rank's memory is the device's.
LinkRates measure_link_rates(Network& network, const Neighbours& neighbours, bool has_devices,
                             const std::function<double()>& time_bus);

}  // namespace flotilla
