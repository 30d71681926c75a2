#include "host/planner/storage.hpp"

namespace flotilla {

bool DeviceHolder::pinned() { return pins.size() > 1; }

Storage::Storage(const std::vector<DeviceShape>& devices, StepGraph& graph, Mover& mover)
    : graph_(graph), mover_(mover) {
    for (const DeviceShape& shape : devices)
        devices_.push_back({DeviceId{static_cast<uint32_t>(devices_.size())}, shape, shape.capacity});
}

RootId Storage::create_root(const RootShape& shape) {
    const RootId id = next_id(last_root_);
    roots_.emplace(id, RootState{id, shape, Directory(graph_)});
    return id;
}

Waits Storage::release_root(RootId id) {
    RootState& state = root(id);
    Waits waits = state.mirror ? state.directory.forget(*state.mirror) : Waits();
    for (auto& [device_id, holders] : state.on_devices) {
        while (!holders.empty()) {
            state.directory.collect_waits(holders.back().extent, holders.back(), {Access::overwrite}, waits);
            free_holder(devices_[number(device_id)], holders.back());
        }
    }
    for (const auto& [node, holder] : state.spilled) emit_free(state, holder);
    roots_.erase(id);
    return waits;
}

uint64_t Storage::free_bytes(DeviceId id) const {
    const Device& state = devices_.at(number(id));
    return state.budget - std::min(state.budget, state.used);
}

void Storage::set_budget(DeviceId id, uint64_t bytes) {
    Device& state = devices_.at(number(id));
    state.budget = std::min(bytes, state.shape.capacity);
    ++provisions_;
    make_room(state, 0);
}

DeviceHolder* Storage::covering(const Device& device, RootState& root, Range range) {
    const auto holders = root.on_devices.find(device.id);
    if (holders == root.on_devices.end()) return nullptr;
    for (auto holder = holders->second.rbegin(); holder != holders->second.rend(); ++holder)
        if (holder->extent.contains(range)) return &*holder;
    return nullptr;
}

std::vector<Storage::Wish> Storage::merge_needs(const Device& device, std::span<Need> needs) {
    std::vector<Wish> wishes;
    for (const Need& need : needs) {
        const RootShape& shape = need.root->shape;
        const Range aligned{round_down(need.range.begin, device.shape.alignment), need.range.end};
        Wish wish{need.root, shape.image ? Range{0, shape.size} : aligned};
        const auto joins = [&](const Wish& other) {
            if (other.root != wish.root || !overlap(other.extent, wish.extent)) return false;
            wish.extent = hull(wish.extent, other.extent);
            return true;
        };
        while (std::erase_if(wishes, joins) > 0) continue;
        wishes.push_back(wish);
    }
    return wishes;
}

// Unless `tight`, takes holders that exist and allocates roots whole.
bool Storage::choose_holders(Device& device, std::vector<Wish>& wishes, bool tight) {
    ++provisions_;
    uint64_t total = 0;
    for (auto wish = wishes.begin(); wish != wishes.end(); ++wish) {
        wish->holder = covering(device, *wish->root, wish->extent);
        if (wish->holder != nullptr && tight && wish->holder->extent != wish->extent && !wish->holder->pinned())
            wish->holder = nullptr;
        if (wish->holder != nullptr) {
            if (std::exchange(wish->holder->needed_by, provisions_) != provisions_)
                total += wish->holder->extent.size();
            continue;
        }
        const RootShape& shape = wish->root->shape;
        if (!tight && !shape.spanning && shape.size <= std::min(device.shape.max_allocation, device.budget))
            wish->extent = {0, shape.size};
        if (wish->extent.size() > device.shape.max_allocation && !shape.image) return false;
        const auto same = [&](const Wish& other) { return other.root == wish->root && other.extent == wish->extent; };
        if (std::none_of(wishes.begin(), wish, same)) total += wish->extent.size();
    }
    if (device.used + total <= device.shape.capacity) return true;
    for (DeviceHolder* holder : device.by_age)
        if (holder->needed_by != provisions_ && holder->pinned()) total += holder->extent.size();
    return total <= device.shape.capacity;
}

bool Storage::try_provide(DeviceId id, std::span<Need> needs) {
    Device& state = devices_.at(number(id));
    const auto find_whole = [&](Need& need) {
        need.holder = covering(state, *need.root, {0, need.root->shape.size});
        return need.holder != nullptr;
    };
    if (!std::all_of(needs.begin(), needs.end(), find_whole)) {
        const std::vector<Wish> least = merge_needs(state, needs);
        std::vector<Wish> wishes = least;
        if (!choose_holders(state, wishes, false) && !choose_holders(state, wishes = least, true)) return false;
        for (Wish& wish : wishes) {
            if (wish.holder != nullptr) continue;
            wish.holder = covering(state, *wish.root, wish.extent);
            if (wish.holder != nullptr && wish.holder->needed_by == provisions_) continue;
            make_room(state, wish.extent.size());
            wish.holder = &allocate(state, *wish.root, wish.extent);
            absorb_smaller(state, *wish.holder);
        }
        for (Need& need : needs)
            for (size_t i = 0; i < wishes.size(); ++i)
                if (least[i].root == need.root && least[i].extent.contains(need.range)) need.holder = wishes[i].holder;
    }
    for (const Need& need : needs) {
        state.by_age.splice(state.by_age.end(), state.by_age, need.holder->age);
        retry_if_failed(*need.root, *need.holder);
    }
    return true;
}

// Whatever was to be written into a failed allocation has failed too, and the directory goes on saying so.
void Storage::retry_if_failed(RootState& root, Holder& holder) {
    if (graph_.failure(holder.created) == CL_SUCCESS) return;
    const Site& site = holder.site;
    Waits uses;
    root.directory.collect_waits(holder.extent, holder, {Access::overwrite}, uses);
    const StepId freed = graph_.emit(site.node, op::Free{holder.allocation}, std::move(uses));
    const op::Allocate again{holder.allocation, site.slot, holder.extent.size(), root.shape.image};
    holder.created = graph_.emit(site.node, again, {{freed}});
}

void Storage::provide(DeviceId id, std::span<Need> needs) {
    if (try_provide(id, needs)) return;
    const Device& state = devices_[number(id)];
    uint64_t total = 0;
    uint64_t pinned = 0;
    for (const Wish& wish : merge_needs(state, needs)) total += wish.extent.size();
    for (DeviceHolder* holder : state.by_age) pinned += holder->pinned() ? holder->extent.size() : 0;
    fail(CL_MEM_OBJECT_ALLOCATION_FAILURE,
         "the command needs {} bytes on device {} at once, which holds {} bytes ({} in one piece) and has {} pinned",
         total, number(id), state.shape.capacity, state.shape.max_allocation, pinned);
}

void Storage::make_room(Device& device, uint64_t size) {
    for (auto next = device.by_age.begin(); next != device.by_age.end() && device.used + size > device.budget;) {
        DeviceHolder& holder = **next++;
        if (holder.needed_by == provisions_ || holder.pinned()) continue;
        spill(device, holder, holder.extent);
        free_holder(device, holder);
    }
}

DeviceHolder& Storage::allocate(Device& device, RootState& root, Range extent) {
    // The allocation waits for just those frees whose room it takes.
    Waits waits;
    device.used += extent.size();
    for (uint64_t wanted = extent.size(); !device.coming.empty();) {
        ComingRoom& room = device.coming.front();
        uint64_t taken = room.size;
        if (graph_.running(room.free)) {
            const uint64_t held = device.used + device.coming_size;
            taken = std::min({room.size, wanted, held - std::min(held, device.budget)});
            if (taken == 0) break;
            wanted -= taken;
            waits.push_back({room.free});
        }
        device.coming_size -= taken;
        if ((room.size -= taken) == 0) device.coming.pop_front();
    }

    const Site& site = device.shape.site;
    const AllocationId allocation = next_id(last_allocation_);
    const StepId created =
        graph_.emit(site.node, op::Allocate{allocation, site.slot, extent.size(), root.shape.image}, std::move(waits));
    DeviceHolder& holder = root.on_devices[device.id].emplace_back();
    static_cast<Holder&>(holder) = {site, allocation, extent, 0, created};
    holder.root = &root;
    holder.age = device.by_age.insert(device.by_age.end(), &holder);
    holder.needed_by = provisions_;
    return holder;
}

void Storage::absorb_smaller(Device& device, DeviceHolder& holder) {
    RootState& root = *holder.root;
    std::list<DeviceHolder>& holders = root.on_devices[device.id];
    for (auto next = holders.begin(); next != holders.end();) {
        DeviceHolder& other = *next++;
        if (other.needed_by == provisions_ || other.pinned() || !holder.extent.contains(other.extent)) continue;
        const auto is_other = [&](const Holder& candidate) { return &candidate == &other; };
        mover_.fetch(root.at(&holder, root.directory.valid_ranges(other.extent, is_other)));
        mover_.fetch(root.at(&holder, root.directory.sole_copies(other.extent, other)));
        spill(device, other, other.extent);
        free_holder(device, other);
    }
}

const Holder& Storage::spill_holder(RootState& root, DeviceId id) {
    Site site = device(id).site;
    site.slot = DeviceSlot::memory;
    const auto [entry, added] = root.spilled.try_emplace(site.node);
    if (added) {
        const AllocationId allocation = next_id(last_allocation_);
        const StepId created = graph_.emit(site.node, op::Allocate{allocation, site.slot, root.shape.size}, {});
        entry->second = {site, allocation, {0, root.shape.size}, 0, created};
    }
    retry_if_failed(root, entry->second);
    return entry->second;
}

void Storage::spill(Device& device, DeviceHolder& holder, Range range) {
    RootState& root = *holder.root;
    Ranges sole = root.directory.sole_copies(range, holder);
    if (!sole.empty()) mover_.fetch(root.at(&spill_holder(root, device.id), std::move(sole)));
}

StepId Storage::emit_free(RootState& root, const Holder& holder) {
    Waits waits = root.directory.forget(holder);
    waits.push_back({holder.created});
    return graph_.emit(holder.site.node, op::Free{holder.allocation}, std::move(waits));
}

void Storage::free_holder(Device& device, DeviceHolder& holder) {
    const uint64_t size = holder.extent.size();
    while (!device.coming.empty() && !graph_.running(device.coming.front().free)) {
        device.coming_size -= device.coming.front().size;
        device.coming.pop_front();
    }
    device.coming.push_back({emit_free(*holder.root, holder), size});
    device.coming_size += size;
    device.used -= size;
    device.by_age.erase(holder.age);
    holder.root->on_devices[device.id].remove_if([&](const DeviceHolder& other) { return &other == &holder; });
}

void Storage::evict(RootState& root, DeviceId id, Range range, bool discard) {
    set_pinned(root, id, range, nullptr);
    for (DeviceHolder& holder : root.on_devices[id]) {
        const Range part = intersection(range, holder.extent);
        if (!discard) spill(devices_[number(id)], holder, part);
        root.directory.invalidate_if(part, [&](const Holder& other) { return &other == &holder; });
    }
    free_empty_holders(root, range, [&](DeviceId other) { return other == id; });
}

void Storage::free_empty_holders(RootState& root, Range range, const std::function<bool(DeviceId)>& chosen) {
    for (auto& [id, holders] : root.on_devices) {
        for (auto next = holders.begin(); next != holders.end() && chosen(id);) {
            DeviceHolder& holder = *next++;
            const auto is_holder = [&](const Holder& other) { return &other == &holder; };
            if (overlap(holder.extent, range) && !holder.pinned() &&
                root.directory.valid_ranges(holder.extent, is_holder).empty() &&
                root.directory.sole_copies(holder.extent, holder).empty())
                free_holder(devices_[number(id)], holder);
        }
    }
}

void Storage::set_pinned(RootState& root, DeviceId id, Range range, const DeviceHolder* pinned) {
    for (DeviceHolder& holder : root.on_devices[id])
        holder.pins.update(intersection(range, holder.extent), [&](bool& pin) { pin = &holder == pinned; });
}

}  // namespace flotilla
