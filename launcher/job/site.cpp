#include "launcher/job/site.hpp"

#include <algorithm>
#include <array>

#include "launcher/input/quantities.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::launcher {

namespace {

// Slurm numbers its own steps, such as the shell of salloc, from the top of the range.
bool in_srun_step(const Environment& environment) {
    const auto step = parse_count(lookup(environment, "SLURM_STEP_ID"));
    return step && *step < 0xFFFFFFF0;
}

}  // namespace

std::optional<SiteLaunch> site_launch(const Environment& environment) {
    const auto count = [&](const char* name) { return parse_count(lookup(environment, name)).value_or(0); };
    if (const uint32_t size = count("OMPI_COMM_WORLD_SIZE"))
        return SiteLaunch{.rank = count("OMPI_COMM_WORLD_RANK"), .size = size, .by_mpirun = true};

    if (const uint32_t size = count("SLURM_STEP_NUM_TASKS"); size > 1 && in_srun_step(environment)) {
        SiteLaunch launch{.rank = count("SLURM_PROCID"), .size = size};
        if (!environment.contains("PMIX_RANK"))
            launch.obstacle = text(
                "srun started {} tasks without PMIx, so each would be an MPI job of its own: use srun --mpi=pmix, "
                "or flotilla run without srun",
                size);
        return launch;
    }
    if (const uint32_t size = count("PMI_SIZE"); size > 1)
        return SiteLaunch{.rank = count("PMI_RANK"),
                          .size = size,
                          .obstacle = "these ranks were started by another MPI's launcher: use Open MPI's mpirun"};
    return {};
}

std::string slurm_allocation(const Environment& environment) {
    return in_srun_step(environment) ? "" : lookup(environment, "SLURM_JOB_NODELIST");
}

void forget_rank_identity(Environment& environment) {
    // The user's own MCA settings stay.
    static constexpr std::array identity{"PMIX_",
                                         "PMI_",
                                         "SLURM_PMIX",
                                         "SLURM_STEP",
                                         "OMPI_MCA_ess",
                                         "OMPI_MCA_orte_",
                                         "OMPI_MCA_pmix",
                                         "ORTE_",
                                         "OMPI_MCA_initial_wdir",
                                         "OMPI_MCA_shmem_RUNTIME",
                                         "OMPI_MCA_mpi_oversubscribe"};
    std::erase_if(environment, [](const auto& variable) {
        const auto begins = [&](const char* prefix) { return variable.first.starts_with(prefix); };
        if (begins("OMPI_") && !begins("OMPI_MCA_")) return !begins("OMPI_ALLOW_RUN_AS_ROOT");
        return std::any_of(identity.begin(), identity.end(), begins);
    });
}

}  // namespace flotilla::launcher
