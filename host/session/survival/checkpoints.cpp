#include "host/session/survival/checkpoints.hpp"
#include "host/partitioner/dealing.hpp"

namespace flotilla::survival {

namespace {

constexpr size_t most_stale_blocks = 64;

}  // namespace

Checkpoints::Tracked* Checkpoints::find(RootId root) {
    const auto found = roots_.find(root);
    return found == roots_.end() ? nullptr : &found->second;
}

void Checkpoints::note_written(Tracked& tracked, Range bytes) {
    if (bytes.empty()) return;
    widen(tracked.written, bytes);
    for (Shadow& shadow : tracked.shadows) {
        if (shadow.stale.contains(bytes)) continue;
        shadow.stale |= bytes;
        if (shadow.stale.blocks().size() > most_stale_blocks) shadow.stale = shadow.stale.hull();
    }
}

std::vector<Task> Checkpoints::begin(DeviceId device) {
    std::vector<Task> tasks;
    for (auto& [root, tracked] : roots_) {
        Shadow& shadow = tracked.shadows[1 - whole_];
        if (tracked.released || shadow.stale.empty()) continue;
        tasks.push_back({device, task::Keep{root, obtain(shadow, tracked.shape), std::exchange(shadow.stale, {})}});
    }
    if (tasks.empty()) tasks.push_back({device, task::Marker{}});
    return tasks;
}

RootId Checkpoints::obtain(Shadow& shadow, const RootShape& original) {
    if (shadow.root == RootId::none)
        shadow.root = planner_.storage().create_root({.size = original.size, .spanning = original.spanning});
    return shadow.root;
}

void Checkpoints::release(Shadow& shadow) {
    if (shadow.root != RootId::none) planner_.storage().release_root(shadow.root);
    shadow = {};
}

void Checkpoints::commit(Position position) {
    whole_ = 1 - whole_;
    for (auto next = roots_.begin(); next != roots_.end();) {
        Tracked& tracked = next->second;
        if (!tracked.released || *tracked.released >= position) {
            ++next;
            continue;
        }
        for (Shadow& shadow : tracked.shadows) release(shadow);
        next = roots_.erase(next);
    }
}

void Checkpoints::abandon() {
    for (auto& [root, tracked] : roots_) {
        Shadow& shadow = tracked.shadows[1 - whole_];
        release(shadow);
        shadow.stale = tracked.written;
    }
}

void Checkpoints::discard() {
    abandon();
    whole_ = 1 - whole_;
    abandon();
    std::erase_if(roots_, [](const auto& root) { return root.second.released.has_value(); });
}

std::optional<std::vector<Task>> Checkpoints::restore(Position position, std::span<const DeviceId> devices) {
    std::vector<Task> tasks;
    for (auto& [root, tracked] : roots_) {
        const RootId shadow = tracked.shadows[whole_].root;
        if (shadow != RootId::none && planner_.has_lost(shadow)) return std::nullopt;
    }
    for (auto& [root, tracked] : roots_) {
        // A younger root may have the addresses of one that comes back.
        if (tracked.created >= position) {
            if (!tracked.released) planner_.storage().withdraw_root(root, tracked.has_first_content);
            // An earlier try may have stopped between its creation and its release.
            else if (planner_.storage().has_root(root)) planner_.storage().release_root(root);
            continue;
        }
        if (!planner_.storage().has_root(root)) planner_.storage().create_root(tracked.shape, root);
        const Range written = tracked.written;
        if (written.empty()) continue;
        const RootId shadow = obtain(tracked.shadows[whole_], tracked.shape);
        tasks.push_back({devices.front(), task::Keep{shadow, shadow, written}});
        if (tracked.shape.image) {
            tasks.push_back({devices.front(), task::Keep{shadow, root, written, false}});
            continue;
        }
        const bool large = tracked.shape.size >= partition::least_dealt || planner_.storage().crowded(devices.front());
        const size_t count = large && !tracked.shape.indivisible() ? devices.size() : 1;
        for (size_t i = 0; i < count; ++i)
            if (const Range part = intersection(written, tracked.shape.block(i, count)); !part.empty())
                tasks.push_back({devices[i], task::Copy{{shadow, Box::of(part)}, {root, Box::of(part)}}});
    }
    if (tasks.empty()) tasks.push_back({devices.front(), task::Marker{}});
    return tasks;
}

}  // namespace flotilla::survival
