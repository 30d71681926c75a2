// MPI's own collectives on host memory: what Flotilla's are held against.
#include <mpi.h>

#include "collective_cases.hpp"
#include "timing.hpp"

namespace {

using bench::Collective;

void perform(Collective kind, const bench::CollectiveData& data, const uint32_t* in, uint32_t* out) {
    const int words = int(data.words), block = int(data.block);
    MPI_Datatype type = MPI_UINT32_T;
    switch (kind) {
        case Collective::broadcast:
            MPI_Bcast(out, words, type, 0, MPI_COMM_WORLD);
            break;
        case Collective::all_gather:
            MPI_Allgather(in, block, type, out, block, type, MPI_COMM_WORLD);
            break;
        case Collective::all_to_all:
            MPI_Alltoall(in, block, type, out, block, type, MPI_COMM_WORLD);
            break;
        case Collective::all_reduce:
            MPI_Allreduce(in, out, words, type, MPI_SUM, MPI_COMM_WORLD);
            break;
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

}  // namespace

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    int rank = 0, ranks = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const bench::CollectiveData data{size_t(ranks)};
    const std::vector<uint32_t> in = data.input(rank);
    std::vector<uint32_t> out = in;
    for (const bench::CollectiveCase& each : bench::collective_cases) {
        const double seconds = bench::median_seconds(
            bench::collective_runs, [&] { perform(each.kind, data, in.data(), out.data()); },
            [] { MPI_Barrier(MPI_COMM_WORLD); });
        if (!data.is_right(each.kind, rank, out)) {
            std::fprintf(stderr, "mpi_collectives: %s gave a wrong result\n", each.name);
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
        if (rank == 0) bench::report(each.name, seconds * 1e3, "ms");
    }
    MPI_Finalize();
}
