// The unfinished steps that read or write some bytes of one allocation, and which of them a new step must wait for.
#pragma once
#include "host/planner/step_graph.hpp"
#include "host/planner/tasks.hpp"

namespace flotilla {

// An in-order queue. Its later commands come after its earlier ones with no help from the planner.
enum class LaneId : uint32_t { none = 0 };

// How a step is about to use bytes.
struct Intent {
    Access access = Access::read;
    // False for an application's own command, which its queues and events order against its other commands. True for
    // what the planner adds, which waits for every conflicting use and is waited for.
    bool ordered = true;
    LaneId lane = LaneId::none;
    uint8_t round = 0;  // of a transfer in the tree that spreads its bytes
    bool wary = false;  // its queue and events order it through another rank, so it waits for conflicting uses itself
};

class Uses {
public:
    void collect_waits(const Intent& intent, Waits& waits) const;
    void record(const Intent& intent, StepId step, NodeId node, StepGraph& graph);

    // Forgets finished steps, but for failed ones whose bytes are still there.
    void prune(const StepGraph& graph);
    // Forgets the failed ones too, for bytes that the application owns and may have replaced since.
    void forget_finished(const StepGraph& graph);
    // The bytes have been replaced, so their producers' failure no longer matters.
    void forget_producers();

    bool empty() const { return uses_.empty(); }
    bool spoiled(const StepGraph& graph) const;
    // The latest round of unfinished transfers to or from here.
    uint8_t round() const;

    bool operator==(const Uses&) const = default;

private:
    struct Use {
        StepId step{};
        LaneId lane{};
        bool writes = false;
        bool ordered = false;
        bool produced = false;  // the present bytes come from it
        uint8_t round = 0;
        bool operator==(const Use&) const = default;
    };

    void fold(NodeId node, StepGraph& graph);

    Few<Use, 2> uses_;
};

}  // namespace flotilla
