#include "extensions/lowering/exchanges.hpp"

#include <set>

#include "extensions/lowering/schedule.hpp"

namespace flotilla::collectives {
namespace {

// Bruck's doubling, which suits any count: member i has the blocks from i on, and takes as many again in each round.
void gather_by_doubling(Schedule& schedule, Ats src, Ats dst, uint64_t size_each) {
    const size_t count = src.size();
    for (size_t i = 0; i < count; ++i) schedule.deliver(src[i], dst[i] + i * size_each, size_each, i);
    for (size_t held = 1; held < count; held *= 2) {
        for (size_t i = 0; i < count; ++i) {
            const size_t peer = (i + held) % count;
            const size_t blocks = std::min(held, count - held);
            const size_t before_wrap = std::min(blocks, count - peer);
            schedule.deliver(dst[peer] + peer * size_each, dst[i] + peer * size_each, before_wrap * size_each, i);
            schedule.deliver(dst[peer], dst[i], (blocks - before_wrap) * size_each, i);
        }
    }
}

void gather_by_ring(Schedule& schedule, Ats src, Ats dst, uint64_t size_each) {
    for (const Range part : schedule.segments(size_each, 2)) {
        for (size_t position = 0; position < src.size(); ++position) {
            const size_t owner = schedule.ring()[position];
            const Range block = Range::sized(owner * size_each + part.begin, part.size());
            schedule.deliver(src[owner] + part.begin, dst[owner] + block.begin, block.size(), owner);
            schedule.relay(position, dst, block);
        }
    }
}

}  // namespace

std::vector<Task> broadcast(const Team& team, At src, std::optional<NodeId> home, Ats dst, uint64_t size) {
    Schedule schedule(team);
    schedule.spread(src, home, dst, size);
    return schedule.take();
}

// Every block of a scatter or a gather crosses the root's link whatever the algorithm, and no send waits for another.
std::vector<Task> scatter(const Team& team, At src, Ats dst, uint64_t size_each) {
    Schedule schedule(team);
    for (size_t i = 0; i < team.size(); ++i) schedule.deliver(src + i * size_each, dst[i], size_each, i);
    return schedule.take();
}

std::vector<Task> gather(const Team& team, Ats src, At dst, uint64_t size_each) {
    Schedule schedule(team);
    for (size_t i = 0; i < team.size(); ++i) schedule.deliver(src[i], dst + i * size_each, size_each, 0);
    return schedule.take();
}

std::vector<Task> all_gather(const Team& team, Ats src, Ats dst, uint64_t size_each) {
    Schedule schedule(team);
    const bool distinct = std::set<At>(dst.begin(), dst.end()).size() == dst.size();
    if (size_each <= team.tuning.small && distinct) gather_by_doubling(schedule, src, dst, size_each);
    else gather_by_ring(schedule, src, dst, size_each);
    return schedule.take();
}

// In each round every member hears from a different one.
std::vector<Task> all_to_all(const Team& team, Ats src, Ats dst, std::span<const uint64_t> sizes) {
    Schedule schedule(team);
    const size_t count = team.size();
    for (size_t round = 1; round <= count; ++round) {
        for (size_t from = 0; from < count; ++from) {
            const size_t to = (from + round) % count;
            const size_t entry = from * count + to;
            schedule.deliver(src[entry], dst[entry], sizes[entry], to);
        }
    }
    return schedule.take();
}

}  // namespace flotilla::collectives
