// What end-to-end tests share: a context over every device with a few small kernels, and ways to see statuses.
#pragma once
#include <algorithm>
#include <cstdlib>
#include <thread>

#include "app.hpp"
#include "catch.hpp"

// The status that a call gives through its last parameter.
#define STATUS_OF(function, ...)      \
    [&] {                             \
        cl_int out_ = CL_SUCCESS;     \
        function(__VA_ARGS__, &out_); \
        return out_;                  \
    }()

namespace flotilla::testing {

using namespace app;
using Words = std::vector<cl_uint>;

inline const char* const word_kernels = R"(
kernel void set(global uint* x, uint n) { x[get_global_id(0)] = n; }
kernel void add(global uint* x, uint n) { x[get_global_id(0)] += n; }
kernel void add_from(global uint* x, global const uint* y) { x[get_global_id(0)] += y[get_global_id(0)]; }
)";

// The smallest offset at which every device takes a sub-buffer.
inline size_t sub_buffer_alignment(const Cluster& cluster) {
    size_t bytes = 1;
    for (cl_device_id device : cluster.devices)
        bytes = std::max<size_t>(bytes, info<cl_uint>(clGetDeviceInfo, device, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8);
    return bytes;
}

// Launches work-groups of one item: PoCL compiles a kernel again for each new group size.
inline Event run_items(cl_command_queue queue, cl_kernel kernel, size_t items, const app::Waits& after = {}) {
    const size_t one = 1;
    Event done;
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, &one, after.count(), after.list(), done.out()));
    CL(clFlush(queue));
    return done;
}

// A fixture with queues of its own in a context that all cases share, so that the kernels are built once.
struct Rig : Cluster {
    Program code = shared().second;
    cl_device_id device_a = devices.front(), device_b = devices.back();
    Queue a = queue(device_a), b = queue(device_b);

    Rig() : Cluster(shared().first) {
        expect(size() >= 2, "these tests need two devices or more: run them under `flotilla run -n 3`");
        for (size_t d = 0; d < size(); ++d) queues[d] = queue(devices[d]);
    }

    // Runs one of `word_kernels` over the whole of x.
    template <class Operand>
    Event apply(cl_command_queue on, const char* name, cl_mem x, const Operand& operand,
                const app::Waits& after = {}) const {
        const Kernel kernel = kernel_of(code, name);
        set_args(kernel, x, operand);
        return run_items(on, kernel, words_in(x), after);
    }

    static size_t words_in(cl_mem x) { return info<size_t>(clGetMemObjectInfo, x, CL_MEM_SIZE) / sizeof(cl_uint); }
    static Words contents(cl_command_queue on, cl_mem x) { return read<cl_uint>(on, x, words_in(x)); }

private:
    static const std::pair<Cluster, Program>& shared() {
        static const auto* const made = [] {
            const Cluster cluster;
            return new std::pair<Cluster, Program>(cluster, cluster.program(word_kernels));
        }();
        return *made;
    }
};

inline cl_int status_of(cl_event event) {
    return info<cl_int>(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS);
}

// Whether something that another thread brings about happens at all; the limit only keeps a failure from hanging.
template <class Condition>
bool eventually(Condition holds) {
    for (const double end = now() + 30; now() < end; std::this_thread::sleep_for(std::chrono::milliseconds(1)))
        if (holds()) return true;
    return false;
}

inline size_t number_from_environment(const char* name, size_t fallback) {
    const char* set = std::getenv(name);
    return set != nullptr && *set != '\0' ? whole_number(set, name) : fallback;
}

}  // namespace flotilla::testing
