// Compiled once for each MPI. It takes only macros from the header: the command links no MPI.
#include <mpi.h>

#include "launcher/mpi/identity.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::launcher {

MpiBuild built_with() {
    // conda shortens such a path in the installed file, so the compiler must not count on its length.
    const char* const volatile mpirun = FLOTILLA_MPIRUN;
#if defined(OMPI_MAJOR_VERSION)
    const std::string name = text("Open MPI {}.{}.{}", OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION);
    return {{MpiFamily::open_mpi, OMPI_MAJOR_VERSION, name}, mpirun};
#elif defined(MPICH_VERSION)
    return {{MpiFamily::mpich, MPICH_NUMVERSION / 10'000'000, "MPICH " MPICH_VERSION}, mpirun};
#else
#error "Flotilla needs Open MPI, or an MPI of MPICH's family"
#endif
}

}  // namespace flotilla::launcher
