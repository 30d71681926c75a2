// The session's real core and the ranks' real executors, over a fake transport and fake drivers.
#pragma once
#include "fake_driver.hpp"
#include "host/session/core.hpp"
#include "runtime/exec/replayer.hpp"

namespace flotilla::test {

constexpr uint64_t device_alignment = 8;

struct ClusterShape {
    std::vector<uint32_t> devices_of_rank;
    uint32_t machines = 1;
    uint64_t capacity = 0;
    uint64_t max_allocation = 0;
    partition::Options partitioning;
    control::Surviving surviving;
    uint64_t machine_memory = UINT64_MAX;
    Nanos tick = 0;  // what each thing that happens adds to the partitioner's clock
};

// What has come to pass with templates.
struct ReplayCoverage {
    uint64_t replays = 0;
    uint64_t passed_on = 0;  // by a rank
    uint64_t rerouted = 0;
    uint64_t failed_steps = 0;
    uint64_t gathered_parts = 0;
    uint64_t merges = 0;  // templates that have temporaries
};

class SimulatedCluster {
public:
    SimulatedCluster(Dice& dice, const ClusterShape& shape, const FakeKernel& kernel);

    Planner& planner() { return core_->planner(); }
    SessionCore& core() { return *core_; }
    CommandGraph& commands() { return core_->commands(); }
    const std::vector<DeviceShape>& devices() const { return devices_; }
    ByteSpan application_memory(uint64_t size) { return application().arena.take(size); }

    // Lets one thing happen, if anything can.
    bool advance();
    void set_failure_odds(uint64_t odds);
    // The rank stops at once. Each of the others learns of it in its own time.
    void kill(NodeId rank);
    bool alive(NodeId rank) const { return nodes_.at(rank).alive; }

    // Whether a rank's word that a step never started came after the news of its loss.
    bool missed_a_refusal() const { return missed_a_refusal_; }

    uint64_t violations() const { return violations_; }

    // Of all clusters, since it was last reset.
    static inline ReplayCoverage replay_coverage;

    // On ranks that live.
    size_t allocations() const;
    size_t remembered_failures() const;
    std::string describe_waiting() const;

private:
    class Node : public Port {
    public:
        Node(SimulatedCluster& cluster, NodeId id, size_t index, uint32_t machine, const FakeKernel& kernel);

        void send(NodeId to, Message&& message, Payload payload, Lent lent) override;
        void hurry() override { wake(); }
        bool shares_memory(NodeId with) const override { return cluster_.node(with).machine_ == machine_; }
        const SharedRef& staging() override { return staging_; }

        // Runs `event` at another node, after what was sent there before.
        void post(NodeId to, std::function<void()> event);
        // Has the executor polled soon.
        void wake();

    private:
        void deliver(NodeId to, Message& message);
        void note_refusals(std::span<const Outcome> outcomes);

        SimulatedCluster& cluster_;
        NodeId id_;
        uint32_t machine_;
        SharedRef staging_;
        std::map<NodeId, Schedule::Queue*> channels_;
        bool woken_ = false;

    public:
        bool has_refused = false;
        bool alive = true;
        Arena arena;
        DriverTraits traits;
        FakeDriver driver;
        std::optional<Replayer> replayer;  // of a rank; the application's executor is in the core
    };

    Node& node(NodeId id) { return nodes_.at(id); }
    Node& application() { return node(NodeId::application); }
    const Executor& executor_of(NodeId id) const {
        return id == NodeId::application ? core_->executor() : nodes_.at(id).replayer->executor();
    }

    Dice& dice_;
    Schedule schedule_;
    std::vector<DeviceShape> devices_;
    std::map<NodeId, Node> nodes_;
    std::optional<SessionCore> core_;
    bool missed_a_refusal_ = false;
    uint64_t violations_ = 0;
    Nanos ticks_ = 0;
};

}  // namespace flotilla::test
