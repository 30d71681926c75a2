#include "launcher/job/rank_command.hpp"

#include <algorithm>

#include "launcher/input/lines.hpp"
#include "launcher/job/loaders.hpp"
#include "launcher/job/site.hpp"
#include "launcher/system/failure.hpp"
#include "runtime/base/settings.hpp"
#include "runtime/base/version.hpp"

namespace flotilla::launcher {

namespace {

void append(Arguments& to, const Arguments& more) { to.insert(to.end(), more.begin(), more.end()); }

// The variables that ranks on other machines get too.
Arguments export_arguments(const ClusterOptions& options, const Environment& environment) {
    Arguments arguments;
    for (const std::string& exported : options.exported) {
        const std::string name = exported.substr(0, exported.find('='));
        if (!environment.contains(name)) refuse("-x {}: there is no such variable in the environment", name);
        append(arguments, {"-x", name});
    }
    for (const settings::Setting& setting : settings::all)
        if (environment.contains(setting.name)) append(arguments, {"-x", setting.name});
    return arguments;
}

// These go in the environment, where the user's own settings and --mpirun-arg both win over them.
void configure_mpirun(Environment& environment, bool one_machine, const Path& scratch) {
    const auto prefer = [&](const char* name, const char* value) {
        environment.emplace(text("OMPI_MCA_{}", name), value);
    };
    prefer("hwloc_base_binding_policy", "none");  // each rank binds itself, near its device
    prefer("rmaps_base_oversubscribe", "1");
    prefer("odls_base_sigkill_timeout", "0");
    prefer("ras", "^slurm");  // we name the hosts, and the one with rank 0 may lie outside the allocation
    environment.emplace("HWLOC_COMPONENTS", "-opencl");

    if (one_machine) {
        prefer("plm", "isolated");  // needs no ssh
    } else if (lookup(environment, "OMPI_MCA_plm") == "isolated") {
        environment.erase("OMPI_MCA_plm");
    }
    if (one_machine || slurm_allocation(environment).empty()) {
        environment["TMPDIR"] = scratch;  // for the session directory; unlike srun, ssh does not pass it on
    } else {
        // mpirun has srun start one daemon on each node, which must get all that the job has there, not a task's share.
        for (const char* share :
             {"SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_GPUS_PER_TASK", "SLURM_TRES_PER_TASK",
              "SLURM_NTASKS_PER_GPU", "SLURM_GPU_BIND", "SLURM_TRES_BIND", "SLURM_EXACT"})
            environment.erase(share);
        environment.emplace("SLURM_OVERLAP", "1");
    }
}

}  // namespace

Command rank_command(const ClusterOptions& options, const Arguments& extra) {
    if (!exists(rank_program())) refuse("{} is missing: install Flotilla again", rank_program().string());
    Command command{
        .arguments = {rank_program(), "--for-version=" + version(), text("--timeout-ns={}", options.timeout)},
        .orphan_signal = SIGTERM};
    Arguments& arguments = command.arguments;
    if (!options.device_type.empty()) arguments.push_back("--device-type=" + options.device_type);
    if (!options.platform.empty()) arguments.push_back("--platform=" + options.platform);
    if (options.device_memory != 0) arguments.push_back(text("--device-memory={}", options.device_memory));
    for (const uint32_t cores : options.cores) arguments.push_back(text("--cores={}", cores));
    if (options.network_only) arguments.emplace_back("--network-only");
    if (options.measure_speeds) arguments.emplace_back("--pool");
    append(arguments, extra);

    show_native_drivers(command.environment);
    for (const std::string& exported : options.exported)
        if (const size_t equals = exported.find('='); equals != std::string::npos)
            command.environment[exported.substr(0, equals)] = exported.substr(equals + 1);
    return command;
}

Command mpirun_command(const ClusterOptions& options, const std::vector<Launch>& launches, const Path& scratch) {
    Command command = rank_command(options, {});
    const Arguments rank = std::exchange(command.arguments, {"mpirun", "--allow-run-as-root", "--stdin", "none"});
    // An option's name has no space, so "--mca btl tcp" can only mean three arguments.
    for (const std::string& argument : options.mpirun_arguments)
        append(command.arguments, argument.starts_with('-') ? split(argument, " ") : Arguments{argument});

    bool one_machine = true;
    for (const Launch& launch : launches) {
        Arguments hosts;
        uint32_t ranks = 0;
        for (const Host& host : launch.hosts) {
            hosts.push_back(text("{}:{}", is_this_machine(host) ? "localhost" : host.name, host.slots));
            ranks += host.slots;
            one_machine &= is_this_machine(host);
        }
        if (&launch != launches.data()) command.arguments.emplace_back(":");
        append(command.arguments, export_arguments(options, command.environment));
        append(command.arguments, {"--host", join(hosts, ","), "-n", std::to_string(ranks)});
        append(command.arguments, rank);
        append(command.arguments, launch.extra);
    }
    configure_mpirun(command.environment, one_machine, scratch);
    // As in the shell of `srun --pty`, which is a task of its own.
    if (command.environment.contains("PMIX_RANK")) forget_rank_identity(command.environment);
    return command;
}

bool is_this_machine(const Host& host) {
    const std::string name = lower_case(host.name);
    const std::string own = lower_case(machine_name());
    return name == "localhost" || name == "127.0.0.1" || name == own || name == own.substr(0, own.find('.'));
}

}  // namespace flotilla::launcher
