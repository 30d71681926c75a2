// Learns from the driver all that the application needs to check a kernel's arguments and launches by itself.
#pragma once
#include "compute-node/devices/native_device.hpp"
#include "runtime/protocol/programs.hpp"

namespace flotilla {

// The kernel must be new. Its arguments are left set to no purpose. `known` serves where the driver tells nothing of
// them.
programs::KernelFacts examine_kernel(cl_kernel kernel, const NativeDevice& device, const programs::Signatures& known);

}  // namespace flotilla
