// What `flotilla explain` says of a program that has run, from the file that --stats wrote.
#pragma once
#include <string>
#include <vector>

#include "runtime/protocol/tallies.hpp"

namespace flotilla::launcher {

// The kernels that took longest come first.
std::string explain_run(std::vector<control::KernelTally> kernels);

}  // namespace flotilla::launcher
