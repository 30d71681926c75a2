// What the environment tells of a launcher or a scheduler above this process.
#pragma once
#include <cstdint>
#include <optional>

#include "launcher/mpi/identity.hpp"
#include "launcher/system/environment.hpp"

namespace flotilla::launcher {

// This process is one of several that mpirun or srun started.
struct SiteLaunch {
    uint32_t rank = 0;
    uint32_t size = 1;
    bool one_machine = false;
    std::optional<MpiFamily> mpirun;  // whose it was; none for srun
    uint32_t local_rank = 0;
    uint32_t local_size = 0;  // zero if the launcher does not say
};

std::optional<SiteLaunch> site_launch(const Environment& environment);

// Why these processes cannot form one job of that MPI. Empty if they can.
std::string obstacle_to(const SiteLaunch& launch, const Environment& environment, const MpiBuild& mpi);

// Whether a Slurm allocation is ours to start ranks in, as in a batch script.
bool in_slurm_allocation(const Environment& environment);

// Removes what would make a child's MPI_Init take itself for this rank.
void forget_rank_identity(Environment& environment);

}  // namespace flotilla::launcher
