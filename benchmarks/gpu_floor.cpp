// What the driver and MPI alone make of bytes that go from GPU to GPU, on two MPI ranks of one machine.
//
// `gpu_floor import` does the kernels and copies of the yardstick's `migrate`, each rank from the other's memory.
// `gpu_floor mpi` has a CUDA-aware MPI send the same bytes back and forth.
#include <mpi.h>
#include <unistd.h>

#include "app.hpp"
#include "compute-node/gpu_direct/lease.hpp"
#include "compute-node/gpu_direct/vendor.hpp"
#include "runtime/link/socket.hpp"
#include "timing.hpp"

namespace {

using namespace flotilla;

constexpr int turns = 4;

void measure(const app::Arguments& arguments) {
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const int other = 1 - rank;
    const size_t size = bench::scaled(128 * app::MiB);
    const app::Cluster gpu;
    const auto cuda = open_cuda({gpu.devices[0]});
    const auto memory = cuda->allocate(size);
    const auto report = [&](const char* name, const std::function<void(bool mine)>& take_turn) {
        const double seconds = bench::median_seconds(3, [&] {
            for (int turn = 0; turn < turns; ++turn) take_turn(turn % 2 == rank);
        });
        if (rank == 0) bench::report(name, turns * double(size) / seconds / 1e9, "GB/s");
    };

    if (arguments.text(0, "import") == "mpi") {
        cuda->prepare_for_mpi();
        cuda->enter_thread();
        return report("mpi_from_gpu", [&](bool mine) {
            if (mine) MPI_Recv(memory->address(), int(size), MPI_BYTE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            else MPI_Send(memory->address(), int(size), MPI_BYTE, other, 0, MPI_COMM_WORLD);
        });
    }

    const auto socket_of = [](int who) { return text("@flotilla-floor-{}-{}", getppid(), who); };
    const Listener listener(socket_of(rank));
    MPI_Barrier(MPI_COMM_WORLD);
    const Descriptor granted = grant_lease(socket_of(other), {}, memory->share());
    MPI_Barrier(MPI_COMM_WORLD);
    const Native<cl_mem> theirs = import_memory(gpu.context, take_lease(listener.accept().socket).value().second, size);
    const Native<cl_mem> own = import_memory(gpu.context, memory->share(), size);
    app::write(gpu.queues[0], own.get(), std::vector<cl_uint>{0});
    gpu.finish();
    MPI_Barrier(MPI_COMM_WORLD);

    const app::Kernel add = app::kernel_of(gpu.program("kernel void add(global uint* x) { ++*x; }"), "add");
    app::set_args(add, own.get());
    report("plain_migrate", [&](bool mine) {
        if (mine) {
            CL(clEnqueueCopyBuffer(gpu.queues[0], theirs.get(), own.get(), 0, 0, size, 0, nullptr, nullptr));
            app::launch(gpu.queues[0], add, 1);
            gpu.finish();
        }
        MPI_Barrier(MPI_COMM_WORLD);
    });
    app::expect(app::read<cl_uint>(gpu.queues[0], own.get(), 1)[0] == cl_uint(4 * turns - other), "a turn is missing");
}

}  // namespace

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    if (app::run(argc, argv, "import|mpi", measure) != 0) MPI_Abort(MPI_COMM_WORLD, 1);
    return MPI_Finalize();
}
