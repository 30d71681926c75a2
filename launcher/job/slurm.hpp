// What a Slurm allocation has.
#pragma once
#include "launcher/system/keeper.hpp"

namespace flotilla::launcher {

// Nodes of which the job has the same.
struct SlurmShare {
    std::string nodes;      // such as "n[1-4]"
    std::string component;  // of a heterogeneous job
    uint32_t gpus = 0;      // on each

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

// The name by which mpirun starts `flotilla` as the agent.
constexpr std::string_view slurm_agent_name = "flotilla-srun";

// The job step that a node belongs in.
struct SlurmStep {
    std::string name;
    uint32_t gpus = 0;  // on each of its nodes
    std::string component;

    auto operator<=>(const SlurmStep&) const = default;
};

// Throws Error if the allocation of that agent has no such node.
SlurmStep step_of(const Path& agent, const std::string& node);

}  // namespace flotilla::launcher
