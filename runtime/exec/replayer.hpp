// Feeds a rank's executor: with the steps that the application sends, and with those that it makes from the client's
// template for each replay. It passes replays down their trees, and marks up. As the executor, it has no thread, and
// may only be destroyed after a ProtocolError.
//
// Replays and the application's other messages come by different ways, so each waits here until its turn.
#pragma once
#include "runtime/exec/executor.hpp"
#include "runtime/exec/peer_clocks.hpp"

namespace flotilla {

class Replayer {
public:
    struct Reports {
        Executor::Report step;  // of one that belongs to no replay
        std::function<void(NodeId parent, Mark&& mark, bool urgent)> mark;
    };

    Replayer(NodeId self, Driver& driver, Port& port, Reports reports, TransferTuning tuning = {});
    Replayer(const Replayer&) = delete;

    Executor& executor() { return executor_; }
    const Executor& executor() const { return executor_; }

    // As the executor's.
    bool handle(NodeId from, Message& message);
    void lose(NodeId node);

private:
    static constexpr uint64_t never = UINT64_MAX;

    struct Running {
        StepId last{};
        NodeId parent{};
        size_t steps = 0;     // unfinished, here
        size_t children = 0;  // that have not reported
        bool urgent = false;
        bool alone = false;  // see Mark
        std::vector<Outcome> own;
        std::vector<Outcome> below;
    };
    using RunningMap = std::map<StepId, Running>;  // by the first step of the whole command

    void take(msg::Replay&& replay);
    void take(NodeId child, msg::Marks& marks);
    void take_direct(Message& message);
    void install(msg::Template&& made);
    bool is_due(const Message& direct) const;
    bool is_due(const msg::Replay& replay) const { return replay.number == next_ && replay.loop == template_.first; }
    void catch_up();
    void run(const msg::Replay& replay);
    void report_alone(StepId first);
    void step_finished(const Step& step, Outcome&& outcome, bool urgent);
    void finish_if_done(RunningMap::iterator replay);

    Port& port_;
    Reports reports_;
    Executor executor_;
    PeerClocks clocks_;
    std::set<NodeId> lost_;

    msg::Template template_;
    std::vector<std::array<StepId, 2>> instances_;  // of each of its steps, in even and in odd rounds
    uint64_t round_ = 0;                            // the recorded one was round 0
    size_t command_ = 0;
    uint64_t next_ = never;  // the number of that command's replay, should the loop go on
    uint64_t passed_ = 0;    // no replay below this is still to come

    std::deque<Message> direct_;
    std::map<uint64_t, msg::Replay> early_;
    RunningMap running_;
    std::map<StepId, std::vector<Outcome>> reported_;  // until the application has heard of them
};

}  // namespace flotilla
