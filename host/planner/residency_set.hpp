// The roots that a kernel with indirect access may use without naming them: all device allocations of USM, say.
//
// Such a launch must not cost more with each of them. So a root that it has brought to its device stays *resident*:
// that device has its only copy, and the set stands for it, with one list of uses for all. Whatever else wants the root
// first recalls it. A launch then has only those to bring that are new or were recalled.
#pragma once
#include <deque>

#include "host/planner/uses.hpp"

namespace flotilla {

struct ResidencySet {
    std::set<RootId> resident;
    std::set<RootId> absent;
    uint64_t bytes = 0;  // of both
    DeviceId device{};   // of those that are resident

    // Ends once all that are resident have arrived, and is done only if they have.
    StepId arrival{};
    FateRef arrived;

    Uses uses;                    // of one byte, which stands for all
    std::deque<StepId> launches;  // in order, from the first that may be unfinished
    FateRef spoiling;             // of a launch that has left the resident roots spoiled
    bool in_use = false;          // by the launch that is being planned, so nothing may be evicted from it
};

}  // namespace flotilla
