#include "host/objects/piece.hpp"

#include <algorithm>

#include "host/objects/stretch_table.hpp"

namespace flotilla::api {
namespace {

uint64_t groups_along(const KernelCall& call, size_t axis) { return (call.global[axis] - 1) / call.local[axis] + 1; }

// With the Position as its one hidden argument so far.
KernelCall positioned_call(const KernelCode& code, KernelCall whole, const analysis::Groups& groups,
                           Addressing addressing) {
    const VariantCode* variant = variant_if_ready(code, addressing);
    const std::string& name = code.facts().name;
    if (variant == nullptr) fail(CL_INVALID_PROGRAM_EXECUTABLE, "the variant of {} is not ready", name);
    require(variant->failure.empty(), CL_INVALID_PROGRAM_EXECUTABLE, "{} cannot run in pieces: {}", name,
            variant->failure);

    analysis::Position position{.global_size = {1, 1, 1}, .groups = {1, 1, 1}};
    for (uint32_t axis = 0; axis < whole.dimensions; ++axis) {
        position.first_group[axis] = groups.begin[axis];
        position.global_offset[axis] = whole.offset[axis];
        position.global_size[axis] = whole.global[axis];
        position.groups[axis] = groups_along(whole, axis);
    }
    if (const analysis::Cycle& cycle = groups.cycle; cycle.period != 0)
        position.set_cycle(cycle.axis, cycle.width, cycle.period);
    KernelCall piece = piece_call(code, std::move(whole), groups);
    piece.program = variant->program;
    piece.kernel = variant->index;
    std::copy_n(std::exchange(piece.offset, {}).begin(), piece.dimensions, position.first_id.begin());
    piece.arguments.emplace_back(arg::Value::copy_of(position));
    return piece;
}

}  // namespace

const KernelAnalysis& await_analysis(const KernelCode& code) {
    code.build->pieces().analysis().wait();
    return *analysis_if_ready(code);
}

bool needs_variant(const KernelAnalysis& analysis, const KernelCall& whole, uint8_t cut_axes) {
    // NVIDIA's driver silently cuts a global offset to 32 bits.
    for (uint32_t axis = 0; axis < whole.dimensions; ++axis)
        if (whole.offset[axis] + whole.global[axis] > uint64_t{1} << 32) return true;
    return (analysis.asked_axes & cut_axes & ((1U << whole.dimensions) - 1)) != 0;
}

KernelCall piece_call(const KernelCode& code, KernelCall whole, const analysis::Groups& groups) {
    whole.program = code.build->id();
    whole.kernel = code.index;
    whole.local[groups.cycle.axis] /= groups.cycle.split;
    for (uint32_t axis = 0; axis < whole.dimensions; ++axis) {
        const uint64_t first = groups.begin[axis] * whole.local[axis];
        const bool to_end = groups.end[axis] >= groups_along(whole, axis);
        whole.global[axis] = (to_end ? whole.global[axis] : groups.end[axis] * whole.local[axis]) - first;
        whole.offset[axis] += first;
    }
    if (const analysis::Cycle& cycle = groups.cycle; cycle.period != 0)
        whole.global[cycle.axis] = cycle.count(groups_along(whole, cycle.axis)) * whole.local[cycle.axis];
    return whole;
}

KernelCall variant_piece_call(const KernelCode& code, KernelCall whole, const analysis::Groups& groups,
                              std::span<const int64_t> shifts, Addressing addressing) {
    KernelCall piece = positioned_call(code, std::move(whole), groups, addressing);
    const KernelAnalysis& analysis = *code.build->pieces(addressing).analysis_if_ready(code.index);
    require(analysis.takes_shifts() || std::ranges::count(shifts, 0) == std::ssize(shifts), CL_INVALID_KERNEL_ARGS,
            "{} has no room for more arguments", code.facts().name);
    if (!analysis.takes_shifts()) return piece;
    for (const uint32_t pointer : analysis.variant->pointers) {
        const bool stays = pointer >= shifts.size() || std::holds_alternative<arg::Null>(piece.arguments[pointer]);
        const int64_t shift = stays ? 0 : shifts[pointer];
        piece.arguments.emplace_back(arg::Value::copy_of(shift));
    }
    return piece;
}

KernelCall packed_piece_call(const KernelCode& code, KernelCall whole, const analysis::Groups& groups,
                             std::span<const partition::Packing> packings, Addressing addressing) {
    KernelCall piece = positioned_call(code, std::move(whole), groups, addressing);
    const std::vector<uint32_t>& pointers =
        code.build->pieces(addressing).analysis_if_ready(code.index)->variant->pointers;
    StretchTable table(pointers.size());
    for (const uint32_t pointer : pointers)
        table.add(pointer < packings.size() ? packings[pointer] : partition::Packing());
    piece.arguments.emplace_back(arg::Table{table.bytes()});
    piece.arguments.emplace_back(arg::Value::copy_of(uint64_t{0}));
    return piece;
}

KernelCall with_marking(const KernelCode& code, KernelCall whole, Addressing addressing,
                        std::span<const analysis::MarkedWindow> windows) {
    whole.arguments.push_back(windows.empty() ? Argument(arg::Null{}) : arg::Memory{});
    const analysis::KernelSummary& summary = *code.build->pieces(addressing).analysis_if_ready(code.index)->summary;
    for (const uint32_t argument : analysis::marked_arguments(summary))
        whole.arguments.emplace_back(
            arg::Value::copy_of(windows.empty() ? analysis::MarkedWindow() : windows[argument]));
    return whole;
}

}  // namespace flotilla::api
