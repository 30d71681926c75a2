#include "launcher/job/starter.hpp"

#include <algorithm>

#include "launcher/input/quantities.hpp"
#include "launcher/job/rank_command.hpp"
#include "launcher/job/slurm_steps.hpp"
#include "launcher/mpi/rank_program.hpp"
#include "launcher/mpi/settings.hpp"
#include "launcher/mpi/site.hpp"
#include "launcher/mpirun/output.hpp"
#include "launcher/system/failure.hpp"
#include "runtime/base/settings.hpp"
#include "runtime/base/strings.hpp"

namespace flotilla::launcher {

namespace {

bool is_this_machine(const Host& host) {
    const std::string name = lower_case(host.name);
    const std::string own = lower_case(machine_name());
    return name == "localhost" || name == "127.0.0.1" || name == own || name == own.substr(0, own.find('.'));
}

std::vector<Host> with_this_machine_first(const std::vector<Host>& named) {
    std::vector<Host> hosts;
    for (const Host& host : named) {
        if (!is_this_machine(host)) hosts.push_back(host);
        else if (hosts.empty() || hosts[0].name != "localhost") hosts.insert(hosts.begin(), {"localhost", host.slots});
        else hosts[0].slots = std::max(hosts[0].slots, 1U) + std::max(host.slots, 1U);
    }
    return hosts;
}

// The variables that ranks on other machines get too.
Arguments exported_names(const ClusterOptions& options, const Environment& environment) {
    Arguments names;
    for (const std::string& exported : options.exported) {
        const std::string name = exported.substr(0, exported.find('='));
        if (!environment.contains(name)) refuse("-x {}: there is no such variable in the environment", name);
        names.push_back(name);
    }
    for (const settings::Setting& setting : settings::all)
        if (environment.contains(setting.name)) names.emplace_back(setting.name);
    std::ranges::sort(names);
    names.erase(std::unique(names.begin(), names.end()), names.end());
    return names;
}

}  // namespace

MpiIdentity loaded_mpi(Keeper& keeper) {
    const Captured answer = keeper.capture({.arguments = {rank_program(), "--mpi"}}, start_up_limit);
    const auto library = identify_mpi(answer.output);
    if (!answer.exit.succeeded() || !library)
        refuse("the rank program cannot load an MPI that it knows: {}", join(split_at(answer.output, "\n"), " "));
    return *library;
}

std::optional<MpiIdentity> identify_launcher(Keeper& keeper, const std::string& path) {
    return identify_mpi(keeper.capture({.arguments = {path, "--version"}}, start_up_limit).output);
}

std::string chosen_mpirun(const ClusterOptions& options) {
    if (!options.mpirun.empty()) return options.mpirun;
    // An installation may have been moved to a machine that has its MPI elsewhere.
    return access(options.mpi.mpirun.c_str(), X_OK) == 0 ? options.mpi.mpirun : "mpirun";
}

MpiIdentity check_launcher(Keeper& keeper, const std::string& path, const MpiBuild& build) {
    MpiIdentity library = loaded_mpi(keeper);
    try {
        if (const auto launcher = identify_launcher(keeper, path); launcher && !launcher->launches(library))
            refuse("{} belongs to {}, and cannot start ranks that use {}", path, launcher->name, library.name);
    } catch (const CannotExecute& error) {
        refuse("{}; Flotilla was built with {}, so name its launcher with --mpirun", error.what(), build.library.name);
    }
    return library;
}

Starter::Starter(Keeper& keeper, const ClusterOptions& options) : keeper_(keeper), options_(options) {
    const std::string path = chosen_mpirun(options);
    mpirun_ =
        launcher_of(path == options.mpi.mpirun ? options.mpi.library : check_launcher(keeper, path, options.mpi), path);
    std::vector<Host> named;
    if (in_slurm_allocation(own_environment())) {
        const SlurmAllocation allocation = find_slurm_allocation(keeper);
        agent_ = allocation.agent;
        for (const std::string& node : allocation.nodes) {
            named.push_back({node});
            if (is_this_machine({node}) || node == lookup(own_environment(), "SLURMD_NODENAME")) own_node_ = node;
        }
    }
    if (!options.hostfile.empty()) named = parse_hostfile(read_file(options.hostfile), options.hostfile);
    if (named.empty()) hosts_ = {{"localhost"}};
    else hosts_ = with_this_machine_first(named);
}

Launch Starter::launch(const std::vector<Host>& hosts, const Arguments& extra) const {
    Launch launch{.hosts = hosts, .program = rank_command(options_, extra), .scratch = keeper_.scratch()};
    Environment& environment = launch.program.environment;
    launch.exported = exported_names(options_, environment);
    // An option's name has no space, so "--mca btl tcp" can only mean three arguments.
    for (const std::string& argument : options_.mpirun_arguments)
        append(launch.own_arguments, argument.starts_with('-') ? split_at(argument, " ") : Arguments{argument});
    if (!launch.one_machine()) launch.agent = agent_;
    environment.emplace("HWLOC_COMPONENTS", "-opencl");  // or the launcher loads every registered driver
    // As in the shell of `srun --pty`, which is a task of its own.
    if (environment.contains("PMIX_RANK") || environment.contains("PMI_RANK")) forget_rank_identity(environment);
    return launch;
}

Command Starter::command_for(const Launch& job) const {
    if (job.agent.empty()) return mpirun_->command(job);
    Arguments nodes;
    for (const Host& host : job.hosts)
        if (host.name != "localhost") nodes.push_back(host.name);
    return in_slurm_steps(mpirun_->command(job), job.agent, nodes, own_node_);
}

Command Starter::ranks(const std::vector<Host>& hosts, const Arguments& extra) const {
    Launch job = launch(hosts, extra);
    job.program.arguments = guarded(job.program.arguments, options_.timeout);
    job.outlive_deaths = true;
    const bool may_use_card = !options_.network_only && !job.one_machine();
    const bool gains =
        !options_.must_outlive_ranks && wants_fast_layer(job.program.environment, may_use_card && has_fast_card());
    job.fast_network =
        options_.transport == TransportChoice::automatic ? gains : options_.transport == TransportChoice::fast;
    return command_for(job);
}

std::vector<std::vector<std::string>> Starter::ask_each_host(const std::string& option, std::string_view doing) const {
    std::vector<Host> once = hosts_;
    for (Host& host : once) host.slots = 1;
    const Launch job = launch(once, {option});
    const Captured answer = job.one_machine() ? keeper_.capture(job.program, start_up_limit)
                                              : keeper_.capture(command_for(job), start_up_limit, [&](pid_t launcher) {
                                                    return mpirun_->waits_in_vain(launcher);
                                                });

    std::vector<std::vector<std::string>> answers(hosts_.size());
    for (const std::string& line : split_at(answer.output, "\n")) {
        const size_t found = line.find(answer_mark);
        if (found == std::string::npos) continue;
        const std::string rest = line.substr(found + answer_mark.size());
        const size_t space = rest.find(' ');
        if (const auto host = parse_count(rest.substr(0, space)); host && *host < answers.size())
            answers[*host].push_back(rest.substr(space + 1));
    }
    for (size_t i = 0; i < hosts_.size(); ++i) {
        if (!answers[i].empty()) continue;
        MpirunOutput output(*mpirun_, options_.timeout);
        output.take(answer.output + "\n");
        refuse("cannot {} of {}: {}", doing, hosts_[i].name,
               output.complaint().empty() ? "the search ended with " + answer.exit.describe() : output.complaint());
    }
    return answers;
}

}  // namespace flotilla::launcher
