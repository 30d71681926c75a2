// The planner's part that copies bytes into the memory of ranks, for a checkpoint.
#include "host/planner/planner.hpp"

namespace flotilla {

// For each rank, the one that keeps its second copies: on another machine if there is one, and for few ranks each.
std::map<NodeId, DeviceId> Planner::partners() const {
    std::map<std::pair<uint32_t, NodeId>, DeviceId> alive;
    std::map<uint32_t, size_t> machines;
    for (uint32_t index = 0; index < storage_.device_count(); ++index) {
        const DeviceId device{index};
        const Site& site = storage_.device(device).site;
        if (available(device) && alive.emplace(std::pair(site.machine, site.node), device).second)
            ++machines[site.machine];
    }
    if (alive.size() < 2) return {};
    const std::vector<std::pair<std::pair<uint32_t, NodeId>, DeviceId>> ring(alive.begin(), alive.end());
    size_t distance = 1;
    for (const auto& [machine, count] : machines) distance = machines.size() > 1 ? std::max(distance, count) : 1;
    std::map<NodeId, DeviceId> found;
    for (size_t own = 0; own < ring.size(); ++own) {
        const auto [machine, rank] = ring[own].first;
        size_t at = (own + distance) % ring.size();
        while (machines.size() > 1 && ring[at].first.first == machine) at = (at + 1) % ring.size();
        found[rank] = ring[at].second;
    }
    return found;
}

bool Planner::has_lost(RootId root) const {
    std::vector<Directory::Source> sources;
    directory_of(root).find_sources(Block::of({0, storage_.root(root).shape.size}), {NodeId::application}, nullptr,
                                    nullptr, sources);
    return std::ranges::any_of(sources, [](const Directory::Source& source) { return source.failure != CL_SUCCESS; });
}

void Planner::plan(task::Keep& keep, Context& context) {
    RootState& from = storage_.root(keep.from);
    RootState& to = storage_.root(keep.to);
    // No queue keeps the program's later commands behind these steps, so their bytes must.
    const TaskOrder order{{NodeId::application}, {}, LaneId::none, Ordering::by_bytes, context.order.flags, true};
    const auto copy = [&](const Operand& bytes, DeviceId keeper) {
        mover_.copy(bytes, to.at(&storage_.spill_holder(to, keeper, bytes.region.hull()), bytes.region), order,
                    context.planned);
    };

    std::vector<Directory::Source> sources;
    for (const Block& block : keep.from == keep.to ? std::span<const Block>() : keep.bytes.blocks())
        from.directory.find_sources(block, context.order.site, nullptr, nullptr, sources);
    std::map<AllocationId, Operand> parts;
    for (const auto& [block, holder, failure] : sources) {
        if (holder != nullptr)
            parts.try_emplace(holder->allocation, from.at(holder, {})).first->second.region.append(block);
        else if (failure != CL_SUCCESS) join(NodeId::application, {.status = failure}, context);
        else to.directory.change(Directory::Change::discard, Region::union_of({&block, 1}), {});
    }
    for (const auto& [allocation, part] : parts)
        copy(part, device_at(part.holder->site.node, DeviceSlot::memory).value_or(context.device));
    if (!keep.twice) return;

    std::map<AllocationId, Operand> sole;
    to.directory.visit_copies(keep.bytes, [&](const Block&, const Holder& holder) {
        if (!sole.contains(holder.allocation))
            sole[holder.allocation] =
                to.at(const_cast<Holder*>(&holder), to.directory.held(keep.bytes & holder.extent, holder, true));
    });
    std::erase_if(sole, [](const auto& part) { return part.second.region.empty(); });
    const std::map<NodeId, DeviceId> partner_of = partners();
    for (const auto& [allocation, part] : sole) {
        const auto partner = partner_of.find(part.holder->site.node);
        if (partner == partner_of.end()) continue;
        const Operand second = part.at(&storage_.spill_holder(to, partner->second, part.region.hull()));
        Dependencies arrival{.status = mover_.fetch(second)};
        mover_.depend(second, {Access::read}, arrival);
        join(second.holder->site.node, std::move(arrival), context);
    }
}

}  // namespace flotilla
