// Asks a driver what its compiler makes of macros and structs, with a small kernel of its own. Any thread may.
#pragma once
#include "analysis/client/analyse.hpp"
#include "compute-node/devices/native_device.hpp"

namespace flotilla {

// The device's compiler, for the analysis. The device must outlive it.
analysis::Compiler compiler_of(const NativeDevice& device);

// What flotilla-probe does with its input.
Bytes answer_probe_order(ByteView order);

}  // namespace flotilla
