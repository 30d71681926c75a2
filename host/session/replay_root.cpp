#include "host/session/replay_root.hpp"

namespace flotilla {

uint64_t ReplayRoot::replays_before_steps_of(NodeId rank) const {
    const auto end = ends_.find(rank);
    return end != ends_.end() ? *end->second : 0;
}

void ReplayRoot::install(Template& made) {
    latest_end_ = std::make_shared<uint64_t>(made.first);
    for (auto& [rank, part] : std::exchange(made.parts, {})) {
        part.replays = replays_before_steps_of(rank);
        part.first = made.first;
        ends_[rank] = latest_end_;
        port_.send(rank, std::move(part));
    }
}

void ReplayRoot::send(Announcement&& announcement) {
    if (announcement.replay.number == announcement.replay.loop) install(*announcement.of);
    *latest_end_ = announcement.replay.number + 1;
    const StepId first = announcement.replay.first;
    Open& open = open_.emplace_hint(open_.end(), first, Open{std::move(announcement)})->second;
    open.told.replay.unheard = open_.begin()->first;
    for (const NodeId branch : open.told.command().branches) {
        open.awaited.push_back(branch);
        port_.send(branch, msg::Replay(open.told.replay));
    }
}

void ReplayRoot::take(NodeId from, Mark&& mark) {
    const auto found = open_.find(mark.first);
    // A mark may still come up a tree that has been given up.
    if (found == open_.end() || mark.alone != found->second.told.replay.alone) return;
    Open& open = found->second;
    expect(std::ranges::count(open.awaited, from) > 0, "rank {} has sent a mark that it does not owe", number(from));
    erase_where(open.awaited, [&](NodeId rank) { return rank == from; });
    for (Outcome& outcome : mark.outcomes) {
        expect(outcome.step >= mark.first && outcome.step < open.told.command().mark(mark.first),
               "a mark names step {}, which is of another command", number(outcome.step));
        open.outcomes.push_back(std::move(outcome));
    }
    finish_if_done(found);
}

void ReplayRoot::reroute(Open& open) {
    open.told.replay.alone = true;
    open.outcomes.clear();
    open.awaited.clear();
    for (const NodeId rank : open.told.command().ranks) {
        if (lost_.contains(rank)) continue;
        open.awaited.push_back(rank);
        port_.send(rank, msg::Replay(open.told.replay));
    }
}

void ReplayRoot::lose(NodeId rank) {
    lost_.insert(rank);
    std::vector<StepId> concerned;
    for (auto& [first, open] : open_) {
        const Template::Command& command = open.told.command();
        if (!std::ranges::binary_search(command.ranks, rank)) continue;
        concerned.push_back(first);
        if (command.branches.size() < command.ranks.size() && !open.told.replay.alone) reroute(open);
        erase_where(open.awaited, [&](NodeId other) { return other == rank; });
        const auto is_its = [&, start = first](const Outcome& outcome) {
            return command.steps[number(outcome.step) - number(start)].node == rank;
        };
        std::erase_if(open.outcomes, is_its);
        for (uint32_t offset = 0; offset < command.steps.size(); ++offset)
            if (command.steps[offset].node == rank)
                open.outcomes.push_back({first + offset, status_lost, Ending::lost});
    }
    for (const StepId first : concerned) finish_if_done(open_.find(first));
}

void ReplayRoot::finish_if_done(OpenMap::iterator open) {
    if (!open->second.awaited.empty()) return;
    auto entry = open_.extract(open);
    finished_(entry.mapped().told.command(), entry.key(), entry.mapped().outcomes);
}

msg::Parcel parcel_of(const Template::Gathering& gathering, StepId first, std::span<const Outcome> outcomes) {
    msg::Parcel parcel{first + gathering.receive, CL_SUCCESS, Bytes(gathering.size)};
    uint64_t filled = 0;
    for (const Outcome& outcome : outcomes) {
        const auto part = gathering.parts.find(static_cast<uint32_t>(number(outcome.step) - number(first)));
        if (part == gathering.parts.end()) continue;
        if (outcome.status != CL_SUCCESS) return {parcel.receive, outcome.status, {}, spoils(outcome.ending)};
        expect(outcome.gathered.size() == part->second.size(), "a part of a read has the wrong size");
        std::ranges::copy(outcome.gathered, parcel.bytes.begin() + static_cast<ptrdiff_t>(part->second.begin));
        filled += outcome.gathered.size();
    }
    expect(filled == gathering.size, "a part of a read is missing");
    return parcel;
}

}  // namespace flotilla
