#include "host/planner/templates/turns.hpp"

namespace flotilla {

namespace {

// A fence from before the loop is passed on for as long as no command of the lane sets a new one.
bool has_outer_fence(std::span<const Recording> round, const StepGraph& graph) {
    std::set<LaneId> fenced;
    for (const Recording& command : round)
        if (const Likeness& like = command.likeness; like.strict || !like.events.empty())
            fenced.insert(like.lanes.begin(), like.lanes.end());
    const auto is_outer = [&](StepId step) { return step < round.front().journal.first() && graph.running(step); };
    return std::ranges::any_of(round, [&](const Recording& command) {
        return std::ranges::any_of(command.fence, is_outer) &&
               !std::ranges::all_of(command.likeness.lanes, [&](LaneId lane) { return fenced.contains(lane); });
    });
}

}  // namespace

std::optional<Turns> turns_of(std::span<const Recording> round, const StepGraph& graph) {
    if (has_outer_fence(round, graph)) return std::nullopt;
    const size_t period = round.size();
    Turns turns;
    std::map<LaneId, size_t> latest;
    std::vector<std::map<size_t, size_t>> fences(3 * period);  // commands, by their positions
    std::vector<std::vector<Turns::Awaited>> awaited(3 * period);
    for (size_t index = 0; index < 3 * period; ++index) {
        const Recording& command = round[index % period];
        const Likeness& like = command.likeness;
        for (const uint64_t back : like.events) awaited[index].push_back({back, WaitKind::needs});
        std::set<size_t> predecessors;
        for (const LaneId lane : like.lanes)
            if (const auto [entry, first] = latest.try_emplace(lane, index); !first && entry->second != index)
                predecessors.insert(std::exchange(entry->second, index));
        for (const size_t before : predecessors) {
            const bool waits = like.strict || (command.device && command.device == round[before % period].device);
            turns.overtakes = turns.overtakes || !waits;
            if (waits) awaited[index].push_back({index - before});
            for (const auto& [position, fence] : fences[before]) {
                if (!waits) awaited[index].push_back({index - fence});
                fences[index][position] = std::max(fences[index][position], fence);
            }
        }
        if (like.strict || !like.events.empty()) fences[index] = {{index % period, index}};
    }
    for (size_t position = 0; position < period; ++position) {
        std::vector<Turns::Awaited>& last = awaited[2 * period + position];
        const auto too_early = [&](const Turns::Awaited& each) { return each.back > period; };
        if (last != awaited[period + position] || std::ranges::any_of(last, too_early)) return std::nullopt;
        for (Turns::Awaited& each : last) each.completion = round[position].likeness.strict && turns.overtakes;
        turns.awaited.push_back(std::move(last));
    }
    return turns;
}

}  // namespace flotilla
