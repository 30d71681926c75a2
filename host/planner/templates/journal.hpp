// What planning one command did, in its order. A rehearsal makes a template of a round's journals, and the directories
// and uses learn of a replay by going through its journal again. Temporary roots live and die within the command, so
// only their steps are in it.
#pragma once
#include "host/planner/operand.hpp"

namespace flotilla {

class Mover;

class Journal {
public:
    // As it was given to the graph, before any signals were added. A transfer is a Send and then its Receive.
    struct Emitted {
        NodeId node{};
        StepId step{};
        Operation operation;
        Dependencies dependencies;  // with only the waits for other steps of the command
        StepFlags flags;
        RootId root{};
        bool in_turn = false;         // it waits for the command's predecessors
        bool carries_events = false;  // see Mover::carry_events
        Few<uint32_t, 4> needs;
    };
    // Bytes whose earlier uses a step may have to wait for. With no holder, it counts on their never being written.
    struct Need {
        Operand bytes;
        Intent intent;
    };
    // These three are what Mover has recorded.
    struct Used {
        Operand bytes;
        Intent intent;
        StepId step{};
    };
    struct Written {
        Operand bytes;
        Region overwritten;
        StepId step{};
        bool one_of_several = false;
    };
    struct Copied {
        Operand bytes;
        Arrivals arrivals;
    };
    using Effect = std::variant<Used, Written, Copied>;

    // Waits for no step. They travel with a step's other waits, and tell the journal what the step is ordered by even
    // where all of that has ended.
    static constexpr Wait turn_mark{StepId{UINT64_MAX}};
    static constexpr Wait events_mark{StepId{UINT64_MAX - 1}};
    Wait mark_of(Need&& need);

    explicit Journal(StepId first) : first_(first) {}

    // Gives its index, for the caller to fill in its id.
    size_t add(NodeId node, const Operation& operation, const Dependencies& dependencies, StepFlags flags, RootId root);
    void add(Effect&& effect) { effects.emplace_back(steps.size(), std::move(effect)); }

    StepId first() const { return first_; }

    std::vector<Emitted> steps;
    std::vector<Need> needs;
    std::vector<std::pair<size_t, Effect>> effects;  // each after so many steps

private:
    StepId first_;
};

// Has a mover record effects again, with other steps.
class Playback {
public:
    // Without `writes`, which is the command's, the changes are certain.
    Playback(Mover& mover, FateRef writes) : mover_(mover), writes_(std::move(writes)) {}
    virtual ~Playback() = default;

    void play(const Journal::Effect& effect);

protected:
    virtual StepId counterpart(StepId step) = 0;
    virtual Operand counterpart(const Operand& bytes) { return bytes; }

private:
    Mover& mover_;
    FateRef writes_;
    std::optional<StepId> writer_;
    FateRef writer_fate_;
};

}  // namespace flotilla
