// Asks the native driver everything that the application may later ask about a device.
#pragma once
#include "runtime/protocol/devices.hpp"

namespace flotilla {

// Leaves the rank, slot, machine and cores to the caller. `sharers` is how many ranks drive the device if it is a GPU.
DeviceFacts collect_facts(cl_device_id device, cl_context context, uint64_t memory_cap, uint32_t sharers);

}  // namespace flotilla
