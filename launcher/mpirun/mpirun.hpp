// An MPI's launcher. All that is particular to one lies behind this interface.
#pragma once
#include <memory>

#include "launcher/input/hostfile.hpp"
#include "launcher/mpi/identity.hpp"
#include "launcher/system/files.hpp"
#include "launcher/system/process.hpp"

namespace flotilla::launcher {

// One program, to be started as often on each host as that has slots, and numbered in that order.
struct Launch {
    std::vector<Host> hosts;  // "localhost" is this machine
    Command program;
    Arguments exported;       // the variables of its environment that other machines must get too
    Arguments own_arguments;  // the user's, for the launcher
    Path agent;               // reaches another machine in place of ssh, unless it is empty
    Path scratch;
    bool outlive_deaths = false;
    bool fast_network = false;  // even if the other ranks may then end with a dead one

    bool one_machine() const { return hosts.size() == 1 && hosts[0].name == "localhost"; }
};

struct RankDeath {
    std::optional<uint32_t> rank;
    std::string how;
};

// What a line of a launcher's output is.
struct Remark {
    enum Kind {
        foreign,  // from a rank, ssh or the dynamic linker
        own,      // from the launcher or the MPI
        rule,     // opens or closes a box of its own lines
        noise,    // of no use to a reader
    };
    Kind kind = foreign;
    std::optional<RankDeath> death;
    bool lost_a_machine = false;
};

class Mpirun {
public:
    virtual ~Mpirun() = default;

    // It binds no rank, takes more ranks than cores, and gives them no standard input.
    virtual Command command(const Launch& launch) const = 0;
    virtual Remark read(std::string_view line) const = 0;
    // Whether this running launcher waits for a machine that it will never reach.
    virtual bool waits_in_vain(pid_t /*launcher*/) const { return false; }
    // Removes the files that this machine's ranks have left, if they were ended inside MPI_Init.
    virtual void clear_failed_start() const {}
    // The option of `flotilla` that makes the ranks use one network.
    virtual const char* network_option() const = 0;
};

std::unique_ptr<Mpirun> open_mpi_launcher(const std::string& path, uint32_t major);
std::unique_ptr<Mpirun> hydra_launcher(const std::string& path);

inline std::unique_ptr<Mpirun> launcher_of(const MpiIdentity& mpi, const std::string& path) {
    return mpi.family == MpiFamily::open_mpi ? open_mpi_launcher(path, mpi.major) : hydra_launcher(path);
}

}  // namespace flotilla::launcher
