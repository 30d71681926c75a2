#pragma once

#include "launcher/job/cluster.hpp"

namespace flotilla::launcher {

// For `flotilla doctor`: a table of a sample of the links, with MPI's own speed and that of a program's transfers, each
// way that there is. Throws Error if a link is silent or gives wrong bytes.
std::string check_links(Keeper& keeper, Cluster& cluster);

}  // namespace flotilla::launcher
