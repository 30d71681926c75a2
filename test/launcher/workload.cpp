// The OpenCL program that the tests of the `flotilla` command run.
#include <iostream>

#include "app.hpp"

namespace {

constexpr size_t items = 64 * app::KiB;

const char* const source = R"(
kernel void increment(global uint* x) { ++x[get_global_id(0)]; }
kernel void endless(volatile global uint* x) { while (x[0] == 0) {} })";

void announce(const char* state) { std::cout << state << std::endl; }

// Passes one buffer round the devices.
void bounce(const app::Cluster& cluster, size_t rounds) {
    const app::Kernel increment = app::kernel_of(cluster.program(source), "increment");
    const app::Memory buffer = cluster.buffer_of(std::vector<cl_uint>(items));
    app::set_args(increment, buffer);
    app::Event last;
    for (size_t round = 0; round < rounds; ++round) {
        const app::Event before = last;
        app::launch(cluster.queues[round % cluster.size()], increment, items, {before}, last.out());
    }
    app::wait({last});
    app::expect(app::read<cl_uint>(cluster.queues[0], buffer, items) == std::vector<cl_uint>(items, cl_uint(rounds)),
                "the result is wrong");
}

// Keeps memory on every device until standard input ends, and then uses it.
void hold(const app::Cluster& cluster, size_t mebibytes) {
    const cl_uint pattern = 7;
    std::vector<app::Memory> buffers;
    for (const app::Queue& queue : cluster.queues) {
        buffers.push_back(cluster.buffer(mebibytes * app::MiB));
        CL(clEnqueueFillBuffer(queue, buffers.back(), &pattern, sizeof pattern, 0, mebibytes * app::MiB, 0, nullptr,
                               nullptr));
    }
    cluster.finish();
    announce("holding");
    for (std::string line; std::getline(std::cin, line);) continue;
    for (size_t i = 0; i < cluster.size(); ++i)
        app::expect(app::read<cl_uint>(cluster.queues[i], buffers[i], 1)[0] == pattern, "the result is wrong");
}

// Waits for a kernel that never ends.
void stall(const app::Cluster& cluster) {
    const app::Kernel endless = app::kernel_of(cluster.program(source), "endless");
    const app::Memory buffer = cluster.buffer_of(std::vector<cl_uint>(1));
    app::set_args(endless, buffer);
    app::launch(cluster.queues[0], endless, 1);
    cluster.flush();
    announce("stalled");
    app::read<cl_uint>(cluster.queues[0], buffer, 1);
}

void workload(const app::Arguments& arguments) {
    const app::Cluster cluster;
    const std::string mode = arguments.text(0, "list");
    if (mode == "bounce") bounce(cluster, arguments.count(1, "ROUNDS", 1));
    else if (mode == "hold") hold(cluster, arguments.count(1, "MEBIBYTES", 1));
    else if (mode == "stall") stall(cluster);
    else
        std::cout << app::info_text(clGetPlatformInfo, cluster.platform, CL_PLATFORM_NAME) << ' ' << cluster.size()
                  << '\n';
}

}  // namespace

int main(int argc, char** argv) {
    return app::run(argc, argv, "launcher-workload list | bounce ROUNDS | hold MEBIBYTES | stall", workload);
}
