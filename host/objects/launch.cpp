#include "host/objects/launch.hpp"

#include "analysis/summary/describe.hpp"
#include "host/objects/bindings.hpp"
#include "host/objects/hoisted_variables.hpp"
#include "host/objects/kernel_facts.hpp"
#include "host/objects/launch_code.hpp"
#include "host/objects/piece.hpp"
#include "host/objects/pointers.hpp"
#include "host/partitioner/fitting.hpp"
#include "host/partitioner/work_groups.hpp"
#include "runtime/base/log.hpp"

namespace flotilla::api {
namespace {

using Target = partition::Launch::Target;

// A launch of one work-group with less than this gains nothing from the analysis.
constexpr uint64_t least_analysed_bytes = 1_MiB;
// No device runs more groups at once on each unit, so a launch with more was not sized to be resident.
constexpr uint64_t most_resident_groups = 32;

// Throws unless the code's device can run work-groups of this range with the kernel's arguments.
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

// The most that there can be, if their size is open.
uint64_t most_groups(const KernelCall& call) {
    double groups = 1;
    for (size_t axis = 0; axis < 3; ++axis) {
        const uint64_t along = (call.global[axis] - 1) / std::max<uint64_t>(call.local[axis], 1) + 1;
        groups *= static_cast<double>(along);
    }
    return static_cast<uint64_t>(std::min(groups, 1e18));
}

// What moves and what is split must not depend on how long the analysis took, and a result never may.
bool needs_analysis(const partition::Launch& launch, const Device& device) {
    const std::vector<Binding>& bindings = launch.whole.bindings;
    if (launch.target == Target::queues || std::ranges::any_of(bindings, &Binding::promised)) return true;
    if (launch.target == Target::device) return !launch.alone && !bindings.empty();
    if (session().one_device().surviving.enabled) return true;  // for whether the program has variables
    const KernelCall& call = launch.whole.call;
    if (call.local[0] == 0 && partition::has_few_items(call)) return true;

    uint64_t bytes = 0;
    for (const Binding& binding : bindings) bytes += binding.view.size();
    const bool weighed = partition::are_several(members_of(device)) || !session().one_device().forecast.members.empty();
    if (weighed && (most_groups(call) > 1 || bytes >= least_analysed_bytes)) return true;
    const Device& member = *device.members().front();
    const DeviceFacts& facts = member.facts();
    return !partition::fits_whole(bindings, {.capacity = facts.capacity, .max_allocation = facts.max_allocation}) ||
           (bytes > facts.capacity / 16 && session().crowded(member.id()));
}

// Devices of different kinds may see different programs in one source, and what any of them does counts.
void apply_analyses(const LaunchCode& code, bool analysed, Submission& submission) {
    partition::Launch& launch = *submission.launch;
    const size_t count = launch.target == Target::queues ? code.codes().size() : 1;
    const std::vector<Binding> declared = count > 1 ? launch.whole.bindings : std::vector<Binding>();
    const analysis::KernelSummary* seen = nullptr;
    for (size_t member = 0; member < count; ++member) {
        const KernelCode& own = code.codes()[member];
        const KernelAnalysis* analysis = analysed ? analysis_if_ready(own) : nullptr;
        // An explicit split's pieces run side by side on the program's word.
        if (has_side_effects(analysis) &&
            (launch.target != Target::queues || own.build->origin()->may_mention("printf")))
            submission.side_effects = true;
        if (has_side_effects(analysis) && own.build->origin()->may_mention("printf")) submission.prints = true;
        if (member == 0) {
            correct_declarations(analysis, launch.whole.call, submission, launch.whole.bindings);
        } else if (analysis->summary != seen) {
            std::vector<Binding> more = declared;
            correct_declarations(analysis, launch.whole.call, submission, more);
            for (size_t i = 0; i < more.size(); ++i) launch.whole.bindings[i].accesses.widen(more[i].accesses);
        }
        seen = analysis != nullptr ? analysis->summary : nullptr;
    }
}

// Work-groups that wait for each other must all run at once, and a program counts them by the units that are reported.
void warn_if_it_may_spin(const LaunchCode& code, const KernelCall& call, const Device& device) {
    struct Warned {
        std::atomic<bool> once = false;
    };
    const uint64_t reported = device.facts().compute_units();
    const uint64_t units = code.kernel()->members.front().units;
    const uint64_t groups = most_groups(call);
    if (reported <= units || groups <= units || groups > most_resident_groups * reported ||
        code.codes().front().build->attachments().attachment<Warned>().once.exchange(true))
        return;
    log(LogLevel::notice,
        "{} runs whole, with {} work-groups on a member that has {} of the device's {} compute units. If its groups "
        "wait for each other ({}), it may never end: then leave out --report-units sum.",
        code.kernel()->name, groups, units, reported, analysis::describe(code.kernel()->obstacle->place));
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

Submission launch_command(std::span<Queue* const> queues, bool split, const Kernel& kernel, const NdRange& range) {
    if (session().one_device().surviving.enabled && !split)
        if (const StandIn stand_in = with_hoisted_variables(kernel); stand_in.kernel != nullptr)
            return launch_command(queues, split, *stand_in.kernel, range);
    const Queue& queue = *queues.front();
    const Device& device = queue.device();
    Submission submission;
    const auto launch = std::make_shared<partition::Launch>();
    launch->target = split ? Target::queues : device.is_composite() ? Target::one_device : Target::device;
    // With one device, trusting CL_MEM_READ_ONLY would gain nothing.
    launch->alone = !split && queue.context().devices().size() == 1;
    task::Launch& whole = launch->whole;

    LaunchCode::Devices devices;
    for (const Queue* each : queues) {
        const KernelCode& code = kernel.code_on(each->device());
        if (devices.empty()) whole.bindings = bind_arguments(kernel, queue, submission.roots, !launch->alone);
        else check_arguments(kernel, *each);
        check_range(kernel, code, range);
        devices.push_back(split ? &code.build->device() : &device);
        if (range.empty()) continue;
        whole.indirect = indirect_access(kernel, each->device(), submission);
        require(!split || !whole.indirect, CL_INVALID_OPERATION,
                "{} may follow stored pointers into other allocations, so it cannot be split", kernel.name());
    }
    if (range.empty()) return {.tasks = {{device.id(), task::Marker{}}}};

    whole.call = {{}, 0, range.dimensions, range.offset, range.global, range.local, kernel.values()};
    const bool analysed = analysis_if_ready(kernel.code_on(device)) != nullptr || needs_analysis(*launch, device);
    const std::shared_ptr<const LaunchCode> code = LaunchCode::of(kernel, devices, analysed);
    launch->code = split ? code->for_pieces_of(whole.call) : code;
    submission.launch = launch;
    submission.name = code->codes().front().facts().name;
    apply_analyses(*code, analysed, submission);
    if (launch->target == Target::one_device && code->kernel()->may_wait)
        warn_if_it_may_spin(*code, whole.call, device);
    return submission;
}

}  // namespace flotilla::api
