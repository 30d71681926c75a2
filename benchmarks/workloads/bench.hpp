// What the yardstick's workloads share.
#pragma once
#include <cstdint>

#include "app.hpp"
#include "timing.hpp"

#define EXPECT(condition) ::app::expect((condition), "wrong result: expected " #condition)

namespace bench {

using namespace app;

struct Bench : Cluster {
    static const char* const source;
    Program code = program(source);
    Kernel add = kernel_of(code, "add");
    Memory zero = buffer_of(std::vector<uint32_t>(1));

    Memory zeroed(size_t bytes) const {
        Memory made = buffer(bytes);
        write(queues[0], made, std::vector<char>(bytes));
        CL(clFinish(queues[0]));
        return made;
    }

    // It adds to the first word, but a runtime that reads kernels must take it to use and change any.
    Kernel add_anywhere(const Memory& x, uint32_t amount) const {
        Kernel made = kernel_of(code, "add_at");
        set_args(made, x, amount, zero);
        return made;
    }

    // Until a kernel, which adds one to the first word, has seen the bytes.
    double upload_seconds(const Memory& x, const void* host, size_t bytes, int runs) const {
        const Kernel touch = add_anywhere(x, 1);
        return median_seconds(runs, [&] {
            CL(clEnqueueWriteBuffer(queues[0], x, CL_FALSE, 0, bytes, host, 0, nullptr, nullptr));
            launch(queues[0], touch, 1);
            CL(clFinish(queues[0]));
        });
    }

    // Each run follows a kernel that adds one to the first word.
    double download_seconds(const Memory& x, void* host, size_t bytes, int runs) const {
        const Kernel touch = add_anywhere(x, 1);
        return median_seconds(runs, [&] {
            launch(queues[0], touch, 1);
            CL(clEnqueueReadBuffer(queues[0], x, CL_TRUE, 0, bytes, host, 0, nullptr, nullptr));
        });
    }
};

// What the kernel `churn` makes of a value.
inline uint32_t churned(uint32_t value, uint32_t rounds) {
    for (uint32_t round = 0; round < rounds; ++round) value = (value ^ (value >> 7)) * 2654435761u + round;
    return value;
}

struct Workload {
    using Run = std::function<void(const Bench&, const std::string& name)>;
    enum When { by_default, on_request };

    std::string name;
    size_t devices;  // at least
    Run run;
    When when = by_default;
};
using Workloads = std::vector<Workload>;

// A workload with one figure, which takes its name.
inline Workload::Run single(double (*measure)(const Bench&), const char* unit) {
    return [=](const Bench& bench, const std::string& name) { report(name, measure(bench), unit); };
}

Workloads one_device_workloads();
Workloads many_device_workloads();
Workloads nbody_workloads();
Workloads cost_workloads();
Workloads extension_workloads();

}  // namespace bench
