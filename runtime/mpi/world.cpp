#include "runtime/mpi/world.hpp"

#include <mpi.h>

#include <cstdlib>
#include <numeric>
#include <thread>

#include "runtime/base/error.hpp"
#include "runtime/link/backoff.hpp"

namespace flotilla {

namespace {

void wait_patiently(MPI_Request& request) {
    const Backoff backoff;
    for (int done = 0;;) {
        require(MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS, status_lost, "MPI failed at start-up");
        if (done != 0) return;
        if (!backoff.pause()) std::this_thread::sleep_for(std::chrono::nanoseconds(nap_after(backoff.idle() / 4)));
    }
}

}  // namespace

World::World() {
    // The progress loop decides when to yield; Open MPI would do so in every call.
    setenv("OMPI_MCA_mpi_yield_when_idle", "0", 0);
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
    require(provided >= MPI_THREAD_SERIALIZED, status_lost, "this MPI does not offer MPI_THREAD_SERIALIZED");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int rank = 0;
    int size = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    rank_ = NodeId{static_cast<uint32_t>(rank)};
    size_ = static_cast<uint32_t>(size);
}

std::vector<Bytes> World::all_gather(const Bytes& contribution) const {
    const int size = static_cast<int>(contribution.size());
    std::vector<int> sizes(size_);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallgather(&size, 1, MPI_INT, sizes.data(), 1, MPI_INT, MPI_COMM_WORLD, &request);
    wait_patiently(request);

    std::vector<int> offsets(size_);
    std::exclusive_scan(sizes.begin(), sizes.end(), offsets.begin(), 0);
    Bytes all(static_cast<size_t>(offsets.back()) + static_cast<size_t>(sizes.back()));
    MPI_Iallgatherv(contribution.data(), size, MPI_BYTE, all.data(), sizes.data(), offsets.data(), MPI_BYTE,
                    MPI_COMM_WORLD, &request);
    wait_patiently(request);

    std::vector<Bytes> parts;
    for (uint32_t rank = 0; rank < size_; ++rank)
        parts.push_back(copy_of(all.data() + offsets[rank], static_cast<size_t>(sizes[rank])));
    return parts;
}

void World::finalize() { MPI_Finalize(); }

}  // namespace flotilla
