#pragma once
#include "launcher/job/options.hpp"
#include "launcher/system/process.hpp"

namespace flotilla::launcher {

// flotilla-rank, with the arguments that every rank gets and then `extra`.
Command rank_command(const ClusterOptions& options, const Arguments& extra);

}  // namespace flotilla::launcher
