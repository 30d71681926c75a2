// cl_flotilla_split: one launch over many devices.
#include <algorithm>
#include <cmath>

#include "extensions/common/extensions.hpp"
#include "extensions/split/fitting.hpp"
#include "extensions/split/history.hpp"
#include "extensions/split/slices.hpp"
#include "host/api/call.hpp"
#include "host/api/properties.hpp"
#include "host/objects/pointers.hpp"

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

// A work-group size that suits every device and leaves enough layers to share out. Drivers would each choose their own,
// and anew for each share.
Size3 choose_group(const Kernel& kernel, const Group& group, const NdRange& range) {
    constexpr uint64_t layers_for_each = 32;
    uint64_t items = 256;
    Size3 most = range.global;
    most[range.dimensions - 1] /= layers_for_each * group.size();
    for (size_t i = 0; i < group.size(); ++i) {
        const Device& device = group[i].device();
        items = std::min(items, kernel.code_on(device).facts().group_size);
        for (size_t axis = 0; axis < 3; ++axis) most[axis] = std::min(most[axis], device.launch_limits().group[axis]);
    }
    return split::dividing_group(range, most, items);
}

class FixedPlan : public Lowering {
public:
    FixedPlan(std::shared_ptr<const split::Pieces> pieces, split::Plan plan, std::string why_whole)
        : pieces_(std::move(pieces)), plan_(std::move(plan)), why_whole_(std::move(why_whole)) {}

    std::vector<Task> lower(Workspace& workspace) override {
        const std::string lack =
            plan_.layout != split::Layout::whole || !plan_.division->merges.empty() ? pieces_->lacks(plan_) : "";
        require(lack.empty(), CL_INVALID_PROGRAM_EXECUTABLE, "the launch cannot be split: {}", lack);
        workspace.why_whole = why_whole_;
        return pieces_->tasks(plan_, workspace);
    }

private:
    std::shared_ptr<const split::Pieces> pieces_;
    split::Plan plan_;
    std::string why_whole_;
};

void check_splittable(const Build& build) {
    require(build.origin()->has_source(), CL_INVALID_OPERATION,
            "a split launch needs the program's source, but it came as IL or as a driver's own binary");
    require(build.variables(true) != Variables::some, CL_INVALID_OPERATION,
            "the program has variables in global memory, and each device would change its own copy");
}

std::shared_ptr<split::Pieces> pieces_of(const Group& group, const Kernel& kernel, const NdRange& range,
                                         uint64_t overhang, const std::vector<Binding>& declared,
                                         Submission& submission) {
    task::Launch whole{kernel_call(kernel, kernel.code_on(group[0].device()), range)};
    const analysis::KernelSummary* checked = nullptr;
    for (size_t i = 0; i < group.size(); ++i) {
        const KernelCode& code = kernel.code_on(group[i].device());
        const KernelAnalysis* analysis = analysis_if_ready(code);
        if (analysis == nullptr) analysis = &await_analysis(code);
        if (std::exchange(checked, analysis->summary) == analysis->summary && i > 0) continue;
        whole.bindings = declared;
        correct_declarations(analysis, whole.call, submission, whole.bindings);
        split::require_slices(kernel, *analysis, whole.bindings, range.global[range.dimensions - 1], overhang);
        if (has_side_effects(analysis) && code.build->origin()->may_mention("printf")) submission.side_effects = true;
    }
    split::Pieces::Slices slices;
    for (const Binding& binding : declared) slices.push_back(kernel.parameters()[binding.argument].slice);
    return std::make_shared<split::Pieces>(group.context().attachment<split::History>().code_for(kernel, group, range),
                                           std::move(whole), submission.roots, std::move(slices));
}

void enqueue_split(const Group& group, const Kernel& kernel, const NdRange& range, uint64_t overhang,
                   split::Weights weights, std::vector<Binding> bindings, Submission&& submission,
                   const Events& events) {
    const auto pieces = pieces_of(group, kernel, range, overhang, bindings, submission);
    const uint32_t axis = range.dimensions - 1;
    bool learns = weights.empty() && group.size() > 1;
    bool fits = true;
    for (size_t i = 0; i < group.size(); ++i) {
        const DeviceFacts& device = pieces->device(i).facts();
        if (weights.size() == i) weights.push_back(1);
        fits = fits && (weights[i] == 0 || split::fits_whole(bindings, device));
    }
    // Where memory is short, it decides the shares.
    std::optional<split::Plan> plan;
    if (!fits && learns)
        for (size_t i = 0; i < group.size(); ++i) weights[i] = static_cast<double>(pieces->device(i).facts().capacity);
    if (!fits) plan = split::fit(*pieces, weights, 1 << axis);
    learns = learns && !plan;
    if (!plan) plan = {pieces->divide(split::Cut::of(axis, split::apportion(pieces->layers(axis), weights)))};
    std::string why_whole;
    if (const split::DivisionRef torn = plan->division; torn->may_tear) {
        why_whole = torn->overlap;
        plan = {pieces->divide({axis, {{torn->cut.pieces.front().participant, {0, pieces->layers(axis)}}}})};
        learns = false;
    }
    require(plan->division->mergeable, CL_INVALID_KERNEL_ARGS, "{} cannot be split: {}", kernel.name(),
            plan->division->overlap);
    pieces->check_slices(plan->division->cut);

    submission.waits = pieces->prepare(*plan);
    submission.launch = true;
    submission.name = kernel.code_on(group[0].device()).facts().name;
    if (learns)
        return group.context()
            .attachment<split::History>()
            .series_of(kernel, group)
            ->enqueue(group, std::move(submission), pieces, events);
    submission.lowering = std::make_shared<FixedPlan>(pieces, *plan, std::move(why_whole));
    group.enqueue(CL_COMMAND_SPLIT_NDRANGE_KERNEL_FLOTILLA, std::move(submission), events);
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
        const uint64_t overhang = std::max<uint64_t>(range.local[dimensions - 1], 1);
        if (range.local[0] == 0 && !range.empty()) range.local = choose_group(kernel, group, range);

        Submission submission;
        std::vector<Binding> bindings;
        for (size_t i = 0; i < count; ++i) {
            const KernelCode& code = kernel.code_on(group[i].device());
            check_splittable(*code.build);
            if (i == 0) bindings = bind_arguments(kernel, group[i], submission.roots, true);
            else check_arguments(kernel, group[i]);
            check_range(kernel, code, range);
            require(!indirect_access(kernel, group[i].device(), submission), CL_INVALID_OPERATION,
                    "{} may follow stored pointers into other allocations, so it cannot be split", kernel.name());
        }
        if (!range.empty())
            return enqueue_split(group, kernel, range, overhang, weights, std::move(bindings), std::move(submission),
                                 events);
        submission.tasks.push_back({group[0].device().id(), task::Marker{}});
        group.enqueue(CL_COMMAND_SPLIT_NDRANGE_KERNEL_FLOTILLA, std::move(submission), events);
    });
}

}  // namespace

Extension split_extension() {
    return {"cl_flotilla_split",
            {FLOTILLA_FUNCTION(clSetKernelArgSliceFLOTILLA), FLOTILLA_FUNCTION(clEnqueueSplitNDRangeKernelFLOTILLA)}};
}

}  // namespace flotilla::api
