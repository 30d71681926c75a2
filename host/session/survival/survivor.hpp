// For --survive: logs what the program's commands do, takes checkpoints, and after a loss goes back to the latest and
// runs the log again on the members that are left. Guarded by the session's lock.
//
// At the first sign of a failure the program is *paused*: the command graph plans none of its commands and completes
// none. Once all steps have ended, it is clear whether a rank was lost. If not, the failure takes its usual course.
#pragma once
#include <set>

#include "host/session/command_graph.hpp"
#include "host/session/survival/checkpoints.hpp"

namespace flotilla::survival {

class Survivor {
public:
    struct Hooks {
        std::function<void(std::string_view)> print;
        std::function<Nanos()> clock;
    };

    // With an `interval` of zero, it follows from what a checkpoint costs.
    Survivor(Planner& planner, CommandGraph& commands, Nanos interval, Hooks hooks);
    Survivor(const Survivor&) = delete;

    // These are in noting.cpp.
    void note_creation(RootId root, const RootShape& shape);
    void note_first_content(RootId root) { checkpoints_.find(root)->has_first_content = true; }
    // Not during a pause.
    void note_release(RootId root);
    // A command that must complete before this one is planned, or null.
    CommandRef predecessor_of(const Command& command) const;
    // When the command is being planned as these tasks.
    void note(const CommandRef& command, std::span<const Task> tasks);
    // Before the program can hear of it.
    void note_completion(Command& command);
    // Bytes of a host copy's mirror: the program has changed them, they have set out for it, or they have arrived.
    void note_publication(RootId root, const Region& bytes);
    Position note_departure();
    void note_arrival(Position departure, RootId root, const Region& bytes);
    void print(std::string_view text);

    // These are in survivor.cpp.
    void note_failure(const Outcome& outcome);
    void note_loss();
    // For a command of its own.
    void note_refusal(const Command& command);
    // Does what is due, and tells whether that was anything. Not from within the command graph.
    bool advance();
    // Call it a few times a second.
    void tidy() { ++waited_; }

    bool paused() const { return phase_ == Phase::draining || phase_ == Phase::repeating; }
    // Why no command can run any more. Empty unless the memory was taken back and could not be brought forward again.
    const std::string& end() const { return end_; }
    // Whether the program should wait before it submits more.
    bool congested() const;
    bool awaits_news() const { return paused() || checkpoint_; }
    uint64_t recoveries() const { return recoveries_; }

private:
    enum class Phase : uint8_t { running, draining, repeating };

    struct Unfinished {
        CommandRef command;
        Position position = 0;
    };
    struct OpenRead {
        CommandRef command;
        Position position = 0;
        Range addresses;
    };
    struct Pending {
        CommandRef command;
        Position position = 0;
        Nanos first_in_line = 0;  // when the commands before it had completed
    };
    // A read that is run again, of bytes that the program has seen.
    struct Check {
        CommandRef command;
        std::shared_ptr<std::byte[]> memory;
        std::vector<task::Read> parts;
        size_t hash = 0;
        uint64_t size = 0;
    };
    // Something that the log cannot do again.
    struct Gap {
        Position position = 0;
        std::string cause;
    };

    // noting.cpp
    Box in_mirror(const RootBox& bytes) const;
    void note_use(RootId root, Range written);
    void note_uses(const DataFlow& flow);
    void note_write(const task::Write& write);
    void note_reading(const CommandRef& command, const task::Read& read, bool maps);
    void leave_gap(std::string_view cause);
    void announce_gap(std::string_view cause, std::string_view detail = {});

    // survivor.cpp
    std::vector<DeviceId> members_left() const;
    bool may_take_checkpoint(std::span<const DeviceId> devices);
    bool keep_checkpoints(Nanos time);
    void drop_log_before(Position position);
    bool end_draining();
    std::string obstacle();
    void resume(bool repeated);

    // second_run.cpp
    bool go_back();
    bool repeat();
    bool repeat(Record& record);
    void repeat(const record::Reading& reading);
    void submit(Submission&& submission);

    Planner& planner_;
    CommandGraph& commands_;
    const Hooks hooks_;
    const Nanos fixed_interval_;
    const LaneRef checkpoint_lane_;
    const LaneRef repeating_lane_;
    const partition::Members* members_ = nullptr;  // known from the first command on

    CommandLog log_;
    Checkpoints checkpoints_{planner_};
    std::optional<Gap> gap_;  // the latest
    std::set<std::string, std::less<>> announced_;
    std::optional<Pending> checkpoint_;
    Nanos interval_;
    Nanos last_checkpoint_;

    std::deque<Unfinished> unfinished_;  // from the oldest on
    size_t open_ = 0;                    // how many of those have not completed
    std::vector<OpenRead> open_reads_;
    CommandRef printer_;
    std::string printed_;
    // How many commands have completed in the present span of time, and in the one before.
    std::array<size_t, 2> completed_{};
    Nanos span_began_ = 0;

    Phase phase_ = Phase::running;
    bool lost_ = false;           // a rank, since the pause began or the memory was last taken back
    bool lost_step_ = false;      // likewise
    bool has_own_fault_ = false;  // some step has ever failed for a reason of its own
    uint64_t waited_ = 0;
    bool gone_back_ = false;
    Position next_ = 0;  // to be repeated
    CommandRef latest_;  // that was
    std::deque<Check> checks_;
    uint64_t checked_bytes_ = 0;
    std::string trouble_;  // why the second run cannot go on
    std::string end_;
    uint64_t stuck_at_ = 0;  // the oldest unfinished command at the latest loss
    uint32_t losses_there_ = 0;
    uint64_t recoveries_ = 0;
};

}  // namespace flotilla::survival
