// Counts the values of many bytes. It is a plain program for one device, whose work-groups all add to the same 256
// bins.
#include "app.hpp"

namespace {

using namespace app;

const char* const source = R"(
kernel void make_noise(global uint* words) {
    const uint n = (uint)get_global_id(0) * 2654435761u;
    words[get_global_id(0)] = (n ^ n >> 15) * 40503u;
}

kernel void count(global const uint* words, uint words_for_each_group, global uint* bins) {
    local uint seen[256];
    const uint item = get_local_id(0), items = get_local_size(0);
    for (uint bin = item; bin < 256; bin += items) seen[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    global const uint* own = words + get_group_id(0) * words_for_each_group;
    for (uint i = item; i < words_for_each_group; i += items)
        for (uint shift = 0; shift < 32; shift += 8) atomic_inc(&seen[own[i] >> shift & 255]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint bin = item; bin < 256; bin += items) atomic_add(&bins[bin], seen[bin]);
}
)";

constexpr size_t bin_count = 256, group_size = 64, words_for_each_group = 4096;

std::vector<cl_uint> host_histogram(size_t words) {
    std::vector<cl_uint> bins(bin_count);
    for (size_t i = 0; i < words; ++i) {
        const cl_uint n = cl_uint(i) * 2654435761u, word = (n ^ n >> 15) * 40503u;
        for (int shift = 0; shift < 32; shift += 8) ++bins[word >> shift & 255];
    }
    return bins;
}

void measure(const Arguments& arguments) {
    const size_t bytes = arguments.count(0, "MIB", 64, 16384) * MiB, runs = arguments.count(1, "RUNS", 5);
    const size_t words = bytes / sizeof(cl_uint), items = words / words_for_each_group * group_size;
    const Cluster cluster;
    const Queue& queue = cluster.queues[0];
    const Program program = cluster.program(source);
    const Kernel make_noise = kernel_of(program, "make_noise"), count = kernel_of(program, "count");
    const Memory data = cluster.buffer(bytes), bins = cluster.buffer(bin_count * sizeof(cl_uint));
    set_args(make_noise, data);
    launch(queue, make_noise, words);
    set_args(count, data, cl_uint(words_for_each_group), bins);
    CL(clFinish(queue));

    const std::vector<cl_uint> expected = host_histogram(words);
    const double seconds = median_of(runs, [&] {
        write(queue, bins, std::vector<cl_uint>(bin_count));
        CL(clEnqueueNDRangeKernel(queue, count, 1, nullptr, &items, &group_size, 0, nullptr, nullptr));
        expect(read<cl_uint>(queue, bins, bin_count) == expected, "the histogram differs from the host's");
    });
    std::printf("The histogram of %zu MiB agrees with the host\nhistogram %.2f ms\n", bytes / MiB, seconds * 1e3);
}

}  // namespace

int main(int argc, char** argv) { return run(argc, argv, "[MIB [RUNS]]", measure); }
