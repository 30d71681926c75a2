// cl_flotilla_split: one launch over many devices.
#include <algorithm>
#include <cmath>

#include "extensions/common/arguments.hpp"
#include "extensions/common/extensions.hpp"
#include "host/api/call.hpp"
#include "host/api/properties.hpp"
#include "host/objects/bindings.hpp"
#include "host/objects/kernel_facts.hpp"
#include "host/objects/launch.hpp"
#include "host/objects/piece.hpp"
#include "host/objects/pointers.hpp"
#include "host/partitioner/annotations.hpp"

namespace flotilla::api {
namespace {

cl_int clSetKernelArgSliceFLOTILLA(cl_kernel handle, cl_uint index, cl_access_flotilla access, size_t first,
                                   size_t stride, size_t halo_before, size_t halo_after) {
    return api_call([&] {
        Kernel& kernel = object(handle);
        kernel.parameter(index);
        require(stride > 0, CL_INVALID_VALUE, "a slice's stride cannot be zero");
        kernel.set_slice(index, {checked_access(access), first, stride, halo_before, halo_after});
    });
}

// Empty unless the properties fix them.
partition::Weights fixed_weights(const cl_properties* properties, size_t count) {
    partition::Weights weights;
    read_properties(properties, CL_INVALID_PROPERTY, [&](cl_properties name, cl_properties value) {
        if (name != CL_SPLIT_WEIGHTS_FLOTILLA) return false;
        const auto* given = reinterpret_cast<const float*>(value);  // NOLINT(performance-no-int-to-ptr)
        require(given != nullptr, CL_INVALID_VALUE, "the pointer to the weights is null");
        weights.assign(given, given + count);
        for (const double weight : weights)
            require(std::isfinite(weight) && weight >= 0, CL_INVALID_VALUE, "{} is not a weight", weight);
        require(*std::max_element(weights.begin(), weights.end()) > 0, CL_INVALID_VALUE, "every weight is zero");
        return true;
    });
    return weights;
}

void check_splittable(const Build& build) {
    require(build.origin()->has_source(), CL_INVALID_OPERATION,
            "a split launch needs the program's source, but it came as IL or as a driver's own binary");
    require(build.variables(true) != Variables::some, CL_INVALID_OPERATION,
            "the program has variables in global memory, and each device would change its own copy");
}

// Where the program says that it only reads, and that is neither proved nor trusted, the launch runs whole.
void require_slice(const Kernel& kernel, const KernelAnalysis& analysis, const Binding& binding) {
    if (binding.accesses.may_write.empty() || !has_side_effects(&analysis) ||
        (may_follow_pointers(analysis) && is_declared_read_only(kernel, binding.argument)))
        return;
    fail(CL_INVALID_KERNEL_ARGS,
         "{} may write argument {}, which has no slice: give it one, or declare it const. It would need none, but {}",
         kernel.name(), binding.argument, why_unsplittable(analysis)->text);
}

// Only the last work-group may reach past the buffer's end, as in a launch that is rounded up.
void check_slice(const Slice& slice, const Binding& binding, const NdRange& range) {
    const uint64_t indices = range.global[range.dimensions - 1];
    const uint64_t overhang = std::clamp<uint64_t>(range.local[range.dimensions - 1], 1, indices);
    require(partition::begins_within(slice, indices - overhang, binding.view.size()), CL_INVALID_VALUE,
            "the slice of argument {} gives {} indices {} bytes each from byte {}, but its buffer has {} bytes",
            binding.argument, indices, slice.stride, slice.first, binding.view.size());
}

void add_slices(partition::Launch& launch, const Group& group, const Kernel& kernel, const NdRange& range) {
    for (const Binding& binding : launch.whole.bindings) {
        const std::optional<Slice>& slice = launch.slices.emplace_back(kernel.parameters()[binding.argument].slice);
        if (slice) check_slice(*slice, binding, range);
        for (size_t i = 0; i < group.size() && !slice && launch.kernel().obstacle; ++i)
            require_slice(kernel, await_analysis(kernel.code_on(group[i].device())), binding);
    }
}

cl_int clEnqueueSplitNDRangeKernelFLOTILLA(cl_uint count, const cl_command_queue* queues,
                                           const cl_properties* properties, cl_kernel handle, cl_uint dimensions,
                                           const size_t* offset, const size_t* global, const size_t* local,
                                           cl_uint wait_count, const cl_event* waits, cl_event* event) {
    return api_call([&] {
        const Group group(count, queues);
        const Kernel& kernel = object_in(group.context(), handle);
        partition::Weights weights = fixed_weights(properties, count);
        const NdRange range = read_range(kernel.code_on(group[0].device()), dimensions, offset, global, local);
        for (const Queue* queue : group.queues()) check_splittable(*kernel.code_on(queue->device()).build);
        Submission submission = launch_command(group.queues(), true, kernel, range);
        if (submission.launch) {
            submission.launch->weights = std::move(weights);
            add_slices(*submission.launch, group, kernel, range);
        }
        group.enqueue(CL_COMMAND_SPLIT_NDRANGE_KERNEL_FLOTILLA, std::move(submission), {wait_count, waits, event});
    });
}

}  // namespace

Extension split_extension() {
    return {"cl_flotilla_split",
            {FLOTILLA_FUNCTION(clSetKernelArgSliceFLOTILLA), FLOTILLA_FUNCTION(clEnqueueSplitNDRangeKernelFLOTILLA)}};
}

}  // namespace flotilla::api
