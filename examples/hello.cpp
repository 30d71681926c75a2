// A first program: every device squares its own part of one array.
#include "app.hpp"

namespace {

const char* const source = R"(
kernel void square(global ulong* part, ulong first) {
    ulong n = first + get_global_id(0);
    part[get_global_id(0)] = n * n;
})";

void hello(const app::Arguments&) {
    const app::Cluster cluster;
    const app::Kernel square = app::kernel_of(cluster.program(source), "square");
    const size_t each = 65536, count = each * cluster.size();
    const app::Memory squares = cluster.buffer(count * sizeof(cl_ulong));

    for (size_t d = 0; d < cluster.size(); ++d) {
        const app::Memory part = app::sub_buffer(squares, d * each * sizeof(cl_ulong), each * sizeof(cl_ulong));
        app::set_args(square, part, cl_ulong{d * each});
        app::launch(cluster.queues[d], square, each);
        std::printf("device %zu: %s\n", d, app::info_text(clGetDeviceInfo, cluster.devices[d], CL_DEVICE_NAME).c_str());
    }
    cluster.finish();

    const auto got = app::read<cl_ulong>(cluster.queues[0], squares, count);
    for (size_t n = 0; n < count; ++n) app::expect(got[n] == n * n, "a square is wrong");
    std::printf("%zu squares from %zu devices are right\n", count, cluster.size());
}

}  // namespace

int main(int argc, char** argv) { return app::run(argc, argv, "", hello); }
