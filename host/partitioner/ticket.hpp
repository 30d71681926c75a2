// What the partitioner knows of one command, from its decision until it has completed. The command owns it.
#pragma once
#include "host/partitioner/loops.hpp"
#include "host/partitioner/split_check.hpp"
#include "host/planner/watch.hpp"

namespace flotilla {

struct Command;

struct KernelTime {
    DeviceId device{};
    StepId step{};
    Nanos started = 0;
    Nanos busy = 0;
};

namespace partition {

class Pass;

// A choice holds for as long as these stay.
struct Eras {
    uint64_t site = 0;
    uint64_t loop = 0;
    uint64_t speeds = 0;

    bool operator==(const Eras&) const = default;
};

struct Ticket {
    struct Inspected {
        uint32_t finished = 0;
        uint64_t bytes_between_nodes = 0;
    };

    // For a launch.
    KernelRef kernel;
    Launch::Target target = Launch::Target::device;
    SiteRef site;  // this and the shape are null where there was nothing to work out
    ShapeRef shape;
    Plan plan;
    LimitRef limit;
    Partition::Kind kind = Partition::Kind::local;
    bool fitted = false;        // memory has decided its plan
    bool is_repeatable = true;  // its plan is no stopgap for a build
    Eras eras;
    bool timed = false;
    bool awaited = false;            // a later launch may wait for it, so its end is reported at once
    std::shared_ptr<Speeds> speeds;  // that it was cut by
    uint64_t speeds_era = 0;
    std::unique_ptr<SplitCheck> check;
    bool unchecked = false;  // it is split, and too large for --check-split
    WatchRef watch;          // on the index arrays that its plan rests on
    Inspected inspected;     // since the site's launch before

    std::shared_ptr<Pass> pass;  // if it is one, it has only a site besides

    LoopRef loop;  // null unless its time is held against one member's
    uint64_t loop_era = 0;
    bool first = false;  // of its way, so the driver may compile the kernel
    double expected = 0;
    double one_member = 0;
    double gathering = 0;
    Nanos decided = 0;

    std::optional<uint64_t> forecast_account;
    std::shared_ptr<const void> sample;  // for that, unless it is a loop's

    // The command graph fills these in.
    std::weak_ptr<Command> command;
    LaneId lane = LaneId::none;  // if that is in order
    bool planned = false;
    bool replayed = false;  // the ranks have made its steps from a template
    Nanos planning = 0;
    uint64_t bytes_between_nodes = 0;
    uint64_t transfers = 0;

    // It must not be planned.
    bool is_outdated() const { return watch && watch->tripped; }
};
using TicketRef = std::shared_ptr<Ticket>;

// The decision for a launch of the round that a template was made from. A launch that is like it gets the same, with no
// question to the planner, since any would stop the replays.
struct Precedent {
    KernelRef kernel;  // null for any other command
    Roots roots;
    ShapeRef shape;  // null where there was nothing to work out
    Choice choice;
    bool fitted = false;
    Eras eras;

    static Precedent of(const Launch& launch, const Ticket* ticket) {
        Precedent made{launch.code->kernel(), roots_of(launch)};
        if (ticket == nullptr) return made;
        return {made.kernel,    made.roots,  ticket->shape, {ticket->kind, ticket->plan, ticket->limit},
                ticket->fitted, ticket->eras};
    }
};

}  // namespace partition
}  // namespace flotilla
