// The one way in which a launch is enqueued: on a device, on the one device, or split over the program's queues.
#pragma once
#include "host/objects/kernel.hpp"
#include "host/objects/queue.hpp"

namespace flotilla::api {

// A launch's index space. Dimensions that it does not have count one work-item.
struct NdRange {
    uint32_t dimensions = 1;
    Size3 offset{};
    Size3 global{1, 1, 1};
    Size3 local{};  // zeros leave it open

    bool empty() const { return global[0] == 0 || global[1] == 0 || global[2] == 0; }
};

// Reads the arguments of clEnqueueNDRangeKernel. A work-group size that the kernel requires stands in for a null one.
NdRange read_range(const KernelCode& code, cl_uint dimensions, const size_t* offset, const size_t* global,
                   const size_t* local);

// Whether the kernel may do something that the order of its bytes does not order, such as printing.
inline bool has_side_effects(const KernelAnalysis* analysis) {
    return analysis == nullptr || analysis->summary == nullptr || analysis->summary->obstacle ||
           analysis->summary->prints;
}

// Checks the launch for each queue, and makes its command. That has only a marker if the range is empty. Unless it is
// `split` over the queues, there is one of them.
Submission launch_command(std::span<Queue* const> queues, bool split, const Kernel& kernel, const NdRange& range);

// All of clEnqueueNDRangeKernel but reading its arguments.
inline void enqueue_launch(cl_command_type type, Queue& queue, const Kernel& kernel, const NdRange& range,
                           const Events& events) {
    queue.enqueue(type, launch_command(std::array{&queue}, false, kernel, range), events);
}

}  // namespace flotilla::api
