// What --stats and --summary tell of a program's kernels and loops.
#pragma once
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/clock.hpp"

namespace flotilla::control {

// Why launches ran whole, were merged, or took all of an argument to each member.
struct Reason {
    std::string text;
    std::string source;  // the line that it names, if that is known
    Nanos time = 0;      // of those launches
};

// How one argument is shared out among the pieces of a launch.
struct ArgumentShare {
    std::string name;
    std::string sharing;  // "unused", "cut", "replicated", "inspected", "merged" or "appended"
    bool written = false;
    uint64_t bytes = 0;
    uint64_t in_a_piece = 0;  // the most that one touches
    uint64_t moved = 0;       // between members: at each launch if it is merged, or else whenever it has changed
    Nanos cost = 0;           // of that, by the model
    Reason reason;
};

// One launch with its real sizes, in pieces. If it ran whole, those are what --split always would make.
struct Explanation {
    std::vector<uint64_t> global;
    std::vector<uint64_t> local;
    bool split = false;
    std::string cut;  // empty if there is none; there are then no arguments either
    Reason reason;    // why it ran whole
    // By the model, with its inputs in place.
    Nanos whole_time = 0;
    Nanos split_time = 0;
    std::vector<ArgumentShare> arguments;
};

// A kernel's launches that have about the same sizes, and are cut alike.
struct PlanTally {
    uint64_t id = 0;
    uint64_t launches = 0;
    Nanos time = 0;
    uint64_t bytes_between_nodes = 0;
    std::optional<Explanation> example;
};

// The launches of the kernels that have one name.
struct KernelTally {
    std::string name;
    uint64_t launches = 0;
    uint64_t split_launches = 0;
    uint64_t merged_launches = 0;
    uint64_t inspections = 0;
    uint64_t most_pieces = 0;
    uint64_t bytes_between_nodes = 0;
    std::vector<Reason> reasons;
    // Of the split launches under --check-split.
    uint64_t checked_launches = 0;
    uint64_t unchecked_launches = 0;
    // On the one device: what they added to the run, and what one member would have needed.
    Nanos time = 0;
    Nanos one_member = 0;
    Nanos starting = 0;         // besides `time`: before first launches began, which is mostly the driver's compiler
    Nanos short_of_groups = 0;  // the part of `time` in launches that have about a work-group for each compute unit
    bool may_wait = false;      // its work-groups may wait for each other
    std::vector<PlanTally> plans;

    void add(const KernelTally& more);
    // The one with the most time. Null if there is none.
    const Reason* commonest_reason() const;
};

// All rounds so far of a loop on the one device.
struct LoopTally {
    uint64_t id = 0;  // within its client
    uint64_t commands = 0;
    uint64_t rounds = 0;
    uint64_t replayed_rounds = 0;
    uint64_t members = 0;
    // These are of the commands since it was found.
    uint64_t measured_commands = 0;
    Nanos time = 0;
    Nanos one_member = 0;
    Nanos in_kernels = 0;  // each launch's longest piece, if they were timed
    Nanos planning = 0;
    uint64_t bytes_between_nodes = 0;
    std::string plan;
    std::string limiting_kernel;
    Reason limit;  // its time is what that kernel took beyond an even share of one member's
};

// What the model expects of a run's kernels on so many members.
struct ForecastTally {
    uint32_t members = 0;
    Nanos one_member = 0;  // by this run's measurements
    Nanos time = 0;
    // Of the loop that would take longest. The kernel is empty if none is to blame, and the text if nothing is.
    std::string limiting_kernel;
    Reason limit;

    void add(const ForecastTally& more);
};

}  // namespace flotilla::control
