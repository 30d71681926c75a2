// Goes through a recorded round twice on paper, where no step ends. The second time shows all that a step can have to
// wait for in any later round, and whether its bytes will be where the recording found them.
//
// A round leaves the bytes that it writes with the same holders whatever the state before, and takes no copy of other
// bytes away. So what holds for the second round holds for all.
#pragma once
#include "host/planner/mover.hpp"
#include "host/planner/templates/template.hpp"

namespace flotilla {

// The second round, with the signals that it needs.
struct Rehearsed {
    struct Place {
        uint32_t position = 0;
        uint32_t offset = 0;
    };
    struct Wait {
        Place step;
        bool round_before = false;
        WaitKind kind = WaitKind::after;
    };
    struct Step {
        PlannedStep planned;  // counted from its command's first step, and with only its waits from before the loop
        StepId recorded{};    // none for a signal
        StepFlags flags;
        Few<Wait, 4> waits;
        Few<std::pair<uint32_t, WaitKind>, 1> completions;  // see Template::OwnStep
    };

    std::vector<std::vector<Step>> commands;
    std::unordered_map<StepId, Place> places;  // of the recorded steps that are needed
};

// `graph` and `mover` are the real ones, right after the recording. Nothing if the round cannot be replayed.
std::optional<Rehearsed> rehearse(std::span<const Recording> round, const StepGraph& graph, Mover& mover);

}  // namespace flotilla
