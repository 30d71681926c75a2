#include "host/planner/mover.hpp"

#include "runtime/exec/blocks.hpp"

namespace flotilla {

namespace {

constexpr Range all_addresses{0, uint64_t{1} << 62};

bool in_application(const Stretch& stretch) { return stretch.holder->site.node == NodeId::application; }

Range offsets_in(const Holder& holder, Range range) {
    return Range::sized(range.begin - holder.extent.begin + holder.base, range.size());
}

Range addresses_of(const Stretch& stretch) {
    return offsets_in(*stretch.holder, {stretch.ranges.front().begin, stretch.ranges.back().end});
}

}  // namespace

Ranges ranges_of(const Box& box) {
    Ranges ranges;
    box.for_each_range([&](Range range) { append_range(ranges, range); });
    return ranges;
}

Stretch Mover::application_memory(const Box& box) {
    static const Holder address_space{{NodeId::application}, AllocationId::address_space, all_addresses};
    return {RootId::none, nullptr, &address_space, ranges_of(box)};
}

Location Mover::locate(const Stretch& stretch) {
    Location location{stretch.holder->allocation};
    for (const Range range : stretch.ranges) append_run(location.blocks, offsets_in(*stretch.holder, range));
    return location;
}

void Mover::collect_waits(const Stretch& stretch, const Intent& intent, Waits& waits) {
    if (stretch.holder->created != StepId::none) waits.push_back({stretch.holder->created, WaitKind::needs});
    if (stretch.directory != nullptr)
        for (const Range range : stretch.ranges)
            stretch.directory->collect_waits(range, *stretch.holder, intent, waits);
    if (!in_application(stretch) || stretch.ranges.empty()) return;
    addresses_.visit(addresses_of(stretch), [&](Range, Uses& uses) {
        uses.forget_finished(graph_);
        uses.collect_waits({intent.access}, waits);
    });
}

void Mover::record(const Stretch& stretch, const Intent& intent, StepId step) {
    if (stretch.directory != nullptr)
        for (const Range range : stretch.ranges) stretch.directory->record(range, *stretch.holder, intent, step);
    record_addresses(stretch, intent.access, step);
}

void Mover::record_addresses(const Stretch& stretch, Access access, StepId step) {
    if (!in_application(stretch) || stretch.ranges.empty()) return;
    const auto prune = [this](Uses& uses) { uses.forget_finished(graph_); };
    const auto add = [&](Uses& uses) {
        uses.forget_finished(graph_);
        uses.record({access}, step, NodeId::application, graph_);
    };
    addresses_.update(addresses_of(stretch), add, prune);
    if (addresses_.size() < sweep_addresses_at_) return;
    addresses_.update(all_addresses, prune);
    sweep_addresses_at_ = 2 * addresses_.size() + 64;
}

Mover::Leg& Mover::leg_from(std::vector<Leg>& legs, const Directory::Source& source, const Stretch& from,
                            const Stretch& to) {
    auto leg =
        std::find_if(legs.begin(), legs.end(), [&](const Leg& other) { return other.from.holder == source.holder; });
    if (leg == legs.end())
        leg = legs.insert(leg, Leg{{from.root, from.directory, source.holder}, {to.root, to.directory, to.holder}});
    leg->round = std::max(leg->round, source.round);
    append_range(leg->from.ranges, source.range);
    return *leg;
}

StepGraph::Transfer Mover::carry(const Leg& leg, Waits from_waits, Waits to_waits, StepFlags flags) {
    const Site& from = leg.from.holder->site;
    const Site& to = leg.to.holder->site;
    if (from == to) {
        to_waits.insert(to_waits.end(), from_waits.begin(), from_waits.end());
        const StepId step =
            graph_.emit(to.node, op::Copy{locate(leg.from), locate(leg.to)}, std::move(to_waits), flags);
        return {step, step};
    }
    flags.timed = flags.timed || time_transfers_;
    return graph_.emit_transfer({from.node, locate(leg.from), std::move(from_waits)},
                                {to.node, locate(leg.to), std::move(to_waits), flags},
                                leg.from.root != RootId::none ? leg.from.root : leg.to.root);
}

void Mover::fetch(const Stretch& target, const Holder* preferred) {
    Directory& directory = *target.directory;
    sources_.clear();
    for (const Range range : target.ranges)
        directory.find_sources(range, target.holder->site, target.holder, preferred, sources_);
    std::vector<Leg> legs;
    for (const Directory::Source& source : sources_)
        if (source.holder != target.holder)
            append_range(leg_from(legs, source, target, target).to.ranges, source.range);

    for (const Leg& leg : legs) {
        const auto round = static_cast<uint8_t>(std::min(leg.round + 1, UINT8_MAX));
        StepId arrival = StepId::none;
        // A transfer takes no command's wait list, since others may come to rely on it.
        if (leg.from.holder != nullptr) {
            const Intent reading{Access::read, true, LaneId::none, round};
            Waits from_waits;
            Waits to_waits;
            collect_waits(leg.from, reading, from_waits);
            collect_waits(leg.to, {Access::overwrite}, to_waits);
            const StepGraph::Transfer transfer = carry(leg, std::move(from_waits), std::move(to_waits), {});
            record(leg.from, reading, transfer.send);
            record_addresses(leg.to, Access::overwrite, transfer.receive);
            arrival = transfer.receive;
        }
        for (const Range range : leg.to.ranges) directory.record_copy(range, *target.holder, round, arrival);
    }
}

void Mover::copy(const Stretch& from, const Stretch& to, const Turn& turn, Planned& planned) {
    if (from.directory == nullptr) return copy_leg({from, to}, turn, planned);
    sources_.clear();
    for (const Range range : from.ranges)
        from.directory->find_sources(range, turn.site, from.holder, nullptr, sources_);
    std::vector<Leg> legs;
    auto next = to.ranges.begin();
    uint64_t used = 0;
    for (const Directory::Source& source : sources_) {
        Leg& leg = leg_from(legs, source, from, to);
        for (uint64_t left = source.range.size(); left > 0;) {
            const Range part = Range::sized(next->begin + used, std::min(left, next->size() - used));
            append_range(leg.to.ranges, part);
            left -= part.size();
            used = part.end == next->end ? 0 : used + part.size();
            if (used == 0) ++next;
        }
    }
    for (const Leg& leg : legs) copy_leg(leg, turn, planned);
}

void Mover::copy_leg(const Leg& leg, const Turn& turn, Planned& planned) {
    // Bytes may land in the application before the command's turn has come: it must not look until the command is
    // complete. Later commands then need not wait for the host.
    const bool to_application = in_application(leg.to);
    const Intent writing = turn.intent(Access::overwrite);
    Waits to_waits = to_application ? Waits() : turn.waits;
    collect_waits(leg.to, writing, to_waits);

    StepGraph::Transfer transfer;
    bool sent_in_turn = false;
    if (leg.from.holder == nullptr) {
        const op::Fill zeros{locate(leg.to), Bytes(1)};
        transfer.send = transfer.receive =
            graph_.emit(leg.to.holder->site.node, zeros, std::move(to_waits), turn.flags);
    } else {
        sent_in_turn = leg.from.holder->site == turn.site;
        const Intent reading = sent_in_turn ? turn.intent(Access::read) : Intent{};
        Waits from_waits = sent_in_turn ? turn.waits : Waits();
        collect_waits(leg.from, reading, from_waits);
        transfer = carry(leg, std::move(from_waits), std::move(to_waits), turn.flags);
        record(leg.from, reading, transfer.send);
    }
    record(leg.to, writing, transfer.receive);

    // A lost rank's step ends at once, and the application may free its memory as soon as the command has.
    if (leg.from.directory == nullptr) planned.final.push_back(transfer.send);
    if (!to_application) return planned.add(transfer.receive);
    planned.final.push_back(transfer.receive);
    planned.order.push_back(transfer.send);
    const auto running = [&](const Wait& wait) { return graph_.running(wait.step); };
    if (!sent_in_turn && std::any_of(turn.waits.begin(), turn.waits.end(), running))
        planned.order.push_back(graph_.emit(turn.site.node, op::Join{}, turn.waits));
}

}  // namespace flotilla
