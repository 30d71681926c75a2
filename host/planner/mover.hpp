// Emits the steps that move and touch bytes, with the dependencies that the directory asks for, and keeps it up to
// date.
#pragma once
#include "host/planner/directory.hpp"

namespace flotilla {

// One task's place in the application's order.
struct Turn {
    Site site;  // of the task's device
    Waits waits;
    LaneId lane = LaneId::none;
    bool ordered = false;  // one of several tasks, which only their bytes order
    StepFlags flags;
    bool wary = false;

    Intent intent(Access access) const { return {.access = access, .ordered = ordered, .lane = lane, .wary = wary}; }
};

// The steps of a command so far.
struct Planned {
    StepIds final;  // it is complete when these are
    StepIds order;  // later commands may start after these, while bytes are still on their way to the host
    Status status = CL_SUCCESS;
    std::string reason;

    void add(StepId step) {
        final.push_back(step);
        order.push_back(step);
    }
};

// Bytes at one holder: of a root, or with no directory, of the application's own memory.
struct Stretch {
    RootId root{};
    Directory* directory = nullptr;
    const Holder* holder = nullptr;
    Ranges ranges;
};

class Mover {
public:
    Mover(StepGraph& graph, bool time_transfers) : graph_(graph), time_transfers_(time_transfers) {}

    // Brings the bytes that the stretch's holder is missing.
    void fetch(const Stretch& target, const Holder* preferred = nullptr);

    // A command's copy, whose source is served by whoever holds it: by the holder that `from` names, if it can.
    void copy(const Stretch& from, const Stretch& to, const Turn& turn, Planned& planned);

    // Around any other step that uses a stretch.
    void collect_waits(const Stretch& stretch, const Intent& intent, Waits& waits);
    void record(const Stretch& stretch, const Intent& intent, StepId step);

    static Location locate(const Stretch& stretch);
    static Stretch application_memory(const Box& box);

private:
    struct Leg {
        Stretch from;  // with no holder where the bytes were never written
        Stretch to;
        uint8_t round = 0;
    };

    static Leg& leg_from(std::vector<Leg>& legs, const Directory::Source& source, const Stretch& from,
                         const Stretch& to);
    void copy_leg(const Leg& leg, const Turn& turn, Planned& planned);
    StepGraph::Transfer carry(const Leg& leg, Waits from_waits, Waits to_waits, StepFlags flags);
    void record_addresses(const Stretch& stretch, Access access, StepId step);

    StepGraph& graph_;
    bool time_transfers_;
    // Programs do stage through the host, so steps that touch the same addresses run in the order they were planned in.
    IntervalMap<Uses> addresses_;
    size_t sweep_addresses_at_ = 0;
    std::vector<Directory::Source> sources_;
};

Ranges ranges_of(const Box& box);

}  // namespace flotilla
