// How some steps have ended so far, for whoever has counted on them. It applies runtime/protocol/failure.hpp to a
// command of several steps, and is forgotten with its last owner.
#pragma once
#include <memory>

#include "runtime/protocol/steps.hpp"

namespace flotilla {

struct Fate {
    uint32_t unfinished = 0;
    bool started = false;
    Ending worst = Ending::done;
    Status status = CL_SUCCESS;     // of the first that was not done
    std::shared_ptr<Fate> command;  // of all the writes of the command, if these steps are only one of them
    std::vector<RootId> undecided;  // of a command: the roots whose changes wait for its last step

    void note(Ending ending, Status step_status) {
        --unfinished;
        started = started || ending != Ending::never_started;
        worst = std::max(worst, ending);
        if (status == CL_SUCCESS) status = step_status;
    }

    // As far as is known: steps that are under way count as done, and so as started.
    Ending ending() const {
        const Fate& whole = command ? *command : *this;
        return worst == Ending::never_started && (whole.started || whole.unfinished > 0) ? Ending::failed : worst;
    }
    // It counts as failed only because other steps of its command are under way.
    bool may_never_start() const { return worst == Ending::never_started && !(command ? command->started : started); }
    bool decided() const {
        return unfinished == 0 && (worst != Ending::never_started || !command || command->decided());
    }
};

using FateRef = std::shared_ptr<Fate>;

}  // namespace flotilla
