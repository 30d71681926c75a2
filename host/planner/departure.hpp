// A holder that is freed on the word of steps under way.
//
// The planner evicts as if those will be done: it does not keep bytes that they are to overwrite, or to copy elsewhere.
// Should one never start, the holder may have the last copy after all. So its free waits for a signal, which the
// application sends once those steps have ended. If one was not done, and bytes would be lost, the holder's whole
// content first goes to an *heir* in the rank's memory, which takes its place in the directory.
#pragma once
#include "host/planner/holder.hpp"

namespace flotilla {

struct Departure {
    Holder holder;
    size_t memory = 0;  // the store for its heir
    StepId gate{};      // receives the signal
    FateRef drop;       // of the change that drops it, which is unfinished until the signal
    std::vector<FateRef> doubts;
    std::vector<FateRef> all_doubts;  // with its own spill, which matters only after a surprise
    bool surprised = false;
    StepId rescue{};  // brings the content to the heir
};

}  // namespace flotilla
