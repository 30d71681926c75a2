#include "launcher/job/slurm.hpp"

#include <algorithm>
#include <array>

#include "launcher/input/quantities.hpp"
#include "launcher/mpirun/daemon.hpp"
#include "launcher/mpirun/output.hpp"
#include "launcher/system/failure.hpp"
#include "runtime/base/strings.hpp"

namespace flotilla::launcher {

namespace {

constexpr std::string_view agent_name = "flotilla-srun";

// From "gpu:a100:2(IDX:0,3),gpu:t4:1(IDX:4),nic:1", or an older "gpu(CNT:2)".
uint32_t gpus_in(std::string_view resources) {
    uint32_t gpus = 0;
    for (const std::string& resource : split_at(resources, ",")) {
        const std::vector<std::string> parts = split_at(resource.substr(0, resource.find("(IDX")), ":()");
        if (parts.size() > 1 && parts[0] == "gpu") gpus += parse_count(parts.back()).value_or(0);
    }
    return gpus;
}

std::string ask_scontrol(Keeper& keeper, const Arguments& question) {
    Command command{.arguments = {"scontrol"}};
    append(command.arguments, question);
    const Captured answer = keeper.capture(command, start_up_limit);
    if (!answer.exit.succeeded()) refuse("`{}` fails: {}", join(command.arguments, " "), trimmed(answer.output));
    return answer.output;
}

// srun reads these as options. They describe the job or one of its tasks, and not a step with one whole node.
void forget_job_shape(Environment& environment) {
    static constexpr std::array shape{"SLURM_CPUS_PER_", "SRUN_CPUS_PER_", "SLURM_GPUS",   "SLURM_GPU_BIND",
                                      "SLURM_TRES_",     "SLURM_NTASKS",   "SLURM_NPROCS", "SLURM_DISTRIBUTION",
                                      "SLURM_CPU_BIND",  "SLURM_EXACT",    "SLURM_GRES"};
    std::erase_if(environment, [](const Environment::value_type& variable) {
        return std::ranges::any_of(shape, [&](const char* prefix) { return variable.first.starts_with(prefix); });
    });
}

}  // namespace

std::vector<SlurmShare> parse_slurm_job(std::string_view details) {
    std::vector<SlurmShare> shares;
    Arguments component;
    for (const std::string& line : split_at(details, "\n")) {
        const bool is_job = line.starts_with("JobId=");
        const bool is_share = trimmed(line).starts_with("Nodes=");
        if (is_job) component.clear();
        for (const std::string& field : split_at(line, " \t")) {
            const std::string value = field.substr(field.find('=') + 1);
            if (is_job && field.starts_with("HetJobOffset=") && component.empty()) component = {"--het-group=" + value};
            if (is_share && field.starts_with("Nodes=")) shares.push_back({value, component});
            if (is_share && field.starts_with("GRES=") && gpus_in(value) > 0)
                shares.back().options.push_back(text("--gpus={}", gpus_in(value)));
        }
    }
    return shares;
}

SlurmAllocation find_slurm_allocation(Keeper& keeper) {
    const std::string job = lookup(own_environment(), "SLURM_JOB_ID");
    const Path folder = keeper.scratch() / "slurm";
    std::filesystem::remove_all(folder);
    create_directories(folder / "nodes");
    SlurmAllocation allocation{.agent = folder / agent_name};
    create_symlink(own_program(), allocation.agent);
    for (const SlurmShare& share : parse_slurm_job(ask_scontrol(keeper, {"--details", "show", "job", job}))) {
        for (const std::string& node : split_at(ask_scontrol(keeper, {"show", "hostnames", share.nodes}), "\n")) {
            const Path options = folder / "nodes" / node;
            if (exists(options)) continue;  // two components share it
            write_all(create_file(options).get(), join(share.options, "\n"), options);
            allocation.nodes.push_back(node);
        }
    }
    if (allocation.nodes.empty()) refuse("Slurm's job {} has no nodes: it may have ended", job);
    return allocation;
}

void be_slurm_agent_if_asked(const Path& program, const Arguments& arguments) {
    if (program.filename() != agent_name) return;
    if (arguments.size() < 2) refuse("{} is started by mpirun, with a node and a command", agent_name);
    const Path options = program.parent_path() / "nodes" / arguments[0];
    if (!exists(options)) refuse("{} is not a node of this Slurm job", arguments[0]);
    Command command{.arguments = {"srun", "--nodes=1", "--ntasks=1", "--nodelist=" + arguments[0], "--overlap",
                                  "--mpi=none", "--export=ALL", "--input=none", "--quiet"}};
    append(command.arguments, split_at(read_file(options), "\n"));
    // Hydra has no setting for what is to stand before its daemon.
    const std::string prefix = arguments[1].find("pmi_proxy") != std::string::npos ? daemon_prefix() : "";
    append(command.arguments,
           {"/bin/sh", "-c", "trap '' TERM; " + prefix + join({arguments.begin() + 1, arguments.end()}, " ")});
    forget_job_shape(command.environment);
    // The keeper's folder is only on this node.
    if (const Path scratch = program.parent_path().parent_path(); lookup(command.environment, "TMPDIR") == scratch)
        command.environment["TMPDIR"] = scratch.parent_path();
    replace_process(command);
}

}  // namespace flotilla::launcher
