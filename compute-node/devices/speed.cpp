#include <algorithm>

#include "compute-node/devices/acquire.hpp"
#include "runtime/base/clock.hpp"
#include "runtime/base/error.hpp"

namespace flotilla {
namespace {

constexpr const char* speed_source = R"(
kernel void spin(global float* out, uint rounds) {
    float4 a = (float4)(0.1f, 0.2f, 0.3f, 0.4f) + get_local_id(0), b = a + 1;
    for (uint round = 0; round < rounds; ++round) {
        a = a * 0.5f + 1.0f;
        b = b * 0.25f + 2.0f;
    }
    if (dot(a, b) < 0) *out = a.x;
})";
constexpr double operations_per_round = 16;

}  // namespace

double measure_bus(const NativeDevice& device) {
    if (device.facts.is_cpu()) return 0;
    constexpr size_t size = 2_MiB;
    cl_context context = device.context.get();
    const Native<cl_command_queue> owned(clCreateCommandQueue(context, device.id, 0, nullptr));
    const Native<cl_mem> pinned(clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, size, nullptr, nullptr));
    const Native<cl_mem> buffer(clCreateBuffer(context, CL_MEM_READ_WRITE, size, nullptr, nullptr));
    cl_command_queue queue = owned.get();
    if (!owned || !pinned || !buffer) return 0;
    void* host = clEnqueueMapBuffer(queue, pinned.get(), CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, 0, size, 0, nullptr,
                                    nullptr, nullptr);
    if (host == nullptr) return 0;
    double best = 0;
    for (int i = 0; i < 3; ++i) {
        const Nanos start = now();
        if (clEnqueueWriteBuffer(queue, buffer.get(), CL_FALSE, 0, size, host, 0, nullptr, nullptr) == CL_SUCCESS &&
            clEnqueueReadBuffer(queue, buffer.get(), CL_TRUE, 0, size, host, 0, nullptr, nullptr) == CL_SUCCESS)
            best = std::max(best, 2 * size / static_cast<double>(now() - start));
    }
    clEnqueueUnmapMemObject(queue, pinned.get(), host, 0, nullptr, nullptr);
    clFinish(queue);
    return best;
}

double measure_speed(const NativeDevice& device) {
    Status status = CL_SUCCESS;
    cl_context context = device.context.get();
    const char* source = speed_source;
    const Native<cl_program> program(clCreateProgramWithSource(context, 1, &source, nullptr, &status));
    check_driver(status, "clCreateProgramWithSource");
    check_driver(clBuildProgram(program.get(), 1, &device.id, "", nullptr, nullptr), "clBuildProgram");
    const Native<cl_kernel> kernel(clCreateKernel(program.get(), "spin", &status));
    check_driver(status, "clCreateKernel");
    const Native<cl_command_queue> queue(clCreateCommandQueue(context, device.id, 0, &status));
    check_driver(status, "clCreateCommandQueue");
    check_driver(clSetKernelArg(kernel.get(), 0, sizeof(cl_mem), nullptr), "clSetKernelArg");

    const size_t group = std::min<size_t>(64, device.facts.native<size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE));
    const size_t items = group * 32 * device.facts.compute_units();
    const auto time_of = [&](cl_uint rounds) {
        check_driver(clSetKernelArg(kernel.get(), 1, sizeof rounds, &rounds), "clSetKernelArg");
        const Nanos start = now();
        check_driver(clEnqueueNDRangeKernel(queue.get(), kernel.get(), 1, nullptr, &items, &group, 0, nullptr, nullptr),
                     "clEnqueueNDRangeKernel");
        check_driver(clFinish(queue.get()), "clFinish");
        return now() - start;
    };

    time_of(1);  // a driver may compile on the first launch
    cl_uint rounds = 256;
    while (rounds < (1U << 24) && std::min(time_of(rounds), time_of(rounds)) < 5_ms) rounds *= 2;
    const Nanos best = std::min({time_of(rounds), time_of(rounds), time_of(rounds)});
    return operations_per_round * rounds * static_cast<double>(items) / static_cast<double>(best);
}

}  // namespace flotilla
