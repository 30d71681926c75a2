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
    uint64_t audit_era = 0;
    bool first = false;  // of its way, so the driver may compile the kernel
    double expected = 0;
    double one_member = 0;
    double gathering = 0;
    Nanos decided = 0;

    // The command graph fills these in.
    std::weak_ptr<Command> command;
    LaneId lane = LaneId::none;  // if that is in order
    bool planned = false;
    bool replayed = false;  // the planner has only repeated its steps
    Nanos planning = 0;
    uint64_t bytes_between_nodes = 0;
    uint64_t transfers = 0;

    // It must not be planned.
    bool is_outdated() const { return watch && watch->tripped; }
};
using TicketRef = std::shared_ptr<Ticket>;

}  // namespace partition
}  // namespace flotilla
