// Checks a launch of a kernel and turns it into a task. Ordinary and split launches share these steps.
#pragma once
#include "host/objects/kernel.hpp"
#include "host/objects/queue.hpp"

namespace flotilla::api {

// A launch's index space. Dimensions that it does not have count one work-item.
struct NdRange {
    uint32_t dimensions = 1;
    Size3 offset{};
    Size3 global{1, 1, 1};
    Size3 local{};  // zeros leave it to the driver

    bool empty() const { return global[0] == 0 || global[1] == 0 || global[2] == 0; }
};

// Reads the arguments of clEnqueueNDRangeKernel. A work-group size that the kernel requires stands in for a null one.
NdRange read_range(const KernelCode& code, cl_uint dimensions, const size_t* offset, const size_t* global,
                   const size_t* local);

// Throws unless the code's device can run work-groups of this range with the kernel's arguments.
void check_range(const Kernel& kernel, const KernelCode& code, const NdRange& range);

// The kernel's arguments as they are now, checked for the queue's device. Adds their roots to `roots`. Their accesses
// are what the program has promised, or has declared and is trusted in. Only with `trusts_flags` can CL_MEM_READ_ONLY
// count as a declaration.
std::vector<Binding> bind_arguments(const Kernel& kernel, const Queue& queue, std::vector<std::shared_ptr<Root>>& roots,
                                    bool trusts_flags);
// Only its checks, for another queue of the same launch.
void check_arguments(const Kernel& kernel, const Queue& queue);

// Whether the argument is `const`, `constant` or CL_MEM_READ_ONLY, trusted or not.
bool is_declared_read_only(const Kernel& kernel, uint32_t index);

// Corrects the declared accesses by what the analysis has seen: it, and not `const`, says which buffers are written.
// While the analysis is null, since it has not ended, any may be.
void correct_declarations(const KernelAnalysis* analysis, const KernelCall& call, const Submission& submission,
                          std::vector<Binding>& bindings);

// Whether the kernel may do something that the order of its bytes does not order, such as printing.
inline bool has_side_effects(const KernelAnalysis* analysis) {
    return analysis == nullptr || analysis->summary == nullptr || analysis->summary->obstacle.has_value();
}

KernelCall kernel_call(const Kernel& kernel, const KernelCode& code, const NdRange& range);

// All of clEnqueueNDRangeKernel but reading its arguments.
void enqueue_launch(cl_command_type type, Queue& queue, const Kernel& kernel, const NdRange& range,
                    const Events& events);

}  // namespace flotilla::api
