// The session's real core and the ranks' real executors, on a cluster of GPUs that holds no bytes and only takes time.
// Each node has one thread, which does one thing after another. Times are in nanoseconds.
#pragma once
#include <queue>

#include "host/session/core.hpp"
#include "runtime/exec/replayer.hpp"
#include "runtime/exec/reporter.hpp"

namespace flotilla::test {

// All but the link's are rounded from the figures of scripts/benchmark.
struct Costs {
    Nanos launch = 10_us;    // of the thread that gives the driver a kernel
    Nanos copy_call = 3_us;  // or a small copy
    Nanos copy = 2_us;       // of the device, for that
    Nanos notice = 6_us;     // from the end of work until its thread knows
    Nanos step = 1_us;       // of a rank, to make and to retire one
    Nanos message = 500;     // of its sender, of its receiver, and twice of the host rank if it passes that
    Nanos enqueue = 3_us;    // of the application
    Nanos planning = 4_us;   // for each step that is planned anew
    Nanos latency = 3_us;
    double bandwidth = 25;  // bytes a nanosecond
    uint32_t ranks_on_a_machine = 4;
    bool cores = false;  // each device is its rank's one core, and the application shares their machine

    static Costs of_cores() {
        return {.launch = 10_us,
                .notice = 10_us,
                .step = 2_us,
                .message = 1_us,
                .latency = 1_us,
                .bandwidth = 5,
                .ranks_on_a_machine = 1024,
                .cores = true};
    }
    TransferTuning tuning() const {
        return TransferTuning::for_links({.network = bandwidth, .network_round_trip = 2 * latency});
    }

    Nanos flight(uint64_t bytes) const { return latency + static_cast<Nanos>(static_cast<double>(bytes) / bandwidth); }
};

class TimedCluster {
public:
    using KernelTimes = std::function<Nanos(const KernelCall& call)>;

    TimedCluster(uint32_t ranks, const Costs& costs, const partition::Options& options, KernelTimes kernel_times);

    const partition::Members& members() const { return members_; }
    RootId buffer(uint64_t size);
    // These are for the one device's queue.
    CommandRef enqueue(Submission&& submission);
    CommandRef enqueue(Action&& action) { return enqueue({.tasks = {{DeviceId{0}, std::move(action)}}}); }
    void wait(const CommandRef& command);

    Nanos time() const { return nodes_.front().clock; }
    // That the application has sent or received.
    uint64_t messages() const { return messages_; }
    // The latest that the application has sent to the host rank.
    const std::vector<control::ForecastTally>& forecasts() const { return forecasts_; }

private:
    class Node : public Port, public Driver {
    public:
        Node(TimedCluster& cluster, NodeId id);

        void handle(NodeId from, Message& message);
        void run();
        std::string describe_waiting() const;

        void send(NodeId to, Message&& message, Payload payload, Lent lent) override;
        void hurry() override {}
        bool shares_memory(NodeId) const override { return false; }
        const SharedRef& staging() override { return cluster_.staging_; }

        bool can_follow(const Operation& operation, StreamId stream, bool timed) override;
        StreamId start(const Operation& operation, Work work) override;
        StreamId load(const Location& from, Range part, const HostBytes& to, Work work) override;
        StreamId store(const Location& to, Range part, const HostBytes& from, Work work) override;
        Reach reach(const Location&) override { return {}; }
        bool poll() override;

        Nanos clock = 0;  // until when its thread is busy

    private:
        StreamId submit(Work&& work, Nanos call, Nanos duration, Nanos& engine);
        bool is_on_gpu(AllocationId allocation) const { return on_gpu_.contains(allocation); }
        StreamId copy(AllocationId allocation, uint64_t bytes, Work&& work);

        TimedCluster& cluster_;
        const Costs& costs_;
        NodeId id_;
        Reporter reporter_;
        std::optional<Replayer> replayer_;  // the application's executor is in the core
        Nanos link_free_ = 0;
        Nanos kernels_free_ = 0;
        Nanos copies_free_ = 0;
        Nanos wake_ = 0;
        std::map<StreamId, Nanos> streams_;  // the busy ones, and until when
        StreamId last_stream_{};
        std::set<AllocationId> on_gpu_;
        std::vector<std::function<void()>> reports_;
    };
    struct Event {
        Nanos time = 0;
        uint64_t order = 0;
        Node* node = nullptr;
        mutable std::function<void()> action;

        bool operator<(const Event& other) const { return std::pair(time, order) > std::pair(other.time, other.order); }
    };

    Node& node(NodeId id) { return nodes_.at(id == NodeId::application ? 0 : number(id)); }
    void post(Nanos time, Node& at, std::function<void()> action);
    void pass_host_rank(Nanos time, Nanos onward, Node& to, std::function<void()> arrival);
    void advance();
    Nanos unpaid_planning() { return costs_.planning * std::ssize(core_->planner().graph().output()); }

    const Costs costs_;
    const KernelTimes kernel_times_;
    const SharedRef staging_;  // nothing is ever put there
    partition::Members members_;
    std::deque<Node> nodes_;
    std::optional<SessionCore> core_;
    const LaneRef lane_ = std::make_shared<Lane>(Lane{LaneId{1}});
    std::priority_queue<Event> events_;
    uint64_t posted_ = 0;
    Nanos host_free_ = 0;
    Nanos last_passed_ = 0;  // so that a small message does not overtake a large one
    uint64_t messages_ = 0;
    std::vector<control::ForecastTally> forecasts_;
};

}  // namespace flotilla::test
