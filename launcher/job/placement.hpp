#pragma once
#include "launcher/job/starter.hpp"

namespace flotilla::launcher {

// The hosts in rank order, each with as many slots as it gets ranks. The first is this machine, with rank 0. Without
// -n, this asks each machine how many devices it has.
std::vector<Host> place_ranks(const Starter& starter, const ClusterOptions& options);

}  // namespace flotilla::launcher
