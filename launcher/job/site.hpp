// What the environment tells of a launcher or a scheduler above this process.
#pragma once
#include <cstdint>
#include <optional>

#include "launcher/system/environment.hpp"

namespace flotilla::launcher {

// This process is one of several that mpirun or srun started.
struct SiteLaunch {
    uint32_t rank = 0;
    uint32_t size = 1;
    bool by_mpirun = false;
    std::string obstacle;  // why these processes cannot form one MPI job, if they cannot
};

std::optional<SiteLaunch> site_launch(const Environment& environment);

// The node list of the Slurm allocation that is ours to start ranks in, as in a batch script. Empty if there is none.
std::string slurm_allocation(const Environment& environment);

// Removes what would make a child's MPI_Init take itself for this rank.
void forget_rank_identity(Environment& environment);

}  // namespace flotilla::launcher
