// The OpenCL program that the tests and the benchmark of the `flotilla` command run.
#include <iostream>
#include <numeric>

#include "app.hpp"

namespace {

constexpr size_t items = 64 * app::KiB;

const char* const source = R"(
kernel void increment(global uint* x) { ++x[get_global_id(0)]; }
kernel void churn(global uint* x, uint rounds) {
    uint v = x[get_global_id(0)];
    for (uint r = 0; r < rounds; ++r) v = (v ^ (v >> 7)) * 2654435761u + r;
    x[get_global_id(0)] = v;
}
kernel void trespass(global const uint* x) { *(global uint*)x = 1; }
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

// A job of a known size on the first device: so many kernels, each followed by a read of one result.
void churn(const app::Cluster& cluster, const app::Arguments& arguments) {
    const size_t steps = arguments.count(1, "STEPS", 1), count = arguments.count(3, "ITEMS", 1);
    const auto rounds = cl_uint(arguments.count(2, "ROUNDS", 1));
    const app::Kernel kernel = app::kernel_of(cluster.program(source), "churn");
    const app::Memory buffer = cluster.buffer_of(std::vector<cl_uint>(count, 1));
    const size_t group = std::gcd(count, 64);
    const auto launch = [&](cl_uint length) {
        app::set_args(kernel, buffer, length);
        CL(clEnqueueNDRangeKernel(cluster.queues[0], kernel, 1, nullptr, &count, &group, 0, nullptr, nullptr));
    };
    launch(0);  // a driver may compile on the first launch
    cluster.finish();
    if (arguments.text(4, "") == "together") {
        announce("prepared");
        std::cin.get();
    }
    std::vector<cl_uint> results;
    const double start = app::now();
    for (size_t step = 0; step < steps; ++step) {
        launch(rounds);
        results.push_back(app::read<cl_uint>(cluster.queues[0], buffer, 1, step % count)[0]);
    }
    std::printf("churned from %.6f to %.6f\n", start, app::now());
    cl_uint expected = 1;
    for (const cl_uint result : results) {
        for (cl_uint r = 0; r < rounds; ++r) expected = (expected ^ (expected >> 7)) * 2654435761U + r;
        app::expect(result == expected, "the result is wrong");
    }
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

// Writes through a const argument, and does not care what comes of it.
void trespass(const app::Cluster& cluster) {
    const app::Kernel kernel = app::kernel_of(cluster.program(source), "trespass");
    const app::Memory buffer = cluster.buffer_of(std::vector<cl_uint>(1));
    app::set_args(kernel, buffer);
    app::launch(cluster.queues[0], kernel, 1);
    clFinish(cluster.queues[0]);
}

// A source that is worth passing from rank to rank, and then a kernel of it on each device.
void large(const app::Cluster& cluster) {
    const std::string text = "/*" + std::string(app::MiB, ' ') + "*/" + source;
    const app::Kernel increment = app::kernel_of(cluster.program(text.c_str()), "increment");
    for (const app::Queue& queue : cluster.queues) {
        const app::Memory buffer = cluster.buffer_of(std::vector<cl_uint>(1));
        app::set_args(increment, buffer);
        app::launch(queue, increment, 1);
        app::expect(app::read<cl_uint>(queue, buffer, 1)[0] == 1, "the result is wrong");
    }
    announce("built");
}

void workload(const app::Arguments& arguments) {
    const double start = app::now();
    const app::Cluster cluster;
    const std::string mode = arguments.text(0, "list");
    if (mode == "bounce") bounce(cluster, arguments.count(1, "ROUNDS", 1));
    else if (mode == "hold") hold(cluster, arguments.count(1, "MEBIBYTES", 1));
    else if (mode == "stall") stall(cluster);
    else if (mode == "trespass") trespass(cluster);
    else if (mode == "large") large(cluster);
    else if (mode == "attach") std::printf("attached in %.3f ms\n", (app::now() - start) * 1e3);
    else if (mode == "vendor") std::cout << app::info_text(clGetPlatformInfo, cluster.platform, CL_PLATFORM_VENDOR);
    else if (mode == "churn") churn(cluster, arguments);
    else
        std::cout << app::info_text(clGetPlatformInfo, cluster.platform, CL_PLATFORM_NAME) << ' ' << cluster.size()
                  << '\n';
}

}  // namespace

int main(int argc, char** argv) {
    return app::run(argc, argv,
                    "launcher-workload list | vendor | bounce ROUNDS | hold MEBIBYTES | stall | trespass | attach | "
                    "large | churn STEPS ROUNDS ITEMS [together]",
                    workload);
}
