// A template is a node's part of one round of a loop. The node keeps it, and makes each later command's steps from it
// when a replay names that command.
#pragma once
#include "runtime/protocol/steps.hpp"

namespace flotilla {

struct TemplateWait {
    uint32_t step = 0;  // in the node's template
    bool round_before = false;
    WaitKind kind = WaitKind::after;
};

struct TemplateStep {
    // Its id and a Send's `receive` count from its command's first step. Its own waits are for steps before the loop.
    Step step;
    Few<TemplateWait, 4> waits;
    StepId recorded{};  // its counterpart in the round that the template was made from, if it has one
    bool of_command = false;
    bool takes_values = false;  // it runs the program's kernel, or a piece of that
};

// A command that has steps on the node.
struct TemplateCommand {
    uint32_t position = 0;  // in the round
    uint32_t end = 0;       // of its steps in the template
    NodeId parent{};        // in the tree that its replays go down and its marks come up
    std::vector<NodeId> children;
};

// What one command of a loop has of its own.
struct Variation {
    bool urgent = false;
    bool timed = false;
    std::vector<std::pair<uint32_t, arg::Value>> values;  // the arguments that differ from the recorded launch's
    Bytes pattern;                                        // of a fill
};

// Without its waits for other steps of the template.
Step instantiate(const TemplateStep& model, StepId first, const Variation& variation);

}  // namespace flotilla
