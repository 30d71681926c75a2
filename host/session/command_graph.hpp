// The application's commands and their order. It holds back what waits on an unset user event, plans the rest in the
// order of enqueueing, and completes a command only after all that it waited for, in whatever order the ranks report.
// Guarded by the session's lock.
#pragma once
#include <atomic>
#include <queue>
#include <set>

#include "host/planner/planner.hpp"
#include "host/session/session.hpp"
#include "runtime/protocol/messages.hpp"

namespace flotilla {

struct Lane {
    LaneId id{};
    LaneOptions options;
    CommandRef barrier;            // the latest
    std::vector<CommandRef> open;  // those that no later command is known to come after
    size_t prune_at = 0;
    Status failure = CL_SUCCESS;  // for the next clFinish
};

struct Command {
    // From an earlier command that had not completed.
    struct Edge {
        CommandRef before;  // until this command is planned
        bool event = false;
        bool holds = false;
        bool pending = true;
    };
    struct Dependent {
        CommandRef command;
        uint32_t edge = 0;
    };
    struct Callback {
        cl_int stage = CL_COMPLETE;
        std::function<void(cl_int)> call;
    };

    std::atomic<cl_int> status = CL_QUEUED;  // the one field that may be read without the lock
    uint64_t number = 0;
    Submission submission;
    LaneRef lane;  // the first; with `others`, until it completes
    std::vector<LaneRef> other_lanes;
    LaneId ordered_in = LaneId::none;
    bool timed = false;

    Few<Edge, 2> edges;
    Few<Dependent, 2> dependents;
    uint32_t holds = 0;
    uint32_t pending = 1;  // edges and steps, and one until it is planned
    bool planned = false;
    StepIds order;
    Lineage lineage;

    Status failure = CL_SUCCESS;
    bool skipped = false;  // it failed without any step failing: it was refused, or is behind one that was
    StepId failed_step{};
    std::string reason;  // where the failure began here

    Times times;
    Nanos earliest_start = 0;
    std::vector<TaskTime> launch_times;
    std::vector<uint64_t> waited_for;  // only when tracing
    std::vector<Callback> callbacks;

    bool complete() const { return status <= CL_COMPLETE; }
};

class CommandGraph {
public:
    struct Hooks {
        std::function<void(std::function<void()>)> post;  // to the callback thread
        std::function<void(const Command&)> completed;    // set only when tracing
    };

    CommandGraph(Planner& planner, Hooks hooks) : planner_(planner), hooks_(std::move(hooks)) {}

    CommandRef submit(Submission&& submission);
    CommandRef create_user_event();
    bool set_user_event(const CommandRef& event, Status status);
    void on_stage(const CommandRef& command, Command::Callback&& callback);

    // The outcome's times are on the application's clock.
    void step_finished(const Outcome& outcome);
    // Notes that a step is a kernel on that device, for launch_times.
    void note_launch(StepId step, DeviceId device);

    // The oldest unfinished commands, each with what it waits for.
    std::vector<std::string> describe_oldest(size_t count) const;

    size_t waiting_callbacks() const { return waiting_callbacks_; }
    // References that must be dropped without the lock, since their destructors call the session.
    std::vector<std::shared_ptr<const void>>& garbage() { return garbage_; }

private:
    struct Later {
        bool operator()(const CommandRef& a, const CommandRef& b) const { return a->number > b->number; }
    };

    void take_turn(const CommandRef& command, Lane& lane);
    void add_edge(const CommandRef& command, const CommandRef& before, bool event);
    void skip(const CommandRef& command);
    void release_dependents(Command& command, bool skip_all);
    void plan(const CommandRef& command);
    void complete(Command& command);
    void run_callbacks(Command& command);
    void settle();

    Planner& planner_;
    Hooks hooks_;
    uint64_t last_number_ = 0;
    std::unordered_map<StepId, CommandRef> owners_;
    std::unordered_map<StepId, DeviceId> launches_;
    std::set<CommandRef> awaited_user_events_;
    std::priority_queue<CommandRef, std::vector<CommandRef>, Later> released_;
    std::vector<CommandRef> completable_;
    size_t waiting_callbacks_ = 0;
    std::vector<std::shared_ptr<const void>> garbage_;
};

}  // namespace flotilla
