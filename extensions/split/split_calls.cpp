// cl_flotilla_split: one launch over many devices.
#include <algorithm>
#include <cmath>

#include "extensions/common/extensions.hpp"
#include "extensions/split/history.hpp"
#include "host/api/call.hpp"
#include "host/api/properties.hpp"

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
split::Weights fixed_weights(const cl_properties* properties, size_t count) {
    split::Weights weights;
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

class FixedShares : public Lowering {
public:
    FixedShares(std::shared_ptr<const split::Pieces> pieces, split::Shares shares)
        : pieces_(std::move(pieces)), shares_(std::move(shares)) {}

    std::vector<Task> lower(Workspace&) override { return pieces_->tasks(shares_); }

private:
    std::shared_ptr<const split::Pieces> pieces_;
    split::Shares shares_;
};

void check_splittable(const Build& build) {
    require(build.origin()->has_source(), CL_INVALID_OPERATION,
            "a split launch needs the program's source, but it came as IL or as a driver's own binary");
    require(build.result().global_variable_size == 0 || !build.origin()->is_past_opencl_c_1(), CL_INVALID_OPERATION,
            "the program has variables in global memory, and each device would change its own copy");
}

cl_int clEnqueueSplitNDRangeKernelFLOTILLA(cl_uint count, const cl_command_queue* queues,
                                           const cl_properties* properties, cl_kernel handle, cl_uint dimensions,
                                           const size_t* offset, const size_t* global, const size_t* local,
                                           cl_uint wait_count, const cl_event* waits, cl_event* event) {
    return api_call([&] {
        const Group group(count, queues);
        const Kernel& kernel = object_in(group.context(), handle);
        const Events events{wait_count, waits, event};
        const split::Weights weights = fixed_weights(properties, count);
        NdRange range = read_range(kernel.code_on(group[0].device()), dimensions, offset, global, local);
        const uint32_t axis = dimensions - 1;
        const uint64_t overhang = std::max<uint64_t>(range.local[axis], 1);
        if (range.local[0] == 0 && !range.empty()) range.local = split::choose_group(kernel, group, range);

        Submission submission;
        std::vector<Binding> bindings;
        for (size_t i = 0; i < count; ++i) {
            const KernelCode& code = kernel.code_on(group[i].device());
            check_splittable(*code.build);
            submission.roots.clear();
            bindings = bind_arguments(kernel, group[i], submission.roots, true);
            check_range(kernel, code, range);
        }
        if (range.empty()) {
            submission.tasks.push_back({group[0].device().id(), task::Marker{}});
            group.enqueue(CL_COMMAND_SPLIT_NDRANGE_KERNEL_FLOTILLA, std::move(submission), events);
            return;
        }
        split::check_slices(kernel, bindings, range.global[axis], overhang);

        auto& history = group.context().attachment<split::History>();
        const auto pieces =
            std::make_shared<split::Pieces>(kernel, history.code_for(kernel, group, range), range, std::move(bindings));
        pieces->await_code(submission);
        submission.name = kernel.code_on(group[0].device()).facts().name;
        if (weights.empty() && count > 1)
            return history.series_of(kernel, group)->enqueue(group, std::move(submission), pieces, events);
        const split::Shares shares =
            split::apportion(pieces->workload().layers, count > 1 ? weights : split::Weights{1});
        submission.lowering = std::make_shared<FixedShares>(pieces, shares);
        group.enqueue(CL_COMMAND_SPLIT_NDRANGE_KERNEL_FLOTILLA, std::move(submission), events);
    });
}

}  // namespace

Extension split_extension() {
    return {"cl_flotilla_split",
            {FLOTILLA_FUNCTION(clSetKernelArgSliceFLOTILLA), FLOTILLA_FUNCTION(clEnqueueSplitNDRangeKernelFLOTILLA)}};
}

}  // namespace flotilla::api
