#include "host/partitioner/pieces.hpp"

#include "host/partitioner/merging.hpp"
#include "host/planner/planner.hpp"

namespace flotilla::partition {
namespace {

Packing packing_of(Range view, const std::vector<Range>& intervals) {
    Packing packing;
    uint64_t at = 0;
    for (const Range interval : intervals) {
        if (const Range part = intersection(interval, view); !part.empty())
            packing.push_back({{part.begin - view.begin, part.end - view.begin}, at + part.begin - interval.begin});
        at += interval.size();
    }
    return packing;
}

// Gives the binding only what the piece touches, and tells the kernel where that lies.
void cut_storage(Binding& binding, size_t index, const PieceMemory& room, const Plan& plan, DeviceId device,
                 const Planner& planner, Code::Memory& memory) {
    const Range given = binding.view;
    binding.hull = true;
    if (plan.layout == Layout::hulls) {
        binding.view = room.hull_of(index);
        memory.shifts[binding.argument] = static_cast<int64_t>(binding.view.begin - given.begin);
        return;
    }
    std::vector<Range> intervals = room.intervals_of(index, plan.layout);
    const bool paged = plan.layout == Layout::paged;
    if (intervals.size() > 1)
        intervals = planner.storage().roomy_stretches(device, binding.root, intervals, plan.room, paged);
    binding.view = {intervals.front().begin, intervals.back().end};
    if (paged) {
        // See op::Allocate::stretches.
        const uint64_t packed_copy = intervals.size() > 1 ? round_up(size_of(intervals), room.device.page) : 0;
        memory.shifts[binding.argument] = static_cast<int64_t>(binding.view.begin - given.begin - packed_copy);
    } else {
        memory.packings[binding.argument] = packing_of(given, intervals);
    }
    if (intervals.size() > 1) binding.stretches = std::move(intervals);
}

task::Split::Piece piece_of(const Launch& launch, const Shape& shape, const Plan& plan, size_t piece,
                            const Planner& planner) {
    const Division& division = *plan.division;
    const auto& [member, groups] = division.cut.pieces[piece];
    const task::Launch& whole = launch.whole;
    task::Split::Piece made{launch.kernel().members[member].device};
    made.launch.bindings.reserve(whole.bindings.size());
    Code::Memory memory;
    memory.shifts.resize(plan.layout == Layout::hulls || plan.layout == Layout::paged ? whole.call.arguments.size()
                                                                                      : 0);
    memory.packings.resize(plan.layout == Layout::packed ? whole.call.arguments.size() : 0);
    for (size_t i = 0; i < whole.bindings.size(); ++i) {
        const Binding& given = whole.bindings[i];
        Binding& binding = made.launch.bindings.emplace_back(
            Binding{given.argument, given.root, given.view, division.pieces[piece].accesses[i]});
        if (plan.layout != Layout::whole && shape.roots()[i].divisible())
            cut_storage(binding, i, shape.memory(division, piece, planner), plan, made.device, planner, memory);
        // Bytes that stay on their device cost nothing to keep.
        else if (binding.accesses.may_write.contiguous() && !binding.accesses.must_write.contiguous())
            binding.accesses.must_write = {};
    }
    memory.windows = windows_of(launch, division, piece, made.launch.bindings);
    made.launch.call = launch.code->piece(member, whole.call, groups, plan.needs(), memory);
    return made;
}

}  // namespace

Task whole_task(const Launch& launch, task::Launch&& whole, const Plan& plan) {
    for (size_t i = 0; plan.division && i < whole.bindings.size(); ++i)
        whole.bindings[i].accesses = plan.division->pieces.front().accesses[i];
    whole.call = launch.code->whole(plan.member, std::move(whole.call));
    return {launch.kernel().members[plan.member].device, std::move(whole)};
}

std::vector<Task> split_tasks(const Launch& launch, const Shape& shape, const Plan& plan, Workspace& workspace) {
    task::Split split;
    split.pieces.reserve(plan.pieces());
    for (size_t piece = 0; piece < plan.pieces(); ++piece)
        split.pieces.push_back(piece_of(launch, shape, plan, piece, workspace.planner()));

    if (!plan.division->merges.empty()) return merged(std::move(split), launch, *plan.division, plan.layout, workspace);
    std::vector<Task> made;
    made.push_back({split.pieces.front().device, std::move(split)});
    return made;
}

}  // namespace flotilla::partition
