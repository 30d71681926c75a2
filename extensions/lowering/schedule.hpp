// The moves that collectives are made of. Members are named by their position in the team.
#pragma once
#include "extensions/lowering/team.hpp"
#include "host/planner/broadcast.hpp"

namespace flotilla::collectives {

class Schedule {
public:
    explicit Schedule(const Team& team);

    // The members in rank order, so that a ring through them enters and leaves each rank once.
    const std::vector<size_t>& ring() const { return ring_; }

    // Cuts `size` bytes into about `wanted` pieces, as far as the tuning allows.
    std::vector<Range> segments(uint64_t size, uint64_t wanted) const;

    void add(size_t member, Action&& action);

    // The bytes land on the member's device. If `from` is `to`, they are only made valid there.
    void deliver(At from, At to, uint64_t size, size_t member);

    // Passes `part` of the destinations round the ring, from the member at `position`, who has it.
    void relay(size_t position, Ats dst, Range part);

    // Brings `size` bytes to the destinations of the members from `first` on, through a pipelined chain or tree.
    void spread(At src, std::optional<NodeId> home, Ats dst, uint64_t size, size_t first = 0);

    std::vector<Task> take() { return std::move(tasks_); }

private:
    struct Hop {
        At from;
        size_t member = 0;
    };

    uint64_t segment_size(uint64_t size, uint64_t wanted) const;
    std::vector<Hop> tree(At src, std::optional<NodeId> home, Ats dst, std::vector<size_t> targets,
                          const Broadcast& shape) const;

    const Team& team_;
    std::vector<size_t> ring_;
    std::vector<Task> tasks_;
};

}  // namespace flotilla::collectives
