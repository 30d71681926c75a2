// Preloaded into the ranks, it has MPI_Finalize take as long as it may in a large job.
#include <dlfcn.h>

#include <chrono>
#include <thread>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int MPI_Finalize() {
    std::this_thread::sleep_for(std::chrono::seconds(3));
    return reinterpret_cast<int (*)()>(dlsym(RTLD_NEXT, "MPI_Finalize"))();
}
