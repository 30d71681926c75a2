// What each command of a round waits for by its queues and events, if nothing has ended yet. The rule is that of
// host/session/ordering.cpp, but for a command with events, which is itself the fence for those after it: so the
// answer is the same in every round.
#pragma once
#include "host/planner/templates/template.hpp"

namespace flotilla {

struct Turns {
    struct Awaited {
        size_t back = 0;  // so many commands before
        WaitKind kind = WaitKind::after;
        bool completion = false;  // its own steps are not enough

        bool operator==(const Awaited&) const = default;
    };

    std::vector<std::vector<Awaited>> awaited;  // for each command
    bool overtakes = false;                     // some command may start before one that is ahead of it has ended
};

// Nothing if a command waits for one of more than a round before.
std::optional<Turns> turns_of(std::span<const Recording> round, const StepGraph& graph);

}  // namespace flotilla
