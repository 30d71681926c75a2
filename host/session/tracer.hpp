// Turns finished commands and transfers into the spans of --trace and --summary. Guarded by the session's lock.
#pragma once
#include "host/session/command_graph.hpp"

namespace flotilla {

class Tracer {
public:
    void step_planned(const PlannedStep& planned);
    void step_finished(const Outcome& outcome);
    void command_completed(const Command& command);
    void root_created(RootId root, uint64_t size) { root_sizes_[root] = size; }
    void root_retired(RootId root) { root_sizes_.erase(root); }

    std::vector<control::Span>& spans() { return spans_; }

private:
    std::unordered_map<RootId, uint64_t> root_sizes_;
    std::unordered_map<StepId, control::Span> transfers_;
    // The transfers that a step waits for, until it finishes, and then until its command does.
    std::unordered_map<StepId, std::vector<uint64_t>> awaited_;
    std::vector<control::Span> spans_;
    uint64_t further_spans_ = 0;  // those after a command's first
};

}  // namespace flotilla
