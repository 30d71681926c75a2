#include "host/planner/mover.hpp"

#include "host/planner/broadcast.hpp"
#include "host/planner/templates/journal.hpp"
#include "runtime/exec/blocks.hpp"

namespace flotilla {

namespace {

using Change = Directory::Change;

// A node can start this many small transfers in the time that another takes to get one and pass it on.
constexpr int sends_in_a_hop = 8;

bool in_application(const Operand& operand) { return operand.holder->site.node == NodeId::application; }

// The application's own queues say nothing of what it does with its memory.
Intent for_holder(const Operand& operand, const Intent& intent) {
    return in_application(operand) ? Intent{intent.access} : intent;
}

// The same for the same holder or failure, and in an order that does not depend on addresses.
auto source_key(const Holder* holder, Status failure) {
    return std::tuple(holder != nullptr, holder != nullptr ? holder->allocation : AllocationId(), failure);
}

// No row lies partly in the stretch.
void rows_within(const Block& block, Range stretch, const auto& visit) {
    const auto rows_before = [&](uint64_t byte) {
        return byte <= block.offset ? 0 : std::min(block.rows, (byte - block.offset - 1) / block.pitch + 1);
    };
    const uint64_t first = rows_before(stretch.begin);
    const uint64_t rows = rows_before(stretch.end) - first;
    if (rows > 0) visit(Block{block.row(first).begin, block.width, rows, rows > 1 ? block.pitch : 0});
}

std::vector<Block> block_list(const Region& region) { return {region.blocks().begin(), region.blocks().end()}; }

}  // namespace

Location Mover::locate(const Operand& operand) {
    const Holder& holder = *operand.holder;
    if (const std::span<const Block> blocks = operand.region.blocks(); operand.region.contiguous())
        return {holder.allocation, {{holder.offset_of(blocks[0].offset), blocks[0].width}}};
    Location location{holder.allocation};
    const auto add = [&](Block block) {
        block.offset = holder.offset_of(block.offset);
        if (block.rows == 1) append_run(location.blocks, block.extent());
        else location.blocks.push_back(block);
    };
    for (const Block& block : operand.region.blocks()) {
        if (holder.stretches.empty() || block.rows == 1) {
            add(block);
            continue;
        }
        for (const Range stretch : holder.stretches_from(block.offset)) {
            if (stretch.begin >= block.extent().end) break;
            rows_within(block, stretch, add);
        }
    }
    return location;
}

void Mover::depend(const Operand& operand, const Intent& intent, Dependencies& dependencies) {
    Holder& holder = *operand.holder;
    if (holder.creation && holder.creation->unfinished > 0)
        dependencies.waits.push_back({holder.created, WaitKind::needs});
    dependencies.prevent(holder.failure());
    Intent careful = for_holder(operand, intent);
    if (careful.ordering == Ordering::by_queue && operand.directory != nullptr && operand.directory->in_doubt())
        careful.ordering = Ordering::by_queue_and_bytes;
    if (Journal* journal = journal_for(operand)) dependencies.waits.push_back(journal->mark_of({operand, careful}));
    uses_of(holder).collect_waits(operand.region, holder.shift(), careful, dependencies.waits);
    if (holder.twin != nullptr && intent.access != Access::read) {
        Waits uses;
        uses_of(*holder.twin).collect_waits(operand.region, holder.twin->shift(), {Access::overwrite}, uses);
        for (const Wait& use : uses) dependencies.waits.push_back({use.step});
    }
    if (intent.access != Access::read && dependencies.before == Content::good &&
        (operand.directory == nullptr || !operand.directory->missing(operand.region, holder).empty()))
        dependencies.before = Content::absent;
}

void Mover::record(const Operand& operand, const Intent& intent, StepId step) {
    Holder& holder = *operand.holder;
    if (Journal* journal = journal_for(operand); journal != nullptr && !in_application(operand))
        journal->add(Journal::Used{operand, intent, step});
    uses_of(holder).record(operand.region, holder.shift(), for_holder(operand, intent), step, holder.site.node, graph_);
}

void Mover::outlive(Holder& mirror, StepId free) {
    mirror.twin = nullptr;
    address_space_.uses.record(mirror.extent, mirror.shift(), {Access::read}, free, NodeId::application, graph_);
}

FateRef Mover::fate_of_write(const TaskOrder& order, Planned& planned, bool lasting) {
    if (!lasting) return std::make_shared<Fate>();
    if (!planned.writes) planned.writes = std::make_shared<Fate>();
    return order.several_writes ? std::make_shared<Fate>(Fate{.command = planned.writes}) : planned.writes;
}

void Mover::record_write(const Operand& operand, const Region& overwritten, StepId step, const FateRef& fate) {
    if (Journal* journal = journal_for(operand))
        journal->add(Journal::Written{operand, overwritten, step, fate->command != nullptr});
    graph_.watch(step, operand.holder->site.node, fate, operand.root);
    operand.directory->change(Change::modify, operand.region - overwritten, *operand.holder, fate);
    operand.directory->change(Change::overwrite, overwritten, *operand.holder, fate);
}

StepGraph::Transfer Mover::carry(const Operand& from, const Operand& to, Dependencies&& sending,
                                 Dependencies&& receiving, StepFlags flags) {
    if (from.holder->site == to.holder->site) {
        receiving.add(sending.waits);
        receiving.prevent(sending.status);
        const StepId step =
            graph_.emit(to.holder->site.node, op::Copy{locate(from), locate(to)}, std::move(receiving), flags);
        return {step, step};
    }
    const uint64_t size = from.region.size();
    const bool metered = !in_application(from) && !in_application(to) &&
                         from.holder->site.node != to.holder->site.node && meter_.count(flags.counted ? 0 : size) &&
                         !graph_.lost(to.holder->site.node);
    flags.timed = flags.timed || time_transfers_ || metered;
    const StepGraph::Transfer transfer =
        graph_.emit_transfer({from.holder->site.node, locate(from), std::move(sending)},
                             {to.holder->site.node, locate(to), std::move(receiving), flags},
                             from.root != RootId::none ? from.root : to.root);
    if (metered) meter_.expect(transfer.receive, size, from.holder->site.machine != to.holder->site.machine);
    return transfer;
}

void Mover::carry_events(const Waits& events, Waits& sending) {
    for (size_t i = 0; i < std::min<size_t>(events.size(), 4); ++i)
        for (Wait& wait : sending)
            if (wait.step == events[i].step && has(wait.kind, WaitKind::input)) wait.kind = wait.kind | events[i].kind;
    if (!events.empty() && events.back().step == Journal::turn_mark.step) sending.push_back(Journal::events_mark);
}

void Mover::record(const Hop& hop, StepGraph::Transfer transfer) {
    Holder& source = *hop.from.holder;
    Holder& target = *hop.to.holder;
    record(hop.from, {Access::read}, transfer.send);
    record(hop.to, {Access::overwrite}, transfer.receive);
    const int round = (graph_.running(source.last_transfer) ? source.round : 0) + 1;
    source.round = static_cast<uint8_t>(std::min(round, UINT8_MAX));
    const int delay = hop.to.region.size() <= small_transfer ? sends_in_a_hop : 0;
    const int busy_until = graph_.running(target.last_transfer) ? target.round : 0;
    target.round = static_cast<uint8_t>(std::min(std::max(round + delay, busy_until), UINT8_MAX));
    source.last_transfer = transfer.send;
    target.last_transfer = transfer.receive;
}

void Mover::record_copies(const Operand& bytes, const Arrivals& arrivals, FateRef fate) {
    if (Journal* journal = journal_for(bytes)) journal->add(Journal::Copied{bytes, arrivals});
    Few<Holder*, 1> targets;
    for (const auto& [holder, step] : arrivals) {
        graph_.watch(step, holder->site.node, fate, bytes.root);
        targets.push_back(holder);
    }
    bytes.directory->change(Change::copy, bytes.region, {targets.data(), targets.size()}, std::move(fate));
}

void Mover::replicate(Replication&& replication, const Waits& events) {
    Arrivals arrivals;
    for (const Hop& hop : replication) {
        Dependencies sending;
        Dependencies receiving;
        depend(hop.from, {Access::read}, sending);
        depend(hop.to, {Access::overwrite}, receiving);
        carry_events(events, sending.waits);
        const StepGraph::Transfer transfer = carry(hop.from, hop.to, std::move(sending), std::move(receiving), {});
        record(hop, transfer);
        arrivals.emplace_back(hop.to.holder, transfer.receive);
    }
    record_copies(replication.front().to, arrivals, std::make_shared<Fate>());
}

Status Mover::fetch(const Operand& target, const Holder* preferred, const Waits& events) {
    find_sources(target, preferred);
    return fetch_from_sources(target, events);
}

void Mover::find_sources(const Operand& target, const Holder* preferred) {
    sources_.clear();
    for (const Block& block : target.region.blocks())
        target.directory->find_sources(block, target.holder->site, target.holder, preferred, sources_);
}

// No target takes a share from another that has yet to get it.
Status Mover::exchange(const Operand& bytes, const std::vector<Holder*>& targets) {
    std::vector<std::vector<Directory::Source>> found;
    for (Holder* target : targets) {
        find_sources(bytes.at(target), nullptr);
        found.push_back(sources_);
    }
    Status status = CL_SUCCESS;
    for (size_t i = 0; i < targets.size(); ++i) {
        sources_ = std::move(found[i]);
        if (const Status fetched = fetch_from_sources(bytes.at(targets[i]), {}); fetched != CL_SUCCESS)
            status = fetched;
    }
    return status;
}

Status Mover::fetch_from_sources(const Operand& target, const Waits& events) {
    Directory& directory = *target.directory;
    std::erase_if(sources_, [&](const Directory::Source& source) { return source.holder == target.holder; });
    const auto by_source = [](const Directory::Source& a, const Directory::Source& b) {
        return source_key(a.holder, a.failure) < source_key(b.holder, b.failure);
    };
    if (!std::is_sorted(sources_.begin(), sources_.end(), by_source))
        std::stable_sort(sources_.begin(), sources_.end(), by_source);

    Status status = CL_SUCCESS;
    for (auto next = sources_.begin(); next != sources_.end();) {
        const Directory::Source first = *next;
        Operand from{target.root, &directory, first.holder};
        for (; next != sources_.end() && !by_source(first, *next); ++next) from.region.append(next->block);
        if (first.failure != CL_SUCCESS) {
            status = first.failure;
        } else if (first.holder == nullptr) {
            directory.change(Change::claim, from.region, *target.holder);
        } else {
            Replication replication;
            replication.push_back({from, from.at(target.holder)});
            replicate(std::move(replication), events);
        }
    }
    return status;
}

Status Mover::broadcast(const Operand& bytes, std::vector<Holder*> targets, uint64_t unit) {
    Directory& directory = *bytes.directory;
    const uint64_t size = bytes.region.size();
    std::unordered_map<const Holder*, uint64_t> held;
    directory.visit_copies(bytes.region,
                           [&](const Block& part, const Holder& holder) { held[&holder] += part.size(); });
    const size_t owners = held.size();
    std::stable_sort(targets.begin(), targets.end(), [&](const Holder* a, const Holder* b) {
        return std::pair(held[b], a->site.machine) < std::pair(held[a], b->site.machine);
    });
    if (held[targets.back()] == size) return CL_SUCCESS;

    // Where many own a share each, large shares go from each to each. Small ones are gathered and then passed on whole,
    // which takes two transfers for each target and not one for each pair.
    const bool scattered = owners > 4 && targets.size() > 4 && held[targets[targets.size() / 2]] < size / 2;
    if (targets.size() == 1 || (scattered && size / owners > small_transfer)) return exchange(bytes, targets);
    const Range hull = bytes.region.hull();
    const uint64_t chunk = round_up(std::clamp(size / 16, largest_chunk_ / 8, largest_chunk_), unit);
    const Broadcast tree(hull, bytes.region.contiguous() ? chunk : hull.size(), targets.size());
    Status status = CL_SUCCESS;
    for (const Range range : tree.chunks) {
        const Operand part = bytes.with(bytes.region & range);
        const Status gathered = fetch(part.at(targets[0]));
        if (gathered != CL_SUCCESS) status = gathered;
        if (scattered && gathered == CL_SUCCESS) {
            Replication replication;
            for (size_t i = 1; i < targets.size(); ++i)
                replication.push_back({part.at(targets[tree.parent(i)]), part.at(targets[i])});
            replicate(std::move(replication));
            continue;
        }
        for (size_t i = 1; i < targets.size(); ++i) fetch(part.at(targets[i]), targets[tree.parent(i)]);
    }
    return status;
}

std::vector<Mover::Part> Mover::parts_of_copy(const Operand& from, const Operand& to, const Site& site) {
    if (from.directory == nullptr) return {{from, to}};
    std::vector<Part> parts;
    std::map<decltype(source_key(nullptr, 0)), size_t> positions;
    for (const BlockPair& pair : pair_up(block_list(from.region), block_list(to.region))) {
        sources_.clear();
        from.directory->find_sources(pair.from, site, from.holder, nullptr, sources_);
        for (const Directory::Source& source : sources_) {
            const auto [position, added] = positions.emplace(source_key(source.holder, source.failure), parts.size());
            if (added) parts.push_back({{from.root, from.directory, source.holder}, to.with({}), source.failure});
            Part& part = parts[position->second];
            part.from.region.append(source.block);
            for (const Block& block : counterpart(pair, source.block)) part.to.region.append(block);
        }
    }
    if (parts.size() == 1) parts[0] = {from.at(parts[0].from.holder), to, parts[0].failure};
    return parts;
}

void Mover::copy(const Operand& from, const Operand& to, TaskOrder order, Planned& planned) {
    const std::vector<Part> parts = parts_of_copy(from, to, order.site);
    order.several_writes = order.several_writes || parts.size() > 1;
    order.flags.counted = order.flags.counted && parts.size() == 1;
    for (const Part& part : parts) copy_part(part, order, planned);
}

void Mover::copy_part(const Part& part, const TaskOrder& order, Planned& planned) {
    // Bytes may land in the application before the command's turn has come: it must not look until the command is
    // complete. Later commands then need not wait for the host.
    const bool to_application = in_application(part.to);
    const Intent writing = order.intent(Access::overwrite);
    Dependencies receiving = order.writing(to_application ? Waits() : order.waits);
    receiving.lose_input(part.failure);
    depend(part.to, writing, receiving);

    StepGraph::Transfer transfer;
    bool sent_in_turn = false;
    if (part.from.holder == nullptr) {
        if (Journal* journal = journal_for(part.from)) receiving.waits.push_back(journal->mark_of({part.from}));
        const op::Fill zeros{locate(part.to), Bytes(1)};
        transfer.send = transfer.receive =
            graph_.emit(part.to.holder->site.node, zeros, std::move(receiving), order.flags);
    } else {
        sent_in_turn = part.from.holder->site == order.site;
        const Intent reading = sent_in_turn ? order.intent(Access::read) : Intent{};
        Dependencies sending{sent_in_turn ? order.waits : Waits()};
        depend(part.from, reading, sending);
        transfer = carry(part.from, part.to, std::move(sending), std::move(receiving), order.flags);
        record(part.from, reading, transfer.send);
    }
    record(part.to, writing, transfer.receive);
    if (part.to.directory != nullptr)
        record_write(part.to, part.to.region, transfer.receive, fate_of_write(order, planned, !part.to.temporary));

    // A lost rank's step ends at once, and the application may free its memory as soon as the command has.
    if (part.from.directory == nullptr) planned.final.push_back(transfer.send);
    if (!to_application) return planned.add(transfer.receive);
    planned.final.push_back(transfer.receive);
    planned.order.push_back(transfer.send);
    const auto running = [&](const Wait& wait) {
        return graph_.running(wait.step) || wait.step == Journal::turn_mark.step;
    };
    if (!sent_in_turn && std::any_of(order.waits.begin(), order.waits.end(), running))
        planned.order.push_back(graph_.emit(order.site.node, op::Join{}, {order.waits}));
}

}  // namespace flotilla
