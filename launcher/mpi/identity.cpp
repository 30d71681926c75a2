#include "launcher/mpi/identity.hpp"

#include <array>

#include "launcher/input/quantities.hpp"
#include "runtime/base/strings.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::launcher {

std::optional<MpiIdentity> identify_mpi(const std::string& version) {
    struct Known {
        const char* mark;
        const char* name;
        MpiFamily family;
    };
    static constexpr std::array<Known, 7> known{{{"Open MPI", "Open MPI", MpiFamily::open_mpi},
                                                 {"OpenRTE", "Open MPI", MpiFamily::open_mpi},
                                                 {"Intel(R) MPI", "Intel MPI", MpiFamily::mpich},
                                                 {"CRAY MPICH", "Cray MPICH", MpiFamily::mpich},
                                                 {"MVAPICH", "MVAPICH", MpiFamily::mpich},
                                                 {"HYDRA", "MPICH", MpiFamily::mpich},
                                                 {"MPICH", "MPICH", MpiFamily::mpich}}};
    for (const auto& [mark, name, family] : known) {
        const size_t found = version.find(mark);
        if (found == std::string::npos) continue;
        for (const std::string& word : split_at(std::string_view(version).substr(found), " \t\r\n,:v"))
            if (const auto major = parse_count(word.substr(0, word.find('.'))))
                return MpiIdentity{family, *major, text("{} {}", name, word)};
    }
    return {};
}

}  // namespace flotilla::launcher
