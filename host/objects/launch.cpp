#include "host/objects/launch.hpp"

#include "host/objects/lowerings.hpp"
#include "host/objects/narrowing.hpp"
#include "host/objects/piece.hpp"
#include "host/objects/pointers.hpp"
#include "runtime/base/settings.hpp"

namespace flotilla::api {
namespace {

// Drivers let kernels cast `const` away and write CL_MEM_READ_ONLY buffers, and programs do. The check is there to find
// such kernels.
bool trusts_declarations() {
    static const bool asked = settings::trust_const.enabled();
    return asked || session().checks_access();
}

Binding binding_of(uint32_t index, const Kernel::Parameter& parameter, const Memory& memory, bool trusts_flags) {
    const RootId root = memory.root()->id();
    if (parameter.promise)
        return {index, root, memory.view(), Accesses::of(parameter.promise->range, parameter.promise->access), true};
    const bool declared = parameter.only_read || (trusts_flags && (memory.flags() & CL_MEM_READ_ONLY) != 0);
    const bool is_constant = parameter.only_read && parameter.facts->info->address == CL_KERNEL_ARG_ADDRESS_CONSTANT;
    const bool only_read = is_constant || (declared && (memory.image() || trusts_declarations()));
    return {index, root, memory.view(), Accesses::of(memory.view(), only_read ? Access::read : Access::read_write)};
}

// Null unless it is a memory object.
std::shared_ptr<Memory> checked_argument(const Kernel& kernel, uint32_t index, const Queue& queue) {
    const Kernel::Parameter& parameter = kernel.parameters()[index];
    require(parameter.set, CL_INVALID_KERNEL_ARGS, "argument {} of {} is not set", index, kernel.name());
    if (!std::holds_alternative<arg::Memory>(kernel.values()[index])) return nullptr;
    std::shared_ptr<Memory> memory = parameter.memory.lock();
    require(memory != nullptr, CL_INVALID_KERNEL_ARGS, "argument {} of {} has been released", index, kernel.name());
    if (memory->image()) image_on(queue, memory->handle());
    memory->require_aligned_for(queue.device());
    return memory;
}

}  // namespace

NdRange read_range(const KernelCode& code, cl_uint dimensions, const size_t* offset, const size_t* global,
                   const size_t* local) {
    require(dimensions >= 1 && dimensions <= 3, CL_INVALID_WORK_DIMENSION, "a launch cannot have {} dimensions",
            dimensions);
    NdRange range{dimensions};
    range.local = local != nullptr ? Size3{1, 1, 1} : code.facts().required_group;
    for (cl_uint axis = 0; axis < dimensions; ++axis) {
        range.global[axis] = global != nullptr ? global[axis] : 0;
        if (offset != nullptr) range.offset[axis] = offset[axis];
        if (local != nullptr) range.local[axis] = local[axis];
    }
    const bool no_items = range.local[0] == 0 || range.local[1] == 0 || range.local[2] == 0;
    require(local == nullptr || !no_items || range.empty(), CL_INVALID_WORK_GROUP_SIZE, "the work-group is empty");
    return range;
}

void check_range(const Kernel& kernel, const KernelCode& code, const NdRange& range) {
    const programs::KernelFacts& facts = code.facts();
    const LaunchLimits& limits = code.build->device().launch_limits();
    for (uint32_t axis = 0; axis < range.dimensions; ++axis) {
        require(range.global[axis] <= limits.largest_index, CL_INVALID_GLOBAL_WORK_SIZE,
                "the global size {} is more than the device can count", range.global[axis]);
        require(range.offset[axis] <= limits.largest_index - range.global[axis], CL_INVALID_GLOBAL_OFFSET,
                "the global offset {} takes indices past what the device can count", range.offset[axis]);
    }
    if (range.empty()) return;

    const uint64_t local_memory = facts.local_memory + kernel.local_argument_bytes();
    require(local_memory <= limits.local_memory, CL_OUT_OF_RESOURCES,
            "{} needs {} bytes of local memory, and the device has {}", facts.name, local_memory, limits.local_memory);
    if (range.local[0] == 0) return;

    const Size3& required = facts.required_group;
    require(required[0] == 0 || required == range.local, CL_INVALID_WORK_GROUP_SIZE,
            "{} requires work-groups of {} x {} x {}", facts.name, required[0], required[1], required[2]);
    const auto bounded = [&](size_t axis) { return std::min(range.local[axis], facts.largest_group + 1); };
    require(bounded(0) * bounded(1) * bounded(2) <= facts.largest_group, CL_INVALID_WORK_GROUP_SIZE,
            "a work-group of {} may have {} work-items at most", facts.name, facts.largest_group);
    for (uint32_t axis = 0; axis < 3; ++axis) {
        require(range.local[axis] <= limits.group[axis], CL_INVALID_WORK_ITEM_SIZE,
                "a work-group may span {} work-items at most in dimension {}", limits.group[axis], axis);
        require(range.global[axis] % range.local[axis] == 0 || code.build->allows_partial_groups(),
                CL_INVALID_WORK_GROUP_SIZE, "the global size {} is not a multiple of the local size {}",
                range.global[axis], range.local[axis]);
    }
}

void check_arguments(const Kernel& kernel, const Queue& queue) {
    for (uint32_t index = 0; index < kernel.parameters().size(); ++index) checked_argument(kernel, index, queue);
}

std::vector<Binding> bind_arguments(const Kernel& kernel, const Queue& queue, std::vector<std::shared_ptr<Root>>& roots,
                                    bool trusts_flags) {
    const std::vector<Kernel::Parameter>& parameters = kernel.parameters();
    std::vector<Binding> bindings;
    bindings.reserve(parameters.size());
    roots.reserve(parameters.size());
    for (uint32_t index = 0; index < parameters.size(); ++index) {
        const std::shared_ptr<Memory> memory = checked_argument(kernel, index, queue);
        if (!memory) continue;
        bindings.push_back(binding_of(index, parameters[index], *memory, trusts_flags));
        roots.push_back(memory->root());
    }
    return bindings;
}

bool is_declared_read_only(const Kernel& kernel, uint32_t index) {
    const Kernel::Parameter& parameter = kernel.parameters()[index];
    const std::shared_ptr<Memory> memory = parameter.memory.lock();
    return !parameter.promise && (parameter.only_read || (memory && (memory->flags() & CL_MEM_READ_ONLY) != 0));
}

void correct_declarations(const KernelAnalysis* analysis, const KernelCall& call, const Submission& submission,
                          std::vector<Binding>& bindings) {
    const analysis::KernelSummary* summary = analysis != nullptr ? analysis->summary : nullptr;
    const bool untraced = analysis != nullptr && may_follow_pointers(*analysis);
    for (size_t i = 0; i < bindings.size(); ++i) {
        Binding& binding = bindings[i];
        if (binding.promised || binding.argument >= call.arguments.size() || submission.roots[i]->shape().image ||
            std::get<arg::Memory>(call.arguments[binding.argument]).buffer_image)
            continue;
        // A stored pointer may lead back into a `const` argument's SVM.
        const bool reachable = untraced && submission.roots[i]->shape().address != 0;
        if (!reachable && (session().checks_access() || (untraced && (summary == nullptr || trusts_declarations()))))
            continue;
        const analysis::ArgumentSummary* seen =
            summary != nullptr && !reachable ? &summary->arguments[binding.argument] : nullptr;
        if (seen == nullptr || seen->written) binding.accesses = Accesses::of(binding.view, Access::read_write);
        else binding.accesses = Accesses::of(seen->read ? binding.view : Range(), Access::read);
    }
}

KernelCall kernel_call(const Kernel& kernel, const KernelCode& code, const NdRange& range) {
    return {code.build->id(), code.index, range.dimensions, range.offset, range.global, range.local, kernel.values()};
}

void enqueue_launch(cl_command_type type, Queue& queue, const Kernel& kernel, const NdRange& range,
                    const Events& events) {
    const Device& device = queue.device();
    const KernelCode& code = kernel.code_on(device);
    Submission submission;
    // With one device, trusting CL_MEM_READ_ONLY would gain nothing.
    const bool alone = queue.context().devices().size() == 1;
    std::vector<Binding> bindings = bind_arguments(kernel, queue, submission.roots, !alone);
    check_range(kernel, code, range);
    if (range.empty()) {
        queue.enqueue(type, task::Marker{}, {}, events);
        return;
    }
    submission.launch = true;
    submission.name = code.facts().name;
    submission.until_done = code.build;
    if (device.is_composite())
        return lowerings.one_device->enqueue_launch(type, queue, kernel, range, std::move(bindings),
                                                    std::move(submission), events);

    std::shared_ptr<const IndirectAccess> indirect = indirect_access(kernel, device, submission);
    // Between devices, what moves must not depend on how long the analysis took.
    const KernelAnalysis* analysis = analysis_if_ready(code);
    if (analysis == nullptr && !alone && !bindings.empty()) analysis = &await_analysis(code);
    task::Launch launch{kernel_call(kernel, code, range), std::move(bindings), std::move(indirect)};
    correct_declarations(analysis, launch.call, submission, launch.bindings);
    submission.side_effects = has_side_effects(analysis);
    if (analysis != nullptr) check_promises(code, *analysis, launch);
    if (analysis != nullptr && can_narrow(*analysis, launch))
        submission.lowering =
            std::make_shared<Narrowing>(code, *analysis->summary, device.id(), std::move(launch), alone);
    else submission.tasks.push_back({device.id(), std::move(launch)});
    queue.enqueue(type, std::move(submission), events);
}

}  // namespace flotilla::api
