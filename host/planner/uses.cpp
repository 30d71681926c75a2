#include "host/planner/uses.hpp"

namespace flotilla {

void Uses::collect_waits(const Intent& intent, Waits& waits) const {
    for (const Use& use : uses_) {
        const bool inherits = use.produced && intent.access != Access::overwrite;
        const bool conflicts = use.writes || intent.access != Access::read;
        // A use takes the place of those before it in its lane.
        const bool succeeds = intent.wary && intent.lane != LaneId::none && use.lane == intent.lane;
        if (succeeds || (conflicts && (use.ordered || intent.ordered || intent.wary)))
            waits.push_back({use.step, inherits ? WaitKind::needs : WaitKind::after});
        else if (inherits) waits.push_back({use.step, WaitKind::reads});
    }
}

void Uses::record(const Intent& intent, StepId step, NodeId node, StepGraph& graph) {
    const bool writes = intent.access != Access::read;
    const LaneId lane = intent.ordered ? LaneId::none : intent.lane;
    if (intent.access == Access::overwrite) forget_producers();
    // Whoever waits for the new step thereby waits for those that it comes after.
    if (writes && intent.ordered) uses_.clear();
    else if (lane != LaneId::none)
        erase_where(uses_, [&](const Use& use) { return use.lane == lane && (writes || !use.writes); });
    if (uses_.size() >= 16) fold(node, graph);
    uses_.push_back({step, lane, writes, intent.ordered, writes, intent.round});
}

// Replaces uses of one kind by a step that waits for them all, so that a command's cost does not grow with the number
// of unfinished ones.
void Uses::fold(NodeId node, StepGraph& graph) {
    decltype(uses_) folded;
    while (!uses_.empty()) {
        Use kind = uses_.back();
        Waits waits;
        erase_where(uses_, [&](const Use& use) {
            if (use.writes != kind.writes || use.ordered != kind.ordered || use.produced != kind.produced) return false;
            waits.push_back({use.step, use.produced ? WaitKind::needs : WaitKind::after});
            kind.round = std::max(kind.round, use.round);
            return true;
        });
        if (waits.size() > 1) {
            kind.step = graph.emit(node, op::Join{}, std::move(waits));
            kind.lane = LaneId::none;
        }
        folded.push_back(kind);
    }
    uses_ = std::move(folded);
}

void Uses::prune(const StepGraph& graph) {
    erase_where(uses_, [&](const Use& use) {
        return !graph.running(use.step) && !(use.produced && graph.failure(use.step) != CL_SUCCESS);
    });
}

void Uses::forget_finished(const StepGraph& graph) {
    erase_where(uses_, [&](const Use& use) { return !graph.running(use.step); });
}

void Uses::forget_producers() {
    for (Use& use : uses_) use.produced = false;
}

bool Uses::spoiled(const StepGraph& graph) const {
    return std::any_of(uses_.begin(), uses_.end(),
                       [&](const Use& use) { return use.produced && graph.failure(use.step) != CL_SUCCESS; });
}

uint8_t Uses::round() const {
    uint8_t latest = 0;
    for (const Use& use : uses_) latest = std::max(latest, use.round);
    return latest;
}

}  // namespace flotilla
