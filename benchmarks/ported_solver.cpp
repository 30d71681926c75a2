// The solver, ported to MPI by hand: what the one device is held against.
#include <mpi.h>

#include <array>

#include "solver.hpp"

namespace {

class Port : public bench::Solver {
public:
    Port(int rank, int ranks, size_t rows, cl_uint work)
        : Solver(size_t(rank) * rows, rows, work),
          sides_{Side{rank > 0 ? rank - 1 : MPI_PROC_NULL, 1, 0},
                 Side{rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL, rows, rows + 1}} {}

private:
    static constexpr size_t row_size = width * sizeof(cl_uint);

    struct Side {
        int neighbour = MPI_PROC_NULL;
        size_t edge = 0;
        size_t ghost = 0;
        std::array<cl_uint, width> leaving{};
        std::array<cl_uint, width> arriving{};
    };

    void smooth(cl_uint bias) override {
        Solver::smooth(bias);
        std::vector<MPI_Request> requests;
        requests.reserve(2 * sides_.size());
        for (Side& side : sides_) {
            MPI_Irecv(side.arriving.data(), width, MPI_UNSIGNED, side.neighbour, 0, MPI_COMM_WORLD,
                      &requests.emplace_back());
            CL(clEnqueueReadBuffer(queues[0], grid_, CL_FALSE, side.edge * row_size, row_size, side.leaving.data(), 0,
                                   nullptr, nullptr));
        }
        finish();
        for (Side& side : sides_)
            MPI_Isend(side.leaving.data(), width, MPI_UNSIGNED, side.neighbour, 0, MPI_COMM_WORLD,
                      &requests.emplace_back());
        MPI_Waitall(int(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
        for (Side& side : sides_)
            if (side.neighbour != MPI_PROC_NULL)
                CL(clEnqueueWriteBuffer(queues[0], grid_, CL_FALSE, side.ghost * row_size, row_size,
                                        side.arriving.data(), 0, nullptr, nullptr));
        finish();
    }

    cl_uint sum() override {
        cl_uint all = Solver::sum();
        MPI_Allreduce(MPI_IN_PLACE, &all, 1, MPI_UNSIGNED, MPI_SUM, MPI_COMM_WORLD);
        return all;
    }

    void keep_sum() override { set_level(sum()); }

    std::array<Side, 2> sides_;
};

void solve(const app::Arguments& arguments) {
    int rank = 0;
    int ranks = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const size_t pieces = arguments.count(0, "PIECES", size_t(ranks));
    app::expect(pieces % size_t(ranks) == 0, "PIECES must be a multiple of the number of ranks");
    Port(rank, ranks, pieces / size_t(ranks) * Port::rows_of_a_piece, cl_uint(arguments.count(1, "WORK", 4)))
        .run(rank == 0);
}

}  // namespace

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    if (app::run(argc, argv, Port::usage, solve) != 0) MPI_Abort(MPI_COMM_WORLD, 1);
    return MPI_Finalize();
}
