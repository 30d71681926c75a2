// Reaching the nodes of a Slurm allocation.
//
// Each node gets a step of its own, through an agent that mpirun takes for ssh. The one step that launchers make by
// themselves cannot span a heterogeneous job or ask for each node's own GPUs, and ends when any of its nodes is lost.
#pragma once
#include "launcher/system/keeper.hpp"

namespace flotilla::launcher {

// Nodes of which the job has the same.
struct SlurmShare {
    std::string nodes;  // such as "n[1-4]"
    Arguments options;  // that make srun give a step all that the job has on one of them
    bool operator==(const SlurmShare&) const = default;
};

// From the output of `scontrol --details show job`.
std::vector<SlurmShare> parse_slurm_job(std::string_view details);

struct SlurmAllocation {
    std::vector<std::string> nodes;
    Path agent;  // takes a node's name and a shell command
};

// The allocation that this process is in. Its agent lies in the keeper's scratch folder.
SlurmAllocation find_slurm_allocation(Keeper& keeper);

// Does not return if this process was started as the agent, whose path is `program`.
void be_slurm_agent_if_asked(const Path& program, const Arguments& arguments);

}  // namespace flotilla::launcher
