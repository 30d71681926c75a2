// Orders a random program's commands just enough to define its result: a command comes after the earlier ones whose
// bytes clash with its own, by whichever means OpenCL has, and everything else is left free to overlap.
#pragma once
#include <functional>

#include "dice.hpp"
#include "opencl.hpp"

namespace flotilla::testing {

using test::Dice;

struct Span {
    size_t begin, end;
};

struct Touch {
    size_t storage;           // names a root buffer or a piece of host memory
    std::vector<Span> spans;  // in rising order
    bool writes;
};

// The arguments that every enqueue call ends with.
struct Slot {
    cl_command_queue queue;
    cl_uint wait_count;
    const cl_event* waits;
    cl_event* event;
};

// Owned by one thread.
class Schedule {
public:
    // `spell_out` names every dependency in a wait list, the only way in which OpenCL passes a failure on.
    Schedule(const Cluster& cluster, Dice& dice, bool spell_out)
        : cluster_(cluster), dice_(dice), spell_out_(spell_out) {}

    // Makes new queues on the devices that are available. False if there is none.
    bool open_queues();
    cl_command_queue any_queue() { return dice_.among(lanes_).queue; }

    enum class Need { nothing, event, completion, marker };  // for the last two, the caller will block on the command
    Event submit(const std::vector<Touch>& touches, Need need, const std::function<void(const Slot&)>& enqueue);

    void barrier();
    void open_a_gate();
    // Sets every user event and waits for every command. False if any of them failed.
    bool drain();

private:
    using Gates = uint64_t;  // a bit for each user event that something waits for, directly or not
    struct Lane {
        Queue queue;
        bool in_order;
        size_t fence = 0;  // commands before this one precede whatever is enqueued now
        Gates fence_gates = 0, all_gates = 0;
    };
    struct Command {
        size_t lane;
        std::vector<Touch> touches;
        Event event;
        Gates gates;
    };

    void wait_for(Command& earlier, Waits& waits, Gates& gates);
    void open(Gates gates);

    const Cluster& cluster_;
    Dice& dice_;
    bool spell_out_;
    std::vector<Lane> lanes_;
    std::vector<Command> commands_;  // since the last drain
    std::vector<Event> gates_;       // null once set
};

}  // namespace flotilla::testing
