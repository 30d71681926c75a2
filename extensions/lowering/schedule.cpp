#include "extensions/lowering/schedule.hpp"

#include <bit>
#include <map>
#include <numeric>
#include <set>

namespace flotilla::collectives {

Schedule::Schedule(const Team& team) : team_(team), ring_(team.size()) {
    std::iota(ring_.begin(), ring_.end(), 0);
    std::stable_sort(ring_.begin(), ring_.end(),
                     [&](size_t a, size_t b) { return team.members[a].rank < team.members[b].rank; });
}

uint64_t Schedule::segment_size(uint64_t size, uint64_t wanted) const {
    return std::clamp(std::bit_floor(size / wanted), team_.tuning.segment / 8, team_.tuning.segment);
}

std::vector<Range> Schedule::segments(uint64_t size, uint64_t wanted) const {
    return chunks_of({0, size}, segment_size(size, wanted));
}

void Schedule::add(size_t member, Action&& action) {
    tasks_.push_back({team_.members[member].device, std::move(action)});
}

void Schedule::deliver(At from, At to, uint64_t size, size_t member) {
    if (size == 0) return;
    if (from == to) add(member, task::Place{to.root, Range::sized(to.offset, size), {team_.members[member].device}});
    else add(member, task::Copy{{from.root, {from.offset, size}}, {to.root, {to.offset, size}}});
}

void Schedule::relay(size_t position, Ats dst, Range part) {
    At last = dst[ring_[position]];
    std::set<At> written{last};
    for (size_t step = 1; step < ring_.size(); ++step) {
        const size_t member = ring_[(position + step) % ring_.size()];
        // Writing a destination that members share a second time would take it away from the first.
        const At from = written.insert(dst[member]).second ? last : dst[member];
        deliver(from + part.begin, dst[member] + part.begin, part.size(), member);
        last = dst[member];
    }
}

// The tree is one of ranks: a rank's first member gets the bytes, and its others take them from that one.
std::vector<Schedule::Hop> Schedule::tree(At src, std::optional<NodeId> home, Ats dst, std::vector<size_t> targets,
                                          const Broadcast& shape) const {
    std::stable_partition(targets.begin(), targets.end(),
                          [&](size_t member) { return team_.members[member].rank == home; });
    std::vector<At> leaders;
    if (home) leaders.push_back(src);
    std::optional<NodeId> rank = home;
    std::vector<Hop> hops;
    for (const size_t member : targets) {
        if (team_.members[member].rank == rank) {
            hops.push_back({leaders.back(), member});
            continue;
        }
        hops.push_back({leaders.empty() ? src : leaders[shape.parent(leaders.size())], member});
        leaders.push_back(dst[member]);
        rank = team_.members[member].rank;
    }
    return hops;
}

void Schedule::spread(At src, std::optional<NodeId> home, Ats dst, uint64_t size, size_t first) {
    std::vector<size_t> targets;
    std::map<At, std::vector<DeviceId>> sharers{{src, {}}};
    for (const size_t member : ring_) {
        if (member < first) continue;
        const auto [entry, added] = sharers.try_emplace(dst[member]);
        if (added) targets.push_back(member);
        else entry->second.push_back(team_.members[member].device);
    }

    const Broadcast shape({0, size}, segment_size(size, 4 * team_.size()), targets.size());
    const std::vector<Hop> hops = tree(src, home, dst, std::move(targets), shape);
    for (const Range part : shape.chunks)
        for (const Hop& hop : hops)
            deliver(hop.from + part.begin, dst[hop.member] + part.begin, part.size(), hop.member);

    for (auto& [at, devices] : sharers) {
        if (devices.empty() || size == 0) continue;
        const DeviceId device = devices.front();
        tasks_.push_back({device, task::Place{at.root, Range::sized(at.offset, size), std::move(devices)}});
    }
}

}  // namespace flotilla::collectives
