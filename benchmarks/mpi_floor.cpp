// What the transport alone costs between ranks 0 and 1: the floor under any runtime built on it.
#include <mpi.h>

#include "timing.hpp"

namespace {

double round_trip_seconds(int rank, int bytes, int runs) {
    std::vector<char> data(bytes, 1);
    return bench::median_seconds(runs, [&] {
        for (int sender : {0, 1}) {
            if (rank == sender) MPI_Send(data.data(), bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
            else MPI_Recv(data.data(), bytes, MPI_BYTE, sender, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    });
}

}  // namespace

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    int rank = 0, ranks = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks < 2) std::fprintf(stderr, "mpi_floor needs two ranks: mpirun -n 2 mpi_floor\n");
    else if (rank < 2) {
        const int bytes = int(bench::scaled(256 << 20)), runs = int(bench::scaled(5000));
        const double small = round_trip_seconds(rank, 64, runs), large = round_trip_seconds(rank, bytes, 5);
        if (rank == 0) bench::report("mpi_round_trip", small * 1e6, "us");
        if (rank == 0) bench::report("mpi_bandwidth", 2.0 * bytes / large / 1e9, "GB/s");
    }
    MPI_Finalize();
    return ranks < 2;
}
