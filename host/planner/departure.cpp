// Storage's part for departures.
#include "host/planner/storage.hpp"

namespace flotilla {

namespace {

bool have_ended(std::vector<FateRef>& fates) {
    while (!fates.empty() && fates.back()->unfinished == 0) fates.pop_back();
    return fates.empty();
}

}  // namespace

void Storage::hold_back(RankHolder& holder, size_t memory, StepId gate, std::vector<FateRef>&& doubts) {
    RootState& root = *holder.root;
    std::vector<FateRef> all = root.directory.doubts(holder);
    const auto drop = std::make_shared<Fate>(Fate{.unfinished = 1});
    root.directory.change(Directory::Change::drop, holder.extent, holder, drop);
    root.departures[holder.site.node].push_back({std::move(static_cast<Holder&>(holder)), memory, gate, drop,
                                                 std::move(doubts), std::move(all), root.directory.in_doubt()});
    ++departure_count_;
}

void Storage::settle(RootState& root, bool surprised) {
    root.directory.settle(surprised);
    if (root.departures.empty()) return;
    if (surprised) {
        root.endangered = true;
        for (auto& [node, departures] : root.departures)
            for (auto next = departures.rbegin(); next != departures.rend() && !next->surprised; ++next)
                next->surprised = true;
    }
    // One may be among the doubts of another.
    for (size_t before = SIZE_MAX; std::exchange(before, departure_count_) != departure_count_;) {
        for (auto& [node, departures] : root.departures)
            for (; !departures.empty() && may_depart(root, departures.front()); departures.pop_front())
                let_go(departures.front());
    }
    std::erase_if(root.departures, [](const auto& entry) { return entry.second.empty(); });
    root.directory.settle(false);
}

bool Storage::may_depart(RootState& root, Departure& departure) {
    if (!have_ended(departure.doubts)) return false;
    if (!departure.surprised || departure.rescue != StepId::none) return true;
    if (!have_ended(departure.all_doubts)) return false;
    if (!root.directory.fatal_drops(departure.drop.get()).empty()) rescue(root, departure);
    return true;
}

// A command that is planned now must find the bytes, though the departures have yet to be decided.
void Storage::rescue_last_copies(RootState& root) {
    root.endangered = false;
    if (root.departures.empty()) return;
    const std::set<const Fate*> fatal = root.directory.fatal_drops();
    for (auto& [node, departures] : root.departures)
        for (Departure& departure : departures)
            if (fatal.contains(departure.drop.get())) rescue(root, departure);
}

void Storage::rescue(RootState& root, Departure& departure) {
    Holder& holder = departure.holder;
    const NodeId node = holder.site.node;
    if (graph_.lost(node)) return;
    RankHolder& heir =
        allocate(stores_[departure.memory], {.root = &root, .extent = holder.extent, .stretches = holder.stretches});

    // It copies whatever the earlier steps leave. The heir's readers ask those whether that is good.
    Dependencies sending{{}, holder.failure()};
    holder.uses.collect_waits(all_bytes, 0, {Access::overwrite}, sending.waits);
    for (Wait& wait : sending.waits) wait.kind = WaitKind::after;
    sending.waits.push_back({holder.created, WaitKind::needs});
    heir.uses = std::move(holder.uses);
    const std::vector<Block> all{{0, holder.size()}};
    const StepGraph::Transfer transfer =
        graph_.emit_transfer({node, {holder.allocation, all}, std::move(sending)},
                             {node, {heir.allocation, all}, {{{heir.created, WaitKind::needs}}}}, root.id);

    heir.created = departure.rescue = transfer.receive;
    heir.creation = departure.drop;
    graph_.watch(transfer.receive, node, departure.drop, root.id);
    root.directory.bequeath(*departure.drop, heir);
}

void Storage::let_go(Departure& departure) {
    const NodeId node = departure.holder.site.node;
    if (!graph_.lost(node))
        graph_.emit(NodeId::application, op::Send{{}, node, departure.gate}, {{{departure.rescue}}});
    departure.drop->note(Ending::done, CL_SUCCESS);
    --departure_count_;
}

}  // namespace flotilla
