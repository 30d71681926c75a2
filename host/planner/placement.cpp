// The planner's part for commands that say where bytes are to be. They take effect when they are planned.
#include "host/planner/planner.hpp"

namespace flotilla {

void Planner::plan(task::Place& place, Context& context) {
    if (place.range.empty()) return;
    RootState& root = storage_.root(place.root);
    std::vector<Holder*> targets;
    const std::set<DeviceId> devices(place.devices.begin(), place.devices.end());
    if (place.discard) root.directory.change(Directory::Change::discard, place.range, {});
    for (const DeviceId device : devices) {
        Storage::Need need{&root, place.range, root.shape.blocks > 0 && storage_.crowded(device)};
        storage_.provide(device, {&need, 1});
        if (place.pin || place.unpin) storage_.set_pinned(root, device, place.range, place.pin ? need.holder : nullptr);
        targets.push_back(need.holder);
    }
    if (devices.empty()) targets.push_back(root.mirror.get());

    const Operand bytes = root.at(nullptr, place.range);
    const Status status = mover_.broadcast(bytes, targets, root.shape.image ? root.shape.image->pixel_size : 1);
    for (Holder* holder : targets) {
        Dependencies arrival{{}, status};
        mover_.depend(bytes.at(holder), {Access::read}, arrival);
        join(holder->site.node, std::move(arrival), context);
    }
    if (place.move) root.directory.change(Directory::Change::keep_only, place.range, targets);
    // Whole roots keep their storage on devices until it is needed: a buffer that was moved away often comes back.
    const auto left = [&](DeviceId device) { return place.move && root.shape.spanning && !devices.contains(device); };
    if (place.move || place.discard) storage_.free_empty_holders(root, place.range, left);
}

void Planner::plan(task::Evict& evict, Context& context) {
    RootState& root = storage_.root(evict.root);
    storage_.evict(root, context.device, evict.range, evict.discard);
    Dependencies arrival;
    for (Holder* holder : storage_.spill_holders(root, context.device, evict.range))
        mover_.depend(root.at(holder, intersection(evict.range, holder->extent)), {Access::read}, arrival);
    join(context.order.site.node, std::move(arrival), context);
}

}  // namespace flotilla
