// One round of a loop, as the application keeps it. Each rank gets its own part (runtime/protocol/templates.hpp).
// Steps are counted from their command's first.
#pragma once
#include <map>

#include "host/planner/link_meter.hpp"
#include "host/planner/order.hpp"
#include "host/planner/templates/journal.hpp"
#include "runtime/protocol/messages.hpp"

namespace flotilla {

// A command that was planned in the ordinary way, to be a template's model.
struct Recording {
    Likeness likeness;
    std::optional<DeviceId> device;  // these two are as in CommandOrder
    StepIds fence;
    Journal journal;
    StepIds final;  // these three are as in Planned
    StepIds order;
    bool writes = false;
    LinkMeter::Counts counts;
};

struct Template {
    struct Slot {
        NodeId node{};
        bool final = false;
        std::optional<DeviceSlot> kernel_on;
    };
    // The application plans its own steps anew each time, since they use other addresses.
    struct OwnStep {
        TemplateStep model;
        RootId root{};
        Region bytes;                                       // at its location, which moves with the command's address
        Region source;                                      // of a copy out of a mirror
        Few<std::pair<uint32_t, WaitKind>, 1> completions;  // that it waits for, by their commands' positions

        // Null for a step that the application cannot replay.
        static Location* location_of(Operation& operation) {
            if (auto* send = std::get_if<op::Send>(&operation)) return &send->from;
            if (auto* receive = std::get_if<op::Receive>(&operation)) return &receive->to;
            if (auto* copy = std::get_if<op::Copy>(&operation)) return &copy->to;
            auto* fill = std::get_if<op::Fill>(&operation);
            return fill != nullptr ? &fill->to : nullptr;
        }
    };
    // A read whose parts come with the marks, and are given to one Receive.
    struct Gathering {
        uint32_t receive = 0;
        uint64_t size = 0;
        std::map<uint32_t, Range> parts;  // by their Sends
    };
    // The release of a temporary's storage.
    struct Room {
        DeviceId device{};
        uint64_t size = 0;
        uint32_t free = 0;
        StepId recorded{};
    };

    struct Command {
        Likeness likeness;
        std::vector<Slot> steps;
        std::vector<OwnStep> own;
        std::vector<Journal::Effect> effects;
        std::vector<Room> rooms;
        Few<uint32_t, 4> order;      // empty if they are too many to wait for
        Few<NodeId, 2> order_ranks;  // two of them will do, see Ancestry
        bool writes = false;
        LinkMeter::Counts counts;
        uint64_t weight = 0;  // in the backlog

        std::vector<NodeId> ranks;
        std::vector<NodeId> branches;  // those that the application itself sends to
        std::optional<Gathering> gathering;
        std::vector<PlannedStep> traced;  // the ranks' steps, if transfers are timed

        // It ends with the last mark, and the command cannot complete before it.
        StepId mark(StepId first_step) const { return first_step + steps.size(); }
    };

    uint64_t first = 0;  // the number of its first replay
    std::vector<Command> commands;
    std::map<NodeId, msg::Template> parts;  // until they are sent
};

}  // namespace flotilla
