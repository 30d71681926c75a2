#include "host/planner/storage.hpp"
#include <bit>

namespace flotilla {

namespace {

constexpr double most_growth = 1.5;
// Ranks use scratch storage again, so a program that is far ahead must not have them make more and more of it.
constexpr size_t most_scratch_under_way = 8;

// The next kernel's piece may want its neighbours' edges too, and growing would need the room twice. Pieces of about
// one size get just the same room, also at a buffer's ends, so that a rank can give one's storage to the next.
Range with_margins(Range hull, uint64_t root_size, const DeviceShape& device) {
    const uint64_t unit = std::max<uint64_t>(device.alignment, 256);
    const uint64_t step = std::max(std::bit_floor(hull.size()) / 16, unit);
    const uint64_t size = std::max(round_down(hull.size() + hull.size() / 8, step), hull.size());
    const uint64_t above = root_size - hull.end;
    const uint64_t extra = size - hull.size();
    const uint64_t below = std::min(round_down(extra - std::min(extra / 2, above), unit), hull.begin);
    const Range wider{hull.begin - below, hull.end + std::min(extra - below, above)};
    return wider.size() <= device.max_allocation ? wider : hull;
}

// Likewise, each a `share` of its stretch. They wrap around, as periodic boundaries do.
std::vector<Range> with_margins(const std::vector<Range>& stretches, double share, uint64_t size, uint64_t unit) {
    std::vector<Range> parts;
    for (const Range stretch : stretches) {
        const uint64_t margin = round_down(static_cast<uint64_t>(static_cast<double>(stretch.size()) * share), unit);
        parts.push_back({stretch.begin - std::min(stretch.begin, margin), std::min(stretch.end + margin, size)});
        if (margin > stretch.begin) parts.push_back({round_down(size - (margin - stretch.begin), unit), size});
        if (stretch.end + margin > size)
            parts.push_back({0, std::min(round_up(stretch.end + margin - size, unit), size)});
    }
    return joined(std::move(parts));
}

bool includes(const Holder& holder, const Holder& other) {
    const auto covered = [&](Range range) { return holder.covers(range); };
    return other.stretches.empty() ? covered(other.extent) : std::ranges::all_of(other.stretches, covered);
}

}  // namespace

Storage::Storage(const std::vector<DeviceShape>& devices, StepGraph& graph, Mover& mover)
    : graph_(graph), mover_(mover), device_count_(devices.size()) {
    for (const DeviceShape& shape : devices) stores_.push_back({stores_.size(), shape, 0, shape.capacity});
    std::map<NodeId, size_t> memories;
    for (size_t device = 0; device < devices.size(); ++device) {
        const Site& site = devices[device].site;
        const auto [memory, added] = memories.emplace(site.node, stores_.size());
        const DeviceShape unlimited{{site.node, DeviceSlot::memory, site.machine}, all_bytes.end, all_bytes.end};
        if (added) stores_.push_back({stores_.size(), unlimited, 0, unlimited.capacity});
        stores_[device].spills_to = memory->second;
        for (const DeviceSlot slot : {site.slot, DeviceSlot::memory})
            devices_by_site_.emplace(std::pair(site.node, slot), DeviceId{static_cast<uint32_t>(device)});
    }
}

RootId Storage::create_root(const RootShape& shape, RootId again) {
    const RootId id = again != RootId::none ? again : next_id(last_root_);
    const RootState& made = roots_.emplace(id, RootState{id, shape, Directory(graph_)}).first->second;
    if (shape.set) join_set(made);
    if (shape.blocks > 0) dealt_bytes_ += shape.size;
    return id;
}

RootState* Storage::find_root(RootId id) {
    const auto found = roots_.find(id);
    return found == roots_.end() ? nullptr : &found->second;
}

Waits Storage::uses_of(RootId id) {
    RootState& state = root(id);
    Dependencies uses;
    if (state.mirror) mover_.depend(state.at(state.mirror.get(), state.mirror->extent), {Access::overwrite}, uses);
    for (const auto& [index, holders] : state.holders)
        for (const RankHolder* holder : overlapping(stores_[index], state, all_bytes))
            holder->uses.collect_waits(all_bytes, 0, {Access::overwrite}, uses.waits);
    for (Wait& wait : uses.waits) wait.kind = WaitKind::after;
    return std::move(uses.waits);
}

Waits Storage::release_root(RootId id) {
    Waits uses = uses_of(id);
    withdraw_root(id, false);
    if (const RootShape& shape = roots_.at(id).shape; shape.blocks > 0) dealt_bytes_ -= shape.size;
    roots_.erase(id);
    return uses;
}

void Storage::withdraw_root(RootId id, bool keeps_content) {
    RootState& state = root(id);
    if (!keeps_content) state.directory.change(Directory::Change::discard, all_bytes, {});
    for (const auto& [index, holders] : state.holders)
        for (RankHolder* holder : overlapping(stores_[index], state, all_bytes)) free_holder(stores_[index], *holder);
    for (auto& [node, departures] : std::exchange(state.departures, {}))
        for (Departure& departure : departures) let_go(departure);
    if (!std::exchange(state.withdrawn, true) && state.shape.set) leave_set(state);
}

void Storage::readmit_root(RootId id) {
    if (RootState& state = roots_.at(id); std::exchange(state.withdrawn, false) && state.shape.set) join_set(state);
}

uint64_t Storage::free_bytes(DeviceId id) const {
    const Store& store = stores_.at(number(id));
    return store.budget - std::min(store.budget, store.used);
}

std::optional<DeviceId> Storage::device_at(NodeId node, DeviceSlot slot) const {
    const auto found = devices_by_site_.find({node, slot});
    return found == devices_by_site_.end() ? std::nullopt : std::optional(found->second);
}

bool Storage::has_room_for(DeviceId id, uint64_t bytes) const {
    for (const ComingRoom& room : stores_.at(number(id)).coming) bytes += graph_.running(room.free) ? room.size : 0;
    return bytes <= free_bytes(id);
}

void Storage::postpone_free(DeviceId id, StepId recorded, StepId free, uint64_t size) {
    Store& store = stores_.at(number(id));
    if (const auto old = std::ranges::find(store.coming, recorded, &ComingRoom::free); old != store.coming.end()) {
        store.coming_size -= old->size;
        store.coming.erase(old);
    }
    store.coming.push_back({free, size});
    store.coming_size += size;
}

void Storage::set_budget(DeviceId id, uint64_t bytes) {
    Store& store = stores_.at(number(id));
    store.budget = std::min(bytes, store.shape.capacity);
    ++provisions_;
    make_room(store, 0);
}

// A pinned one, which stays anyway, or else the newest.
RankHolder* Storage::covering(const Store& store, RootState& root, Range range, std::span<const Range> stretches) {
    const auto holders = root.holders.find(store.index);
    if (holders == root.holders.end()) return nullptr;
    RankHolder* best = nullptr;
    holders->second.visit_overlapping(Range::sized(range.begin, 1), [&](RankHolder& holder) {
        const bool serves = stretches.empty() ? holder.covers(range) : std::ranges::equal(holder.stretches, stretches);
        if (serves && (best == nullptr ||
                       std::pair(holder.pinned(), holder.allocation) > std::pair(best->pinned(), best->allocation)))
            best = &holder;
    });
    return best;
}

std::vector<RankHolder*> Storage::overlapping(const Store& store, RootState& root, Range range) {
    std::vector<RankHolder*> found;
    if (const auto holders = root.holders.find(store.index); holders != root.holders.end())
        holders->second.visit_overlapping(range, [&](RankHolder& holder) { found.push_back(&holder); });
    return found;
}

Storage::Need Storage::need_for_write(DeviceId id, RootState& root, Range range) const {
    const Store& store = stores_.at(number(id));
    const RootShape& shape = root.shape;
    if (shape.blocks == 0 || !crowded(id)) return {&root, range};
    // A program that writes in parts will write the rest of the block too.
    const uint64_t middle = range.begin + range.size() / 2;
    const uint64_t index =
        std::min<uint64_t>(middle / std::max<uint64_t>(shape.size / shape.blocks, 1), shape.blocks - 1);
    const Range block = hull(range, shape.block(index, shape.blocks));
    const bool room = block.size() <= store.shape.max_allocation && dealt_bytes_ / shape.blocks <= store.shape.capacity;
    return {&root, room && covering(store, root, range) == nullptr ? block : range, true};
}

std::vector<Range> Storage::roomy_stretches(DeviceId id, RootId root_id, const std::vector<Range>& wanted, double room,
                                            bool spread) const {
    if (room < least_growth) return wanted;
    const Store& store = stores_.at(number(id));
    auto& state = const_cast<RootState&>(root(root_id));
    // The buffers of other kernels need their share too.
    const double room_for_all =
        static_cast<double>(store.shape.capacity) * state.shape.blocks / static_cast<double>(dealt_bytes_ + 1);
    const double growth = std::clamp(std::min(room, room_for_all), least_growth, most_growth);
    const uint64_t most =
        std::min(static_cast<uint64_t>(static_cast<double>(size_of(wanted)) * growth), store.shape.max_allocation);
    const auto suits = [&](const std::vector<Range>& stretches) {
        return size_of(stretches) <= most && (!spread || store.shape.spreads(stretches));
    };
    std::vector<Range> widened;
    for (const RankHolder* holder : overlapping(store, state, hull(wanted.front(), wanted.back()))) {
        if (holder->stretches.empty() || !suits(holder->stretches)) continue;
        if (std::ranges::all_of(wanted, [&](Range stretch) { return holder->covers(stretch); }))
            return holder->stretches;
        // Launches that take turns then settle on one holder.
        std::vector<Range> both = holder->stretches;
        both.insert(both.end(), wanted.begin(), wanted.end());
        if (both = joined(std::move(both)); suits(both)) widened = std::move(both);
    }
    if (!widened.empty()) return widened;
    // The margins take less than all of the growth, so that a piece which needs a little less can still use them.
    std::vector<Range> parts = with_margins(wanted, (growth - 1) / 3, state.shape.size,
                                            std::max<uint64_t>(store.shape.alignment, spread ? store.shape.page : 256));
    return suits(parts) ? parts : wanted;
}

Storage::Requests Storage::merge_needs(const Store& store, std::span<const Need> needs) {
    Requests requests;
    for (const Need& need : needs) {
        const RootShape& shape = need.root->shape;
        const Range aligned{round_down(need.range.begin, store.shape.alignment), need.range.end};
        Request request{need.root, shape.indivisible() ? Range{0, shape.size} : aligned, need.hull, need.stretches};
        for (size_t before = SIZE_MAX; requests.size() < before;) {
            before = requests.size();
            erase_where(requests, [&](const Request& other) {
                if (other.root != request.root || !overlap(other.extent, request.extent)) return false;
                request.extent = hull(request.extent, other.extent);
                return true;
            });
        }
        requests.push_back(request);
    }
    return requests;
}

// Unless `tight`, takes holders that exist and allocates roots whole. Tells whether the result fits.
bool Storage::choose_holders(const Store& store, Requests& requests, bool tight, uint64_t besides) {
    uint64_t total = store.pinned + besides;
    for (auto request = requests.begin(); request != requests.end(); ++request) {
        RankHolder*& holder = request->holder = covering(store, *request->root, request->extent, request->stretches);
        if (holder != nullptr && holder->pinned()) continue;
        if (holder != nullptr && tight && holder->size() != request->size()) holder = nullptr;
        const RootShape& shape = request->root->shape;
        const bool grows = !tight && request->stretches.empty();
        if (holder != nullptr) *request = {request->root, holder->extent, request->hull, holder->stretches, holder};
        else if (grows && !request->hull && !shape.spanning &&
                 shape.size <= std::min(store.shape.max_allocation, store.budget))
            request->extent = {0, shape.size};
        else if (request->size() > store.shape.max_allocation && !shape.image) return false;
        else if (grows && request->hull) request->extent = with_margins(request->extent, shape.size, store.shape);
        const auto same = [&](const Request& other) {
            return other.root == request->root && other.extent == request->extent && other.holder == holder;
        };
        if (std::none_of(requests.begin(), request, same)) total += request->size();
    }
    return total <= store.shape.capacity;
}

bool Storage::fits(DeviceId id, std::span<const Need> needs, uint64_t besides) const {
    const Store& store = stores_.at(number(id));
    uint64_t total = store.pinned + besides;
    uint64_t largest = 0;
    for (const Need& need : needs) {
        total += need.root->shape.size;
        largest = std::max(largest, need.root->shape.size);
    }
    if (total <= store.shape.capacity && largest <= store.shape.max_allocation) return true;
    Requests requests = merge_needs(store, needs);
    return choose_holders(store, requests, true, besides);
}

void Storage::require_fit(DeviceId id, std::span<const Need> needs, uint64_t besides) const {
    if (fits(id, needs, besides)) return;
    const Store& store = stores_[number(id)];
    uint64_t total = besides;
    for (const Request& request : merge_needs(store, needs)) total += request.size();
    fail(CL_MEM_OBJECT_ALLOCATION_FAILURE,
         "the command needs {} bytes at once on device {}, which holds {} bytes ({} in one allocation) and has {} "
         "pinned",
         total, number(id), store.shape.capacity, store.shape.max_allocation, store.pinned);
}

void Storage::provide(DeviceId id, std::span<Need> needs) {
    Store& store = stores_.at(number(id));
    free_superseded(store);
    const auto find_whole = [&](Need& need) {
        need.holder = need.stretches.empty() ? covering(store, *need.root, {0, need.root->shape.size}) : nullptr;
        return need.holder != nullptr;
    };
    if (!std::all_of(needs.begin(), needs.end(), find_whole)) {
        const Requests least = merge_needs(store, needs);
        Requests requests = least;
        uint64_t kept = 0;
        for (const auto& [name, set] : sets_) kept += set.in_use ? set.bytes : 0;
        if (!choose_holders(store, requests, false, kept)) choose_holders(store, requests = least, true);
        ++provisions_;
        for (const Request& request : requests)
            if (request.holder != nullptr) request.holder->needed_by = provisions_;
        for (Request& request : requests) {
            if (request.holder != nullptr) continue;
            request.holder = covering(store, *request.root, request.extent, request.stretches);
            if (request.holder != nullptr && request.holder->needed_by == provisions_) continue;
            make_room(store, request.size());
            request.holder = &allocate(store, request);
            absorb_smaller(store, *request.holder);
        }
        for (Need& need : needs)
            for (size_t i = 0; i < requests.size(); ++i)
                if (least[i].root == need.root && least[i].extent.contains(need.range))
                    need.holder = requests[i].holder;
    }
    for (const Need& need : needs) {
        store.by_age.splice(store.by_age.end(), store.by_age, need.holder->age);
        need.holder->superseded = false;
        retry_if_failed(store, *need.root, *need.holder);
    }
}

void Storage::lend_mirror(DeviceId id, RootState& root) {
    Store& store = stores_.at(number(id));
    const RootShape& shape = root.shape;
    if (!store.shape.takes_mirrors || !root.mirror_name || root.mirror->twin != nullptr || shape.indivisible() ||
        shape.spanning || shape.size > std::min(store.shape.max_allocation, free_bytes(id)) || store.pinned > 0)
        return;
    ++provisions_;
    absorb_smaller(store, allocate(store, {.root = &root, .extent = {0, shape.size}, .in_mirror = true}));
}

// Nothing that was to be written into a failed allocation has started.
void Storage::retry_if_failed(const Store& store, RootState& root, Holder& holder) {
    if (holder.failure() != CL_SUCCESS) emit_allocation(store, root, holder, {{emit_free(holder)}});
}

void Storage::emit_allocation(const Store& store, RootState& root, Holder& holder, Waits waits) {
    op::Allocate request{holder.allocation, holder.site.slot, holder.size(), root.shape.image, root.shape.address};
    request.scratch = root.shape.scratch;
    if (holder.twin != nullptr) request.mirror = *root.mirror_name;
    if (store.shape.spreads(holder.stretches)) request.stretches = holder.stretches;
    holder.created = graph_.emit(holder.site.node, request, {std::move(waits)});
    graph_.watch(holder.created, holder.site.node, holder.creation = std::make_shared<Fate>());
    if (!root.shape.temporary) ++changes_;
}

void Storage::make_room(Store& store, uint64_t size) {
    for (auto next = store.by_age.begin(); next != store.by_age.end() && store.used + size > store.budget;) {
        RankHolder& holder = **next++;
        if (holder.needed_by == provisions_ || holder.pinned()) continue;
        if (holder.root->resident == &holder) {
            if (sets_.at(*holder.root->shape.set).in_use) continue;
            recall(*holder.root);
        }
        // The spill is not among the doubts, so the word to go on is there by the time that it ends.
        std::vector<FateRef> doubts = holder.root->directory.doubts(holder);
        spill(store, holder, holder.extent);
        free_holder(store, holder, std::move(doubts));
    }
}

RankHolder& Storage::allocate(Store& store, const Request& request) {
    RootState& root = *request.root;
    // The allocation waits for just those frees whose room it takes.
    Waits waits;
    store.used += request.size();
    for (uint64_t wanted = request.size(); !store.coming.empty();) {
        ComingRoom& room = store.coming.front();
        uint64_t taken = room.size;
        if (graph_.running(room.free)) {
            const uint64_t held = store.used + store.coming_size;
            taken = std::min({room.size, wanted, held - std::min(held, store.budget)});
            if (taken == 0) break;
            wanted -= taken;
            waits.push_back({room.free});
        }
        store.coming_size -= taken;
        if ((room.size -= taken) == 0) store.coming.pop_front();
    }

    if (root.shape.scratch && store.scratch_frees.size() == most_scratch_under_way)
        waits.push_back({store.scratch_frees.front()});
    if (root.shape.address != 0 && store.shape.site.slot != DeviceSlot::memory)
        store.vacating.update(Range::sized(root.shape.address, root.shape.size), [&](StepId& free) {
            if (free != StepId::none) waits.push_back({std::exchange(free, StepId::none)});
        });

    RankHolder& holder = root.holders[store.index].add(request.extent, next_id(last_allocation_));
    static_cast<Holder&>(holder) = {store.shape.site, last_allocation_, request.extent};
    holder.pack(request.stretches);
    holder.root = &root;
    if (request.in_mirror) (holder.twin = root.mirror.get())->twin = &holder;
    holder.age = store.by_age.insert(store.by_age.end(), &holder);
    holder.needed_by = provisions_;
    emit_allocation(store, root, holder, std::move(waits));
    return holder;
}

void Storage::absorb_smaller(Store& store, RankHolder& holder) {
    RootState& root = *holder.root;
    for (RankHolder* other : overlapping(store, root, holder.extent)) {
        if (other->needed_by == provisions_ || other->pinned() || !includes(holder, *other)) continue;
        mover_.fetch(root.at(&holder, root.directory.held(other->extent, *other)));
        other->superseded = true;
        store.by_age.splice(store.by_age.begin(), store.by_age, other->age);
    }
}

// Not before, since a command under way may never start and leave its old bytes as the only ones.
void Storage::free_superseded(Store& store) {
    while (!store.by_age.empty()) {
        RankHolder& oldest = *store.by_age.front();
        if (!oldest.superseded || oldest.pinned() || !oldest.root->directory.drop_if_dispensable(oldest)) return;
        free_holder(store, oldest);
    }
}

Holder& Storage::spill_holder(RootState& root, DeviceId id, Range range) {
    return spill_holder(stores_[stores_.at(number(id)).spills_to], root, range);
}

Holder& Storage::relay_holder(RootState& root, DeviceId id, Range range) {
    RankHolder& holder = spill_holder(stores_[stores_.at(number(id)).spills_to], root, range);
    holder.relays = true;
    return holder;
}

std::vector<Holder*> Storage::spill_holders(RootState& root, DeviceId id, Range range) {
    const std::vector<RankHolder*> found = overlapping(stores_[stores_.at(number(id)).spills_to], root, range);
    return {found.begin(), found.end()};
}

RankHolder& Storage::spill_holder(Store& memory, RootState& root, Range range) {
    if (RankHolder* holder = covering(memory, root, range)) {
        retry_if_failed(memory, root, *holder);
        return *holder;
    }
    // Bytes that were written elsewhere leave holders empty. Looking at two for each new one keeps those few.
    for (int left = 2; left > 0 && !memory.by_age.empty(); --left) {
        memory.by_age.splice(memory.by_age.end(), memory.by_age, memory.by_age.begin());
        if (!memory.by_age.back()->relays) free_if_empty(memory, *memory.by_age.back());
    }
    return allocate(memory, {&root, root.shape.spanning ? range : Range{0, root.shape.size}});
}

void Storage::spill(Store& store, RankHolder& holder, Range range) {
    RootState& root = *holder.root;
    if (graph_.lost(store.shape.site.node)) return;
    Region sole = root.directory.held(range, holder, true);
    if (sole.empty()) return;
    Holder& target = spill_holder(stores_[store.spills_to], root, sole.hull());
    mover_.meter().count_spill(sole.size());
    mover_.fetch(root.at(&target, std::move(sole)));
}

StepId Storage::emit_free(Holder& holder, StepId gate) {
    Waits waits{{holder.created}};
    if (gate != StepId::none) waits.push_back({gate});
    holder.uses.collect_waits(all_bytes, 0, {Access::overwrite}, waits);
    return graph_.emit(holder.site.node, op::Free{holder.allocation}, {std::move(waits)});
}

void Storage::free_holder(Store& store, RankHolder& holder, std::vector<FateRef> doubts) {
    RootState& root = *holder.root;
    const NodeId node = holder.site.node;
    const uint64_t size = holder.size();
    if (!root.shape.temporary) ++changes_;
    while (!store.coming.empty() && !graph_.running(store.coming.front().free)) {
        store.coming_size -= store.coming.front().size;
        store.coming.pop_front();
    }
    const bool waits = !doubts.empty() && !root.shape.temporary && !graph_.lost(node);
    const StepId gate = waits ? graph_.emit(node, op::Receive{{}, NodeId::application}, {}) : StepId::none;
    store.coming.push_back({emit_free(holder, gate), size});
    if (root.shape.scratch) store.scratch_frees.push_back(store.coming.back().free);
    if (store.scratch_frees.size() > most_scratch_under_way) store.scratch_frees.pop_front();
    if (const uint64_t address = root.shape.address; address != 0 && holder.site.slot != DeviceSlot::memory)
        store.vacating.update(Range::sized(address, size), [&](StepId& free) { free = store.coming.back().free; });
    if (holder.twin != nullptr) mover_.outlive(*holder.twin, store.coming.back().free);
    store.coming_size += size;
    store.used -= size;
    if (holder.pinned()) store.pinned -= size;
    store.by_age.erase(holder.age);
    if (waits) hold_back(holder, store.index < device_count_ ? store.spills_to : store.index, gate, std::move(doubts));
    else root.directory.change(Directory::Change::drop, holder.extent, holder);
    root.holders[store.index].remove(holder);
}

void Storage::free_if_empty(Store& store, RankHolder& holder) {
    const Directory& directory = holder.root->directory;
    if (!holder.pinned() && directory.held(holder.extent, holder).empty())
        free_holder(store, holder, directory.doubts(holder));
}

void Storage::evict(RootState& root, DeviceId id, Range range, bool discard) {
    Store& store = stores_.at(number(id));
    set_pinned(root, id, range, nullptr);
    for (RankHolder* holder : overlapping(store, root, range)) {
        const Range part = intersection(range, holder->extent);
        if (!discard) spill(store, *holder, part);
        root.directory.change(discard ? Directory::Change::give_up : Directory::Change::yield, part, *holder);
        free_if_empty(store, *holder);
    }
}

void Storage::free_empty_holders(RootState& root, Range range, const std::function<bool(DeviceId)>& chosen) {
    for (const auto& [index, holders] : root.holders) {
        if (index < device_count_ && !chosen(DeviceId{static_cast<uint32_t>(index)})) continue;
        for (RankHolder* holder : overlapping(stores_[index], root, range)) free_if_empty(stores_[index], *holder);
    }
}

void Storage::set_pinned(RootState& root, DeviceId id, Range range, const RankHolder* pinned) {
    Store& store = stores_.at(number(id));
    for (RankHolder* holder : overlapping(store, root, range)) {
        if (holder->pinned()) store.pinned -= holder->size();
        holder->pins = holder == pinned ? holder->pins | range : holder->pins - range;
        if (holder->pinned()) store.pinned += holder->size();
    }
}

}  // namespace flotilla
