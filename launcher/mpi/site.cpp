#include "launcher/mpi/site.hpp"

#include <algorithm>
#include <array>

#include "launcher/input/quantities.hpp"
#include "runtime/base/strings.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::launcher {

namespace {

// Slurm numbers its own steps, such as the shell of salloc, from the top of the range.
bool in_srun_step(const Environment& environment) {
    const auto step = parse_count(lookup(environment, "SLURM_STEP_ID"));
    return step && *step < 0xFFFFFFF0;
}

// From a list such as "5,4(x3)".
uint32_t tasks_on_node(std::string_view list, uint32_t node) {
    for (const std::string& entry : split_at(list, ",")) {
        const std::vector<std::string> numbers = split_at(entry, "(x)");
        const uint32_t nodes = numbers.size() > 1 ? parse_count(numbers[1]).value_or(1) : 1;
        if (node < nodes) return numbers.empty() ? 0 : parse_count(numbers[0]).value_or(0);
        node -= nodes;
    }
    return 0;
}

}  // namespace

std::optional<SiteLaunch> site_launch(const Environment& environment) {
    const auto count = [&](const char* name) { return parse_count(lookup(environment, name)).value_or(0); };
    if (const uint32_t size = count("OMPI_COMM_WORLD_SIZE"))
        return SiteLaunch{count("OMPI_COMM_WORLD_RANK"),
                          size,
                          count("OMPI_COMM_WORLD_LOCAL_SIZE") == size,
                          MpiFamily::open_mpi,
                          count("OMPI_COMM_WORLD_LOCAL_RANK"),
                          count("OMPI_COMM_WORLD_LOCAL_SIZE")};
    // Hydra's ranks also have the variables of the step in which Slurm has started its proxies.
    const uint32_t tasks = in_srun_step(environment) ? count("SLURM_STEP_NUM_TASKS") : 0;
    const uint32_t size = count("PMI_SIZE");
    if (const uint32_t here = count("MPI_LOCALNRANKS"); size > 0 && (here > 0 || tasks == 0))
        return SiteLaunch{count("PMI_RANK"), size, here == size, MpiFamily::mpich, count("MPI_LOCALRANKID"), here};
    if (tasks > 1)
        return SiteLaunch{count("SLURM_PROCID"),
                          tasks,
                          count("SLURM_STEP_NUM_NODES") == 1,
                          {},
                          count("SLURM_LOCALID"),
                          tasks_on_node(lookup(environment, "SLURM_STEP_TASKS_PER_NODE"), count("SLURM_NODEID"))};
    return {};
}

std::string obstacle_to(const SiteLaunch& launch, const Environment& environment, const MpiBuild& mpi) {
    if (launch.mpirun == mpi.library.family) return {};
    if (launch.mpirun)
        return text("these ranks were started by another MPI's launcher, and Flotilla was built with {}: use {}",
                    mpi.library.name, mpi.mpirun.empty() ? "srun" : mpi.mpirun);
    // Which interface MPICH speaks was chosen when it was built, so its ranks check that they have found each other.
    const bool open_mpi = mpi.library.family == MpiFamily::open_mpi;
    const auto offers_pmi = [](const auto& variable) { return variable.first.starts_with("PMI_"); };
    if (environment.contains("PMIX_RANK") || (!open_mpi && std::ranges::any_of(environment, offers_pmi))) return {};
    return text(
        "srun started {} tasks without {}, so each would be an MPI job of its own: use srun --mpi={}, or flotilla run "
        "without srun",
        launch.size, open_mpi ? "PMIx" : "PMI", open_mpi ? "pmix" : "pmi2");
}

bool in_slurm_allocation(const Environment& environment) {
    return !in_srun_step(environment) && environment.contains("SLURM_JOB_ID") &&
           (environment.contains("SLURM_JOB_NODELIST") || environment.contains("SLURM_HET_SIZE"));
}

void forget_rank_identity(Environment& environment) {
    // The user's own MCA settings stay.
    static constexpr std::array identity{"PMIX_",
                                         "PMI_",
                                         "MPI_LOCAL",
                                         "HYDI_",
                                         "PRTE_LAUNCHED",
                                         "OMPI_MCA_num_procs",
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
