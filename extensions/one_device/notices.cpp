#include "extensions/one_device/notices.hpp"

#include "analysis/summary/describe.hpp"
#include "host/planner/holder.hpp"
#include "runtime/base/log.hpp"

namespace flotilla::one_device {
namespace {

// No device runs more groups at once on each unit, so a launch with more was not sized to be resident.
constexpr uint64_t most_resident_groups = 32;

uint64_t units_of(const api::Device& device) { return device.facts().compute_units(); }

// Of a kernel that can be split: why even its thinnest piece needs too much of the argument.
std::string why_no_piece_fits(const split::Pieces& pieces, const api::Kernel& kernel,
                              const analysis::KernelSummary& summary, size_t binding) {
    if (!pieces.is_shiftable()) return "the kernel cannot be given a part of a buffer";
    if (pieces.groups() == 1) return "the launch has only one work-group";
    const auto shape = api::LaunchShape::of(kernel.first_code(), summary, pieces.whole());
    const analysis::ArgumentFootprint use = shape->footprint({.end = {1, 1, 1}}).arguments[binding];
    if (use.unbounded_write) return text("{}: it may write anywhere in it", analysis::describe(*use.write));
    if (use.unbounded_read != nullptr)
        return text("{}: it may read anywhere in it", analysis::describe(*use.unbounded_read));
    if (!use.atomics.empty())
        return text("{}: each member needs copies of it for its atomics",
                    analysis::describe(*use.atomics.front().place));
    return text("{}: even one layer of its work-groups touches too much",
                analysis::describe(use.write != nullptr ? *use.write : summary.place));
}

}  // namespace

void refuse_too_large(const split::Pieces& pieces, const api::Kernel& kernel, const api::KernelAnalysis& analysis,
                      std::string why_whole) {
    const std::vector<Binding>& bindings = pieces.whole().bindings;
    // The argument that the first work-group needs the most of.
    std::vector<uint64_t> needs;
    for (const Binding& binding : bindings) needs.push_back(binding.view.size());
    if (why_whole.empty()) {
        const split::DivisionRef thin = pieces.divide({pieces.whole().call.dimensions - 1, {{0, {0, 1}}}});
        for (size_t i = 0; i < bindings.size(); ++i) needs[i] = size_of(pieces.memory(*thin, 0).stretches_of(i));
    }
    const auto largest = static_cast<size_t>(std::ranges::max_element(needs) - needs.begin());
    if (why_whole.empty()) why_whole = why_no_piece_fits(pieces, kernel, *analysis.summary, largest);

    uint64_t total = 0;
    for (const Binding& binding : bindings) total += binding.view.size();
    const uint32_t index = bindings[largest].argument;
    const DeviceFacts& member = pieces.device(0).facts();
    const std::string message = text(
        "{} does not fit: its argument {}{} has {} bytes and all its arguments have {}, but a member holds {}, and {} "
        "in one "
        "allocation. It cannot run in smaller pieces: {}",
        kernel.name(), index, analysis.summary != nullptr ? text(" ({})", analysis.summary->arguments[index].name) : "",
        bindings[largest].view.size(), total, member.capacity, member.max_allocation, why_whole);
    log(LogLevel::notice, "{}", message);
    throw Error(CL_MEM_OBJECT_ALLOCATION_FAILURE, message);
}

bool is_erratic(const analysis::KernelSummary& summary) {
    return !std::ranges::all_of(summary.outline.loops, &analysis::Loop::complete);
}

bool may_spin(const analysis::KernelSummary& summary, uint64_t groups, const api::Device& device) {
    using enum analysis::ObstacleKind;
    if (!summary.obstacle || (summary.obstacle->kind != atomic && summary.obstacle->kind != volatile_access &&
                              summary.obstacle->kind != fence))
        return false;
    const uint64_t units = units_of(*device.members().front());
    return units_of(device) > units && groups > units && groups <= most_resident_groups * units_of(device) &&
           is_erratic(summary);
}

void warn_of_spinning(const analysis::KernelSummary& summary, uint64_t groups, const api::Device& device) {
    log(LogLevel::notice,
        "{} runs whole, with {} work-groups on a member that has {} of the device's {} compute units. If its groups "
        "wait for each "
        "other ({}), it may never end: then use --report-units member.",
        summary.name, groups, units_of(*device.members().front()), units_of(device),
        analysis::describe(summary.obstacle->place));
}

}  // namespace flotilla::one_device
