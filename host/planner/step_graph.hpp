// Numbers the steps, knows which have not finished, and turns a wait for a step of another node into a message.
#pragma once
#include <set>
#include <unordered_map>

#include "runtime/protocol/steps.hpp"

namespace flotilla {

struct PlannedStep {
    NodeId node{};
    Step step;
    RootId root{};  // whose bytes a Receive brings, for traces
};

struct StepFlags {
    bool urgent = false;
    bool timed = false;
};

class StepGraph {
public:
    // The steps that it waits for may be on any node, and may have finished.
    StepId emit(NodeId node, Operation&& operation, Waits waits, StepFlags flags = {});

    struct End {
        NodeId node{};
        Location location;
        Waits waits;
        StepFlags flags;
    };
    struct Transfer {
        StepId send{};
        StepId receive{};
    };
    Transfer emit_transfer(End&& from, End&& to, RootId root);

    // What was emitted since the caller last emptied this.
    std::vector<PlannedStep>& output() { return output_; }

    // False if the step was not running.
    bool finish(StepId step, Status status);
    // Fails the node's unfinished steps and gives them. Later steps for it fail at once and are not output.
    std::vector<StepId> lose(NodeId node);

    bool running(StepId step) const { return running_.contains(step); }
    // Nothing once it has finished.
    std::optional<NodeId> node_of(StepId step) const;
    Status failure(StepId step) const;
    bool lost(NodeId node) const { return !lost_.empty() && lost_.contains(node); }
    // The memory that unfinished steps can take up at the ranks, in units of about one plain step.
    uint64_t backlog() const { return backlog_; }
    // Bytes that unfinished steps are to send from a node.
    uint64_t sending(NodeId node) const;

private:
    struct Running {
        NodeId node{};
        uint64_t sends = 0;
        StepIds implied;  // the steps that a Receive's Send needs
    };

    Step localise(NodeId node, Waits waits, StepFlags flags);
    StepId add(NodeId node, Step&& step, RootId root = {});
    bool implied(StepId remote, const Waits& local) const;

    StepId last_{};
    std::unordered_map<StepId, Running> running_;
    std::unordered_map<StepId, Status> failed_;
    std::unordered_map<NodeId, uint64_t> sending_;
    std::set<NodeId> lost_;
    uint64_t backlog_ = 0;
    std::vector<PlannedStep> output_;
};

}  // namespace flotilla
