// What the one device's kernels and loops tell a user.
#pragma once
#include "runtime/protocol/control.hpp"

namespace flotilla::launcher {

// How much quicker the run was than one member, which loops took the time, and what limits them. Empty for a run that
// was not on the one device.
std::string one_device_verdict(const control::Report& report);

// A table of every kernel, if any was split or has a reason.
std::string splits_by_kernel(const std::vector<control::KernelTally>& kernels);

// One sentence on what --check-split has compared, and what it could not.
std::string checked_splits(const std::vector<control::KernelTally>& kernels);

std::string describe_forecast(const control::Forecasting& asked, const control::Report& report);

}  // namespace flotilla::launcher
