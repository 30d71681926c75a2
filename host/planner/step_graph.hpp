// Numbers the steps, knows which have not finished, and turns a wait for a step of another node into a message.
#pragma once
#include <array>
#include <set>
#include <unordered_map>

#include "host/planner/fate.hpp"
#include "host/planner/step_table.hpp"

namespace flotilla {

struct StepFlags {
    bool urgent = false;
    bool timed = false;
    bool counted = false;     // for the receiving end of a transfer; see op::Send
    bool of_command = false;  // `urgent` and `timed` are as its command has asked
    bool of_program = false;  // a kernel is the one that the command names, or a piece of that
};

// What a new step depends on. The steps may be on any node. One that has finished counts for nothing, so whoever names
// it has taken its failure into `status`.
struct Dependencies {
    Waits waits;
    Status status = CL_SUCCESS;        // an error if it cannot start
    bool input_lost = false;           // that is why
    Content before = Content::absent;  // see Step

    void add(const Waits& more) { waits.insert(waits.end(), more.begin(), more.end()); }
    void prevent(Status cause) {
        if (cause == CL_SUCCESS) return;
        status = cause;
        input_lost = false;
    }
    void lose_input(Status cause) {
        if (cause == CL_SUCCESS || status != CL_SUCCESS) return;
        status = cause;
        input_lost = true;
    }
};

struct PlannedStep {
    PlannedStep(NodeId on, Step&& made, RootId of) : node(on), step(std::move(made)), root(of) {}
    PlannedStep(NodeId on, StepId id, Operation&& operation, Dependencies&& dependencies, StepFlags flags, RootId of)
        : node(on),
          step{id,
               std::move(dependencies.waits),
               dependencies.status,
               dependencies.input_lost,
               dependencies.before,
               flags.urgent,
               flags.timed,
               std::move(operation)},
          root(of) {}

    NodeId node;
    Step step;
    RootId root;  // whose bytes a Receive brings, for traces
};

class Journal;

class StepGraph {
public:
    // The memory that a node's unfinished steps may take up, in units of about one plain step.
    static constexpr uint64_t most_backlog = 32768;
    // A small transfer's bytes wait at the receiver until it is ready, so they count too.
    static uint64_t backlog_weight(uint64_t sends) { return 1 + (sends <= 64_KiB ? sends / 4_KiB : 0); }

    StepId emit(NodeId node, Operation&& operation, Dependencies&& dependencies, StepFlags flags = {});

    struct End {
        NodeId node{};
        Location location;
        Dependencies&& dependencies;
        StepFlags flags;
    };
    struct Transfer {
        StepId send{};
        StepId receive{};
    };
    Transfer emit_transfer(End&& from, End&& to, RootId root);

    // While it has one, it notes there what it is given.
    void set_journal(Journal* journal) { journal_ = journal; }
    Journal* journal() const { return journal_; }

    // For a replay: numbers that many steps, and gives the first. One of those is running once it is assumed to be, or
    // if it is the application's, once it is emitted.
    StepId reserve(uint64_t count) { return std::exchange(last_, last_ + count) + 1; }
    void assume(StepId step, NodeId node, uint64_t weight) { enter(step, node, 0, weight); }
    void emit_reserved(Step&& step, RootId root);
    StepId next() const { return last_ + 1; }
    StepId last_on_ranks() const { return last_on_ranks_; }  // that it has emitted

    // Has a step of the node count towards `fate`, which is the only one for it, and concern `root`. Unless it is
    // running, it was done, or was emitted after the node was lost.
    void watch(StepId step, NodeId node, const FateRef& fate, RootId root = RootId::none);

    // What was emitted since the caller last emptied this.
    std::vector<PlannedStep>& output() { return output_; }

    // Adds the roots that the step's end concerns. False if it was not running.
    using Roots = Few<RootId, 2>;
    bool finish(StepId step, Ending ending, Status status, Roots& concerned);
    // Gives the node's unfinished steps, which the caller finishes. Later steps for it are lost at once.
    std::vector<StepId> lose(NodeId node);

    bool running(StepId step) const { return running_.find(step) != nullptr; }
    // Nothing once it has finished.
    std::optional<NodeId> node_of(StepId step) const;
    size_t lost_count() const { return lost_.size(); }
    bool lost(NodeId node) const { return !lost_.empty() && lost_.contains(node); }
    size_t unfinished() const { return running_.size(); }
    // Whether some node has passed `most_backlog`, and has not yet caught up a little.
    bool congested() const { return congested_nodes_ > 0; }
    // Bytes that unfinished steps are to send from a node.
    uint64_t sending(NodeId node) const;

private:
    using Implied = std::array<Wait, 4>;
    struct Running {
        NodeId node{};
        uint32_t weight = 0;
        uint64_t sends = 0;
        Implied implied{};  // of a Receive: some of what its Send waits for
        FateRef fate;
        Roots roots;
    };
    struct Load {
        uint64_t backlog = 0;
        uint64_t sending = 0;
        bool congested = false;
    };

    Transfer add_transfer(End&& from, End&& to, RootId root);
    void enter(StepId step, NodeId node, uint64_t sends, uint64_t weight);
    void localise(NodeId node, Waits& waits);
    StepId add(NodeId node, Operation&& operation, Dependencies&& dependencies, StepFlags flags, RootId root = {});
    bool implied(const Wait& remote, const Waits& local) const;

    StepId last_{};
    StepId last_on_ranks_{};
    Journal* journal_ = nullptr;
    StepTable<Running> running_;
    std::vector<Load> loads_;  // see index_of
    std::set<NodeId> lost_;
    size_t congested_nodes_ = 0;
    std::vector<PlannedStep> output_;
};

}  // namespace flotilla
