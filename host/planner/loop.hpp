// Finds the split launches that a program repeats, so that they are planned only once.
//
// A launch leaves its inputs on the pieces' devices and its outputs on those alone, whatever the state before. So once
// some launches have been planned twice in a row, with nothing between them that changes bytes or storage, the
// directories are the same at the start of each further period, and the second period's plans hold for all of them.
//
// A repeated launch only emits its steps. The directories and uses learn of it when something else needs them, and
// never of a period that is done by then.
#pragma once
#include <deque>
#include <unordered_set>

#include "host/planner/bound_kernel.hpp"

namespace flotilla {

// What planning a split launch decided. Its steps are a send and a receive for each hop, and then the kernels.
struct SplitPlan {
    std::vector<Replication> replications;
    std::vector<BoundKernel> kernels;
};

class Loop {
public:
    struct Launch {
        std::shared_ptr<const SplitPlan> plan;
        std::vector<StepId> steps;
        FateRef writes;  // see Planned
        size_t hash = 0;
    };
    // Tells the directories and uses of a repeated launch.
    using Record = std::function<void(const Launch& launch)>;

    Loop(const StepGraph& graph, Mover& mover, Record record)
        : graph_(graph), mover_(mover), record_(std::move(record)) {}

    // The same for launches that one plan serves.
    static size_t hash_of(const task::Split& split);
    // Whether one like it has come lately. Only then is its plan worth keeping.
    bool has_seen(size_t hash);

    // Gives the launch with its plan if it repeats one, and the caller then emits its steps. Else it has caught up.
    Launch* repeat(const task::Split& split, size_t hash);
    // What the next step, or the one so many after it, waits for.
    Waits waits(size_t ahead = 0) const;
    void emitted(StepId step);

    // For a launch that was planned and recorded in the ordinary way, with no change of storage and no failure.
    void add(Launch&& planned);
    // Records the repeated launches. Call it before anything reads the directories or uses.
    void catch_up();
    // The same, before anything but a split launch or a read changes them or the storage.
    void end();
    // A read leaves no copy, so the loop goes on if these steps of one have ended before its next launch.
    void pause_for(std::span<const StepId> read);

    uint64_t repeated_launches() const { return repeated_launches_; }

private:
    // One step of the period.
    struct Slot {
        StepId latest{};
        Few<std::pair<uint32_t, WaitKind>, 4> waits;  // for the latest steps of other slots, or its own
        Few<Wait, 1> outer_waits;                     // for steps from before the loop
    };

    const Launch& earlier(size_t count) const { return launches_[launches_.size() - count]; }
    size_t period_before(const task::Split& split, size_t hash) const;
    void link_slots();
    void skip_finished_periods();
    void forget_oldest();

    const StepGraph& graph_;
    Mover& mover_;
    Record record_;
    std::unordered_set<size_t> seen_;
    std::deque<Launch> launches_;
    size_t unrecorded_ = 0;  // the latest of them
    size_t steps_ = 0;       // of them all
    size_t period_ = 0;      // zero while there is no loop
    std::vector<Slot> slots_;
    size_t next_slot_ = 0;
    std::vector<StepId> reads_;  // since the last launch
    uint64_t repeated_launches_ = 0;
};

}  // namespace flotilla
