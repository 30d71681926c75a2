// What the planner is told of a command besides its tasks.
#pragma once
#include "host/planner/uses.hpp"

namespace flotilla {

// Waiting for more of a command's steps than this, from each of many devices, would take a signal for each pair.
inline constexpr size_t most_awaited_steps = 4;

// What is known of a command's unfinished predecessors, as far as it tells whether queues and events alone keep the
// command behind them all.
class Ancestry {
public:
    void add(NodeId node) {
        if (node == NodeId::application) return;
        several_ranks_ = several_ranks_ || (rank_ != NodeId::application && rank_ != node);
        rank_ = node;
    }
    void add(const Ancestry& other) {
        add(other.rank_);
        several_ranks_ = several_ranks_ || other.several_ranks_;
        overtaken_ = overtaken_ || other.overtaken_;
    }
    // The command may start before a predecessor has ended.
    void overtake() { overtaken_ = true; }
    bool overtaken() const { return overtaken_; }

    // A lost rank's steps end at once, whatever they waited for, so an order that passes through another is not enough.
    bool keeps_order_on(NodeId rank) const {
        return !overtaken_ && !several_ranks_ && (rank_ == NodeId::application || rank_ == rank);
    }

private:
    NodeId rank_ = NodeId::application;
    bool several_ranks_ = false;
    bool overtaken_ = false;
};

// What a command has in common with those that one template can serve.
struct Likeness {
    Bytes key;                // all of it, the fields below included, but for the address
    Few<LaneId, 1> lanes;     // those that are in order
    Few<uint64_t, 2> events;  // how many commands before it each was planned
    bool strict = false;      // nothing overtakes it, and it overtakes nothing
    uint64_t address = 0;     // of the application's memory that it reads or writes
};

// A command's place in the application's order.
struct CommandOrder {
    Waits waits;
    LaneId lane = LaneId::none;
    StepFlags flags;
    Ancestry ancestry;
    bool unqueued = false;  // it has no queue or events, so only its bytes keep it in order

    const Likeness* likeness = nullptr;  // null if no template can serve it
    std::optional<DeviceId> device;      // if all its tasks are on one
    StepIds fence;                       // what later commands of its lanes must not overtake
};

}  // namespace flotilla
