#include "host/planner/uses.hpp"

namespace flotilla {

void Uses::collect_waits(const Region& region, uint64_t shift, const Intent& intent, Waits& waits) const {
    if (!map_) return;
    const WaitKind of_producers = (intent.access != Access::overwrite ? WaitKind::input : WaitKind::none) |
                                  (intent.access != Access::read ? WaitKind::kept : WaitKind::none);
    const auto collect = [&](const Block&, const List& uses) {
        for (const Use& use : uses) {
            const bool conflicts = use.writes || intent.access != Access::read;
            // A use takes the place of those before it in its lane.
            const bool replaces = intent.ordering == Ordering::by_queue_and_bytes && intent.lane != LaneId::none &&
                                  use.lane == intent.lane;
            const bool orders = replaces || (conflicts && (use.by_bytes || intent.ordering != Ordering::by_queue));
            const WaitKind kind =
                (orders ? WaitKind::after : WaitKind::none) | (use.produced ? of_producers : WaitKind::none);
            if (kind != WaitKind::none) waits.push_back({use.step, kind});
        }
    };
    for (Block block : region.blocks()) {
        block.offset += shift;
        map_->visit(block, collect);
    }
}

void Uses::record(const Region& region, uint64_t shift, const Intent& intent, StepId step, NodeId node,
                  StepGraph& graph) {
    const bool writes = intent.access != Access::read;
    const bool by_bytes = intent.ordering == Ordering::by_bytes;
    const LaneId lane = by_bytes ? LaneId::none : intent.lane;
    const auto prune = [&](List& uses) { erase_where(uses, [&](const Use& use) { return !graph.running(use.step); }); };
    const auto add = [&](List& uses) {
        // Whoever waits for the new step thereby waits for those that it comes after.
        if (writes && by_bytes) uses.clear();
        else if (lane != LaneId::none)
            erase_where(uses, [&](const Use& use) { return use.lane == lane && (writes || !use.writes); });
        prune(uses);
        if (intent.access == Access::overwrite)
            for (Use& use : uses) use.produced = false;
        if (uses.size() >= 16) fold(uses, node, graph);
        uses.push_back({step, lane, writes, by_bytes, writes});
    };
    if (!map_) map_ = std::make_unique<ByteMap<List>>();
    for (Block block : region.blocks()) {
        block.offset += shift;
        map_->update(block, add, prune);
    }
    if (map_->bands() < sweep_at_) return;
    map_->update(Block::of(all_bytes), prune);
    sweep_at_ = 2 * map_->bands() + 64;
}

// Replaces uses of one kind by a step that waits for them all, so that a command's cost does not grow with the number
// of unfinished ones.
void Uses::fold(List& uses, NodeId node, StepGraph& graph) {
    List folded;
    while (!uses.empty()) {
        Use kind = uses.back();
        Waits waits;
        erase_where(uses, [&](const Use& use) {
            if (use.writes != kind.writes || use.by_bytes != kind.by_bytes || use.produced != kind.produced)
                return false;
            waits.push_back({use.step, use.produced ? WaitKind::after | WaitKind::input : WaitKind::after});
            return true;
        });
        if (waits.size() > 1) {
            kind.step = graph.emit(node, op::Join{}, {std::move(waits)});
            kind.lane = LaneId::none;
        }
        folded.push_back(kind);
    }
    uses = std::move(folded);
}

}  // namespace flotilla
