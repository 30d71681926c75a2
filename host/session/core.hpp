// The session without I/O: commands and messages go in, and messages come out of a Port. It has no thread, lock or
// socket, so the simulation drives this very class. One thread at a time may use it.
#pragma once
#include <future>

#include "host/session/command_graph.hpp"
#include "host/session/questions.hpp"
#include "host/session/replay_root.hpp"
#include "host/session/survival/survivor.hpp"
#include "host/session/tracer.hpp"
#include "runtime/exec/executor.hpp"
#include "runtime/exec/peer_clocks.hpp"

namespace flotilla {

class SessionCore {
public:
    struct Options {
        PlannerOptions planner;
        TransferTuning transfers;
        bool trace = false;
        partition::Options partitioner;
        control::Surviving surviving;
    };
    struct Hooks {
        std::function<void(std::function<void()>)> post;  // runs a callback of the application's, later
        std::function<void(std::string_view)> print;      // what a kernel printed
        BuildHook build;
        std::function<Nanos()> clock = now;
    };

    // `driver` runs the application's own steps.
    SessionCore(const std::vector<DeviceShape>& devices, Port& port, Driver& driver, const Options& options,
                Hooks hooks);
    SessionCore(const SessionCore&) = delete;

    Planner& planner() { return planner_; }
    CommandGraph& commands() { return commands_; }
    // Null without --survive.
    survival::Survivor* survivor() { return survivor_.get(); }
    const Executor& executor() const { return executor_; }

    RootId create_root(const RootShape& shape);
    // Gives false if nothing uses the root any more, or else posts `retired` once that is so. Unless `everywhere`, only
    // uses of the application's memory count.
    bool release_root(RootId root, bool everywhere, std::function<void()> retired);

    std::vector<std::future<Bytes>> ask(std::span<const DeviceId> devices, const Bytes& question, Topic topic);
    void watch_losses(std::weak_ptr<LossListener> listener);
    // Whether the ranks hold anything of this client's.
    bool has_state() const { return questions_.any_asked() || planner_.storage().root_count() > 0; }

    // Throws if the host rank refuses the client, or a message makes no sense.
    void handle(NodeId from, Message& message);
    void lose(NodeId rank, const std::string& reason);
    void lose_all(const std::string& reason);

    // Sends the steps that were planned, and tells whether there were any.
    bool dispatch();
    // The same, and moves the application's own steps on. Call it until it gives false.
    bool poll(bool runs_steps = true);
    // Whether the application is too far ahead, and should wait before it submits more.
    bool congested() const {
        return planner_.graph().congested() || commands_.congested() || (survivor_ && survivor_->congested());
    }
    // Call it a few times a second.
    void tidy() {
        executor_.tidy();
        if (survivor_) survivor_->tidy();
    }
    // Whether something would be late if messages were left unread until the next call.
    bool awaits_news() const {
        return executor_.unfinished() > 0 || questions_.any_open() || commands_.awaits_news() ||
               planner_.storage().has_departures() || (survivor_ && survivor_->awaits_news());
    }

private:
    void handle(NodeId rank, msg::Progress& progress);
    void handle(NodeId rank, msg::Marks& marks);
    void send_steps(std::span<PlannedStep> steps);
    void trace(const Announcement& announcement);
    void step_finished(const Outcome& outcome);
    void replay_finished(const Template::Command& command, StepId first, std::vector<Outcome>& outcomes);
    CommandGraph::Hooks graph_hooks();
    void send_tallies();

    std::vector<DeviceShape> devices_;
    Port& port_;
    Hooks hooks_;
    Planner planner_;
    std::optional<Tracer> tracer_;
    CommandGraph commands_;
    std::unique_ptr<survival::Survivor> survivor_;
    Executor executor_;
    ReplayRoot replays_{port_, std::bind_front(&SessionCore::replay_finished, this)};

    Message batch_ = msg::Steps{};  // keeps its room, since a link only encodes it
    std::vector<Outcome> finished_here_;
    std::vector<std::pair<NodeId, uint32_t>> by_node_;  // positions in the planner's output
    std::map<NodeId, std::vector<StepId>> forgotten_;   // failures that a node may forget with its next steps
    PeerClocks clocks_;
    Questions questions_{port_};
    std::vector<std::weak_ptr<LossListener>> loss_listeners_;
    std::unordered_map<StepId, std::function<void()>> retirements_;  // of roots, by their last step
};

}  // namespace flotilla
