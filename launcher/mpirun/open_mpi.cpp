// The mpirun of Open MPI: ORTE up to version 4, and PRRTE from 5 on.
#include <array>

#include "launcher/input/quantities.hpp"
#include "launcher/mpirun/daemon.hpp"
#include "launcher/mpirun/mpirun.hpp"
#include "runtime/base/strings.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::launcher {

namespace {

// From "ACTIVATE PROC [[9,1],2] STATE ABORTED BY SIGNAL", or "[prterun-a-7@1,2]" in version 5. Job 1 is the ranks'.
std::optional<RankDeath> death_in_trace(std::string_view trace) {
    constexpr std::array<std::pair<std::string_view, const char*>, 4> fatal_states{
        {{"] STATE ABORTED BY SIGNAL", "was killed by a signal"},
         {"] STATE EXITED WITH NON-ZERO", "exited with an error"},
         {"] STATE CALLED ABORT", "was aborted by MPI"},
         {"] STATE FAILED TO", "could not be started"}}};
    for (const auto& [state, how] : fatal_states) {
        const size_t end = trace.find(state);
        if (end == std::string_view::npos) continue;
        const std::vector<std::string> words = split_at(trace.substr(0, end), " [],@");
        const auto rank = parse_count(words.back());
        if (rank && words[words.size() - 2] == "1") return RankDeath{rank, how};
    }
    return {};
}

class OpenMpiLauncher : public Mpirun {
public:
    OpenMpiLauncher(std::string path, uint32_t major) : path_(std::move(path)), prrte_(major >= 5) {}

    Command command(const Launch& launch) const override {
        Command command = launch.program;
        Arguments& arguments = command.arguments = {path_, "--allow-run-as-root", "--stdin", "none"};
        if (launch.outlive_deaths) {
            // It then says nothing of a process that has died, but in the trace of its state machine.
            append(arguments, prrte_ ? Arguments{"--runtime-options", "recoverable", "--prtemca"}
                                     : Arguments{"--enable-recovery", "--mca"});
            append(arguments, {"state_base_verbose", "1"});
        }
        // Slurm ends a step whose process has left for the background.
        if (!launch.agent.empty()) arguments.emplace_back("--leave-session-attached");
        append(arguments, launch.own_arguments);
        for (const std::string& name : launch.exported) append(arguments, {"-x", name});
        append(arguments, {"--host", host_list(launch.hosts), "-n", std::to_string(total_slots(launch.hosts))});
        append(arguments, launch.program.arguments);
        configure(command.environment, launch);
        return command;
    }

    Remark read(std::string_view line) const override {
        const auto has = [&](const char* part) { return line.find(part) != std::string_view::npos; };
        if (has("] ACTIVATE PROC ")) return {Remark::noise, death_in_trace(line)};
        if (has("] ACTIVATE JOB ") || has("] ACTIVATING ") || has(": Forwarding signal ")) return {Remark::noise};
        // Both mpirun and the agent that it has forked set the agent's group, and mpirun fails if it comes second.
        if (has(": Warning: setpgid(") && has(" failed in parent ")) return {Remark::noise};
        if (has("lost communication with a remote daemon")) return {Remark::own, {}, true};
        if (line.starts_with("--------------------")) return {Remark::rule};
        return {line.starts_with('[') ? Remark::own : Remark::foreign};
    }

    const char* network_option() const override { return "--mpirun-arg '--mca btl_tcp_if_include eth0'"; }

private:
    // These go in the environment, where the user's own settings and --mpirun-arg both win over them.
    void configure(Environment& environment, const Launch& launch) const {
        const auto variable = [&](const std::string& name) {
            return text("{}_MCA_{}", prrte_ ? "PRTE" : "OMPI", name);
        };
        const auto prefer = [&](const std::string& name, const std::string& value) {
            environment.emplace(variable(name), value);
        };
        prefer("ras", "^slurm");  // we name the hosts, and the one with rank 0 may lie outside the allocation
        if (prrte_) {
            prefer("hwloc_default_binding_policy", "none");
            prefer("rmaps_default_mapping_policy", "slot:oversubscribe");
            // Or a rank aborts when a TCP connection to another breaks. It works only with ob1.
            if (launch.outlive_deaths && !launch.fast_network) {
                environment.emplace("OMPI_MCA_mpi_ft_enable", "1");
                environment["OMPI_MCA_pml"] = "ob1";
            }
            environment.erase("OMPI_MCA_plm");  // it would read this too, and has none of version 4's choices
        } else {
            prefer("hwloc_base_binding_policy", "none");
            prefer("rmaps_base_oversubscribe", "1");
            prefer("odls_base_sigkill_timeout", "0");
            if (launch.one_machine()) prefer("plm", "isolated");  // needs no ssh
            else if (lookup(environment, variable("plm")) == "isolated") environment.erase(variable("plm"));
        }
        environment["TMPDIR"] = launch.scratch;  // for the session directory; no agent passes it on
        if (!launch.one_machine())
            prefer(prrte_ ? "prte_launch_agent" : "orte_launch_agent", daemon_prefix() + (prrte_ ? "prted" : "orted"));
        if (launch.agent.empty()) {
            if (prrte_ && launch.one_machine()) prefer("plm", "ssh");
            return;
        }
        const std::string remote = prrte_ ? "ssh" : "rsh";
        prefer("plm", remote);
        prefer(text("plm_{}_agent", remote), launch.agent);
        prefer(text("plm_{}_no_tree_spawn", remote), "1");
        prefer(text("plm_{}_num_concurrent", remote), std::to_string(launch.hosts.size()));
    }

    std::string path_;
    bool prrte_;
};

}  // namespace

std::unique_ptr<Mpirun> open_mpi_launcher(const std::string& path, uint32_t major) {
    return std::make_unique<OpenMpiLauncher>(path, major);
}

}  // namespace flotilla::launcher
