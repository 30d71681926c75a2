// The application's commands and their order. It holds back what waits on an unset user event, lowers and plans the
// rest in the order of enqueueing, and completes a command only after all that it waited for, in whatever order the
// ranks report. Guarded by the session's lock.
//
// Only two commands of one device really run one after the other. Otherwise a queue's order is kept by their bytes and
// by completing them in turn, so that a piece of a split launch waits for its neighbours and not for every device.
#pragma once
#include <atomic>
#include <queue>
#include <set>

#include "host/partitioner/partitioner.hpp"
#include "host/planner/planner.hpp"
#include "host/session/failures.hpp"
#include "host/session/host_memory.hpp"
#include "host/session/session.hpp"
#include "runtime/protocol/messages.hpp"

namespace flotilla {

struct Lane {
    LaneId id{};
    LaneOptions options;
    CommandRef barrier;            // the latest
    std::vector<CommandRef> open;  // those that no later command is known to come after
    size_t prune_at = 0;
    bool joined = false;   // see HostMemory::Horizon
    FailureRefs failures;  // for the next clFinish
};

struct Command {
    enum class Link : uint8_t {
        queue,
        event,
        completion,  // the partitioner waits for that command's times, or for a build
    };
    // From an earlier command that had not completed.
    struct Edge {
        CommandRef before;  // until this command is planned
        Link link = Link::queue;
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
    uint64_t turn = 0;  // see Loops; known once it is planned
    Submission submission;
    LaneRef lane;  // the first; with the others, until it completes
    std::vector<LaneRef> other_lanes;
    LaneId ordered_in = LaneId::none;
    bool timed = false;

    Few<Edge, 2> edges;
    Few<uint64_t, 2> ended_events;  // the turns of those that had completed when it was enqueued
    Few<Dependent, 2> dependents;
    uint32_t holds = 0;
    uint32_t pending = 1;  // edges and steps, and one until it is planned
    bool planned = false;
    std::unique_ptr<Workspace> workspace;  // while it is postponed, with its lowered tasks in the submission
    bool behind_launch = false;            // a kernel before it was unfinished then; known only with HostMemory in use
    Status loss = CL_SUCCESS;              // of bytes on their way to the host, after it was done
    HostMemory::Horizon revealed;          // by its completion

    partition::TicketRef ticket;                               // until it completes
    CommandRef build;                                          // that it is held back for
    std::shared_ptr<const partition::Launch> launch_as_given;  // for the survivor, since planning takes it apart

    std::optional<DeviceId> device;  // if all its tasks are on one
    bool split = false;              // its steps are the pieces of a launch
    StepIds order;                   // see Planned
    StepIds fence;                   // what no later command of its queues may overtake
    StepId completion{};             // ends when the command has completed; made only if another waits for that
    uint64_t latest_event = 0;       // the number of the last command whose event its steps come after
    Ancestry ancestry;

    Status failure = CL_SUCCESS;
    Status cause = CL_SUCCESS;  // the error that the failure began with, unless the application knows of it
    bool skipped = false;       // it has no steps, since it was refused or an event of its had failed already
    std::string reason;         // where the failure began here
    FailureRefs failures;       // all that it has failed of, once it is complete
    LaneId failed_in = LaneId::none;
    FateRef writes;  // see Planned

    Times times;
    Nanos earliest_start = 0;
    std::vector<KernelTime> kernel_times;
    std::vector<uint64_t> waited_for;  // only when tracing
    std::vector<Callback> callbacks;

    bool complete() const { return status <= CL_COMPLETE; }
    Status revealed_status() const { return status != CL_COMPLETE ? status.load() : loss; }
    void refuse(const Error& error) {
        skipped = true;
        failure = cause = error.status();
        reason = error.what();
    }
    // Nothing overtakes it, and it overtakes nothing.
    bool strict() const { return submission.barrier || submission.side_effects; }
};

// Runs `job` on another thread, and then sets the user event `done`.
using BuildHook = std::function<void(std::function<void()> job, CommandRef done)>;

class CommandGraph {
public:
    struct Hooks {
        std::function<void(std::function<void()>)> post;  // to the callback thread
        std::function<void(const Command&)> completed;    // set only when tracing
        std::function<void(std::string)> violation;
        std::function<void()> planning_on;  // between commands that were held back, and are planned in one go
        BuildHook build;
        std::function<Nanos()> clock = now;  // the partitioner's
    };

    CommandGraph(Planner& planner, const partition::Options& options, Hooks hooks)
        : planner_(planner),
          partitioner_(planner, options),
          hooks_(std::move(hooks)),
          failures_(planner),
          replays_(!options.check_access && !options.check_split) {}

    // Throws Error if the command is refused at once.
    CommandRef submit(Submission&& submission);
    CommandRef create_user_event(std::string_view name = {});
    bool set_user_event(const CommandRef& event, Status status);
    void on_stage(const CommandRef& command, Command::Callback&& callback);

    // The outcome's times are on the application's clock.
    void step_finished(const Outcome& outcome);
    // For a final step of a replay that has news, before the replay's mark.
    void note_outcome(StepId mark, const Outcome& outcome, std::optional<DeviceId> kernel_on);

    // The program learns of a command's failure, or of all the lane's. Gives the first of those that is news to it.
    void hear(const Command& command);
    Status hear(Lane& lane);

    void serve(survival::Survivor& survivor) {
        survivor_ = &survivor;
        host_memory_.serve(survivor);
    }
    // The survivor's pause is over. If it has `repeated` the commands that ended meanwhile, they are done.
    void resume(bool repeated);

    partition::Partitioner& partitioner() { return partitioner_; }
    // Whether so many commands are held back for the partitioner's sake that the application should wait.
    bool congested() const { return held_for_completion_ > 0 && unplanned_ > most_held; }

    HostMemory& host_memory() { return host_memory_; }
    bool has_postponed() const { return !postponed_.empty(); }
    uint64_t completed_count() const { return completed_count_; }

    // The oldest unfinished commands, each with what it waits for.
    std::vector<std::string> describe_oldest(size_t count) const;

    // Whether a callback or a command that is held back waits for a completion.
    bool awaits_news() const { return waiting_callbacks_ > 0 || held_for_completion_ > 0 || has_postponed(); }
    // For the application's executor: each ends a Command::completion.
    std::vector<msg::Parcel>& completions() { return completions_; }
    // References that must be dropped without the lock, since their destructors call the session.
    std::vector<std::shared_ptr<const void>>& garbage() { return garbage_; }

private:
    static constexpr size_t most_held = 4096;

    struct Later {
        bool operator()(const CommandRef& a, const CommandRef& b) const { return a->number > b->number; }
    };
    struct Owner {
        CommandRef command;
        std::optional<DeviceId> kernel_on;  // for a timed kernel
    };

    // What a replay needs of the command that it repeats.
    struct Recorded {
        partition::Precedent precedent;  // these four are of a launch
        std::vector<Argument> arguments;
        std::vector<Task> tasks;  // only with HostMemory in use
        DataFlow flow;
        std::optional<DeviceId> device;
        bool split = false;
        std::weak_ptr<Command> latest;  // at its place in the round
    };

    void take_turn(const CommandRef& command, Lane& lane);
    void add_edge(const CommandRef& command, const CommandRef& before, Command::Link link);
    void skip(const CommandRef& command, const Command& before);
    void release_dependents(Command& command, bool skip_all);
    void plan(const CommandRef& command);
    std::optional<Planned> plan_anew(const CommandRef& command, bool repeatable, Nanos start);
    std::vector<Task> lower(const CommandRef& command, Workspace& workspace, Nanos time);
    static void note_outcome(Command& command, const Outcome& outcome, std::optional<DeviceId> kernel_on);
    // repeating.cpp
    const partition::Precedent* precedent() const;
    static Recorded model_of(const Command& command);
    void keep_as_model(const CommandRef& command, uint32_t position, Recorded&& model);
    static Variation variation_of(const Command& command, const Recorded& model);
    bool suits_host_memory(const CommandRef& command, Recorded& model);
    std::optional<Planned> replay(const CommandRef& command, Nanos start);
    // partitioning.cpp
    bool decide(const CommandRef& command, Nanos time);  // false if the launch is held back again
    CommandRef start_pass(partition::TicketRef&& ticket);
    void add_partitioned(const CommandRef& command, std::vector<Task>& tasks, Workspace& workspace, Nanos time);
    static void take_ticket(const CommandRef& command, partition::TicketRef&& ticket);
    void note_planning(Command& command, const LinkMeter::Counts& before, Nanos start);
    void return_ticket(Command& command);
    // postponing.cpp
    StepIds await_host_memory(const CommandRef& command, std::vector<Task>& tasks);
    bool postpone(const CommandRef& command, std::vector<Task>& tasks, Workspace& workspace);
    void resume_after(StepId step);
    // pausing.cpp
    bool admit(const CommandRef& command);
    void park(const CommandRef& command);

    // ordering.cpp
    CommandOrder order_of(Command& command, const std::vector<Task>& tasks);
    void set_fence(Command& command);
    StepIds steps_that_end(Command& command, bool with_predecessors);
    StepId completion_of(Command& command);

    void discard(std::shared_ptr<const void>&& reference);
    void complete(Command& command);
    void end_edge(const Command& command, const Command::Dependent& waiting);
    static bool is_for_program(const Command& command) { return command.lane && !command.submission.of_survivor; }
    bool uses_host_memory(const Command& command) const {
        return host_memory_.in_use() && !command.submission.of_survivor;
    }
    void trace_failures(Command& command);
    void report_failure(Command& command);
    void run_callbacks(Command& command);
    void settle();

    Planner& planner_;
    partition::Partitioner partitioner_;
    Hooks hooks_;
    Failures failures_;
    HostMemory host_memory_{planner_};
    std::unordered_map<StepId, CommandRef> postponed_;  // by the step that each waits for
    survival::Survivor* survivor_ = nullptr;
    std::vector<CommandRef> paused_;  // before they were planned
    std::vector<CommandRef> parked_;  // and after their steps had ended
    uint64_t last_number_ = 0;
    uint64_t completed_count_ = 0;
    const bool replays_;              // no check needs each command planned anew
    Likeness likeness_;               // of the command in hand
    std::vector<Recorded> recorded_;  // of the latest loop
    StepTable<Owner> owners_;
    std::set<CommandRef> awaited_user_events_;
    std::priority_queue<CommandRef, std::vector<CommandRef>, Later> released_;
    std::vector<CommandRef> completable_;
    size_t waiting_callbacks_ = 0;
    size_t held_for_completion_ = 0;
    size_t unplanned_ = 0;
    std::vector<msg::Parcel> completions_;
    std::vector<std::shared_ptr<const void>> garbage_;
};

}  // namespace flotilla
