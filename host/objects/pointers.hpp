// What SVM and USM mean for devices and launches. The allocations themselves are in extensions/shared_memory.
#pragma once
#include "host/objects/kernel.hpp"

namespace flotilla::api {

enum class PointerSupport : uint8_t {
    none,
    arguments,  // its addresses are its own, so kernels get pointers only as arguments
    matched,    // an allocation lies where it does in the application
};

PointerSupport pointer_support(const Device& device);
inline bool has_pointers(const Device& device) { return pointer_support(device) != PointerSupport::none; }
// Throws CL_INVALID_OPERATION, with the reason, unless it has.
void require_pointers(const Device& device);

// The answer to CL_DEVICE_SVM_CAPABILITIES.
cl_device_svm_capabilities svm_capabilities(const Device& device);

// The residency set of one kind of USM allocation. `device` counts only for CL_MEM_TYPE_DEVICE_INTEL.
ResidencySetId residency_set(const Context& context, cl_unified_shared_memory_type_intel type, const Device* device);

inline bool may_follow_pointers(const KernelAnalysis& analysis) {
    return analysis.summary == nullptr || !analysis.summary->traced;
}

// What a launch may reach besides its arguments, which is also added to the submission; null for most. It may wait for
// the analysis. It throws CL_INVALID_OPERATION if the context has SVM or USM, and the kernel may follow a stored
// pointer on a device that does not match addresses. Call it once the arguments' roots are in the submission.
std::shared_ptr<const IndirectAccess> indirect_access(const Kernel& kernel, const Device& device,
                                                      Submission& submission);

}  // namespace flotilla::api
