// The command lines and environments that start ranks.
#pragma once
#include "launcher/input/hostfile.hpp"
#include "launcher/job/options.hpp"
#include "launcher/system/files.hpp"
#include "launcher/system/process.hpp"

namespace flotilla::launcher {

// flotilla-rank, with the arguments that every rank gets and then `extra`.
Command rank_command(const ClusterOptions& options, const Arguments& extra);

// One of the programs that an mpirun starts, as often on each host as that has slots.
struct Launch {
    std::vector<Host> hosts;
    Arguments extra;  // for flotilla-rank
};

Command mpirun_command(const ClusterOptions& options, const std::vector<Launch>& launches, const Path& scratch);

bool is_this_machine(const Host& host);

}  // namespace flotilla::launcher
