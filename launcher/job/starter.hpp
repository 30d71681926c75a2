// How this command starts processes on the job's machines: with which mpirun, and by ssh or through Slurm.
#pragma once
#include "launcher/job/options.hpp"
#include "launcher/job/slurm.hpp"
#include "launcher/mpirun/mpirun.hpp"

namespace flotilla::launcher {

// The MPI library that the rank program really loads.
MpiIdentity loaded_mpi(Keeper& keeper);

// Nothing for a launcher that does not say whose it is, such as a site's wrapper. Throws CannotExecute.
std::optional<MpiIdentity> identify_launcher(Keeper& keeper, const std::string& path);

// The path of the launcher that these options choose.
std::string chosen_mpirun(const ClusterOptions& options);

// The MPI of the rank program. Throws Error if that launcher is not there, or cannot start its ranks.
MpiIdentity check_launcher(Keeper& keeper, const std::string& path, const MpiBuild& build);

class Starter {
public:
    Starter(Keeper& keeper, const ClusterOptions& options);

    const Mpirun& mpirun() const { return *mpirun_; }

    // Those that may get ranks. This machine, if it is one, is the first, and is named "localhost".
    const std::vector<Host>& hosts() const { return hosts_; }

    // An mpirun for the ranks, each under a guard.
    Command ranks(const std::vector<Host>& hosts, const Arguments& extra) const;

    // Runs the rank program with an option once on each host, and gives the lines of each one's answer.
    std::vector<std::vector<std::string>> ask_each_host(const std::string& option, std::string_view doing) const;

private:
    Launch launch(const std::vector<Host>& hosts, const Arguments& extra) const;
    Command command_for(const Launch& job) const;

    Keeper& keeper_;
    const ClusterOptions& options_;
    std::unique_ptr<Mpirun> mpirun_;
    std::vector<Host> hosts_;
    Path agent_;
    std::string own_node_;  // in a Slurm allocation, unless this machine is outside it
};

}  // namespace flotilla::launcher
