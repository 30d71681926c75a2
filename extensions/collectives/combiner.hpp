// The kernel behind every reduction, for one element type and one operation.
#pragma once
#include "extensions/lowering/reductions.hpp"
#include "host/objects/platform.hpp"

namespace flotilla::api {

class Combiner {
public:
    // Throws CL_INVALID_VALUE unless they are a CL_ELEMENT_... and a CL_REDUCE_... value.
    Combiner(cl_uint type, cl_uint operation);

    uint64_t element_size() const;
    // Throws CL_INVALID_OPERATION if the device has no such type.
    void require_support(const Device& device) const;

    // It names no program yet.
    KernelCall call(DeviceId device, const collectives::Combination& combination) const;
    // Gives the submission's launches their program. Where that has yet to be built, the command is held back for it.
    void supply_kernel(Submission& submission) const;

private:
    size_t type_ = 0;
    cl_uint operation_ = 0;
};

}  // namespace flotilla::api
