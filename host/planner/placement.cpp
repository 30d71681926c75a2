// The planner's part for commands that say where bytes are to be.
#include "host/planner/planner.hpp"

namespace flotilla {

// Chunks follow each other down a chain, in which every holder sends the range once. Where there are too few to fill a
// chain, they go down a binary tree.
void Planner::spread(RootState& root, Range range, std::vector<const Holder*> targets) {
    std::map<const Holder*, uint64_t> missing;
    for (const Holder* target : targets) {
        const auto is_target = [&](const Holder& holder) { return &holder == target; };
        missing[target] = range.size();
        for (const Range part : root.directory.valid_ranges(range, is_target)) missing[target] -= part.size();
    }
    std::stable_sort(targets.begin(), targets.end(), [&](const Holder* a, const Holder* b) {
        return std::pair(missing[a], a->site.machine) < std::pair(missing[b], b->site.machine);
    });

    const uint64_t pixel = root.shape.image ? root.shape.image->pixel_size : 1;
    const uint64_t largest = options_.placement_chunk;
    const uint64_t chunk =
        targets.size() == 1 ? range.size() : round_up(std::clamp(range.size() / 16, largest / 8, largest), pixel);
    const size_t fan_out = range.size() / chunk >= targets.size() ? 1 : 2;
    for (uint64_t begin = range.begin; begin < range.end; begin += chunk) {
        const Range part = intersection(range, Range::sized(begin, chunk));
        for (size_t i = 0; i < targets.size(); ++i)
            mover_.fetch(root.at(targets[i], {part}), i == 0 ? nullptr : targets[(i - 1) / fan_out]);
    }
}

void Planner::plan(task::Place& place, Job& job) {
    if (place.range.empty()) return;
    RootState& root = storage_.root(place.root);
    std::vector<const Holder*> targets;
    const std::set<DeviceId> devices(place.devices.begin(), place.devices.end());
    for (const DeviceId device : devices) {
        require_alive(device);
        Storage::Need need{&root, place.range};
        storage_.provide(device, {&need, 1});
        targets.push_back(need.holder);
    }
    auto target = targets.begin();
    for (const DeviceId device : devices) {
        const auto* holder = static_cast<const DeviceHolder*>(*target++);
        if (place.pin || place.unpin) storage_.set_pinned(root, device, place.range, place.pin ? holder : nullptr);
    }
    if (devices.empty()) targets.push_back(&root.mirror.value());

    if (place.discard) root.directory.discard(place.range);
    spread(root, place.range, targets);
    for (const Holder* holder : targets) {
        Waits waits;
        mover_.collect_waits(root.at(holder, {place.range}), {Access::read}, waits);
        join(holder->site.node, std::move(waits), job);
    }
    if (!place.move) return;
    const std::set<const Holder*> kept(targets.begin(), targets.end());
    root.directory.invalidate_if(place.range, [&](const Holder& holder) { return !kept.contains(&holder); });
    // Whole roots keep their storage until it is needed: a buffer that was moved away often comes back.
    if (root.shape.spanning)
        storage_.free_empty_holders(root, place.range, [&](DeviceId device) { return !devices.contains(device); });
}

void Planner::plan(task::Evict& evict, Job& job) {
    RootState& root = storage_.root(evict.root);
    storage_.evict(root, job.device, evict.range, evict.discard);
    Waits waits;
    if (const auto spilled = root.spilled.find(job.turn.site.node); spilled != root.spilled.end())
        mover_.collect_waits(root.at(&spilled->second, {evict.range}), {Access::read}, waits);
    join(job.turn.site.node, std::move(waits), job);
}

}  // namespace flotilla
