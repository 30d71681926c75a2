// Which MPI a library or a launcher belongs to.
#pragma once
#include <cstdint>
#include <optional>
#include <string>

namespace flotilla::launcher {

// Those that share an ABI and a way of starting ranks. Intel's and Cray's MPI are of MPICH's.
enum class MpiFamily { open_mpi, mpich };

struct MpiIdentity {
    MpiFamily family{};
    uint32_t major = 0;
    std::string name;  // such as "Open MPI 4.1.4"

    // Whether this launcher can start the ranks of that library.
    bool launches(const MpiIdentity& library) const {
        return family == library.family && (family != MpiFamily::open_mpi || major == library.major);
    }
};

// From what `mpirun --version` or MPI_Get_library_version says. Nothing for an MPI that is not known.
std::optional<MpiIdentity> identify_mpi(const std::string& version);

struct MpiBuild {
    MpiIdentity library;
    std::string mpirun;  // its path; empty for an MPI that has none
};

// What the rank program beside this `flotilla` was built with. Only the command has it.
MpiBuild built_with();

}  // namespace flotilla::launcher
