#include "timed_cluster.hpp"

#include "runtime/exec/staging.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla::test {

namespace {

constexpr uint64_t device_memory = 80_GiB;
constexpr uint32_t compute_units = 128;
constexpr double bus_speed = 50;

}  // namespace

TimedCluster::Node::Node(TimedCluster& cluster, NodeId id) : cluster_(cluster), costs_(cluster.costs_), id_(id) {
    if (id == NodeId::application) return;
    const auto step = [this](const Step&, Outcome&& outcome, bool urgent) {
        reporter_.add(std::move(outcome), urgent);
    };
    const auto mark = [this](NodeId parent, Mark&& made, bool urgent) {
        reporter_.add(parent, std::move(made), urgent);
    };
    replayer_.emplace(id, *this, *this, Replayer::Reports{step, mark}, costs_.tuning());
}

void TimedCluster::Node::handle(NodeId from, Message& message) {
    clock += costs_.message;
    if (replayer_) replayer_->handle(from, message);
    else cluster_.core_->handle(from, message);
}

void TimedCluster::Node::run() {
    if (!replayer_) {
        do clock += cluster_.unpaid_planning();
        while (cluster_.core_->poll());
        return;
    }
    while (replayer_->executor().poll()) continue;
    const auto tell = [this](NodeId to, Message&& news) { send(to, std::move(news), {}, nullptr); };
    if (reporter_.holds_news() && !reporter_.send_if_due(clock, tell) && wake_ <= clock)
        cluster_.post(wake_ = clock + Reporter::batch_time, *this, [] {});
}

std::string TimedCluster::Node::describe_waiting() const {
    const Executor& executor = replayer_ ? replayer_->executor() : cluster_.core_->executor();
    std::string lines;
    for (const Step* step : executor.oldest(1))
        lines += text("\nnode {}: {}", static_cast<int32_t>(number(id_)), executor.describe(*step));
    return lines;
}

void TimedCluster::Node::send(NodeId to, Message&& message, Payload payload, Lent) {
    if (auto* tallies = std::get_if<msg::Tallies>(&message); tallies != nullptr && !tallies->forecasts.empty())
        cluster_.forecasts_ = std::move(tallies->forecasts);
    if (to == NodeId::host) return;
    clock += costs_.message;
    const Nanos flight = to == id_ ? 0 : costs_.flight(wire::encode(message).size() + payload.size);
    const Nanos departure = to == id_ ? clock : std::max(clock, link_free_);
    if (to != id_) link_free_ = departure + flight - costs_.latency;
    if (payload.size > 0)
        cluster_.post(departure + flight, *this,
                      [this, drained = Message(msg::Drained{payload.from})]() mutable { handle(id_, drained); });
    Node& target = cluster_.node(to);
    auto arrive = [&target, from = id_, message = std::move(message)]() mutable { target.handle(from, message); };
    if (costs_.cores) cluster_.post(departure + flight, target, std::move(arrive));
    else if (id_ == NodeId::application) cluster_.pass_host_rank(departure, flight, target, std::move(arrive));
    else if (to == NodeId::application) cluster_.pass_host_rank(departure + flight, 0, target, std::move(arrive));
    else cluster_.post(departure + flight, target, std::move(arrive));
}

bool TimedCluster::Node::can_follow(const Operation& operation, StreamId stream, bool) {
    const auto* send = std::get_if<op::Send>(&operation);
    const auto* receive = std::get_if<op::Receive>(&operation);
    return streams_.contains(stream) &&
           (std::holds_alternative<op::Run>(operation) || (send != nullptr && is_on_gpu(send->from.allocation)) ||
            (receive != nullptr && is_on_gpu(receive->to.allocation)));
}

StreamId TimedCluster::Node::submit(Work&& work, Nanos call, Nanos duration, Nanos& engine) {
    clock += costs_.step + call;
    const StreamId stream = work.behind != StreamId::none ? work.behind : next_id(last_stream_);
    const Nanos start = std::max({clock, streams_[stream], engine});
    const Nanos end = engine = streams_[stream] = start + duration;
    if (costs_.cores) clock = end;
    const WorkResult result{.started = work.timed ? start : 0, .ended = work.timed ? end : 0};
    cluster_.post(end + costs_.notice, *this, [this, stream, end, result, done = std::move(work.done)] {
        if (const auto busy = streams_.find(stream); busy->second == end) streams_.erase(busy);
        reports_.emplace_back([done, result] { done(result); });
    });
    return stream;
}

StreamId TimedCluster::Node::copy(AllocationId allocation, uint64_t bytes, Work&& work) {
    if (is_on_gpu(allocation))
        return submit(std::move(work), costs_.copy_call,
                      costs_.copy + static_cast<Nanos>(static_cast<double>(bytes) / bus_speed), copies_free_);
    clock += costs_.step;
    reports_.emplace_back([done = std::move(work.done)] { done({}); });
    return StreamId::none;
}

StreamId TimedCluster::Node::start(const Operation& operation, Work work) {
    if (const auto* run = std::get_if<op::Run>(&operation))
        return submit(std::move(work), costs_.launch, cluster_.kernel_times_(run->call), kernels_free_);
    if (const auto* request = std::get_if<op::Allocate>(&operation);
        request != nullptr && request->device != DeviceSlot::memory && !costs_.cores)
        on_gpu_.insert(request->allocation);
    const auto* within = std::get_if<op::Copy>(&operation);
    return copy(within != nullptr ? within->to.allocation : AllocationId(), 0, std::move(work));
}

StreamId TimedCluster::Node::load(const Location& from, Range part, const HostBytes&, Work work) {
    return copy(from.allocation, part.size(), std::move(work));
}

StreamId TimedCluster::Node::store(const Location& to, Range part, const HostBytes&, Work work) {
    return copy(to.allocation, part.size(), std::move(work));
}

bool TimedCluster::Node::poll() {
    const auto reports = std::exchange(reports_, {});
    for (const auto& report : reports) report();
    return !reports.empty();
}

TimedCluster::TimedCluster(uint32_t ranks, const Costs& costs, const partition::Options& options,
                           KernelTimes kernel_times)
    : costs_(costs), kernel_times_(std::move(kernel_times)), staging_(create_staging()) {
    std::vector<DeviceShape> devices;
    Node& application = nodes_.emplace_back(*this, NodeId::application);
    for (uint32_t rank = 1; rank <= ranks; ++rank) {
        nodes_.emplace_back(*this, NodeId{rank});
        devices.push_back({{NodeId{rank}, DeviceSlot{0}, (rank - 1) / costs.ranks_on_a_machine},
                           device_memory,
                           device_memory,
                           256,
                           false,
                           costs.cores ? 4_KiB : 0});
        members_.push_back({DeviceId{rank - 1}, costs.cores, costs.cores ? 1 : compute_units, 1024});
    }
    SessionCore::Hooks hooks{[](const std::function<void()>& callback) { callback(); }};
    hooks.build = [this](const std::function<void()>& job, const CommandRef& done) {
        post(time(), nodes_.front(), [=, this] {
            job();
            core_->commands().set_user_event(done, CL_COMPLETE);
        });
    };
    hooks.clock = [this] { return time() + unpaid_planning(); };
    core_.emplace(devices, application, application,
                  SessionCore::Options{.transfers = costs.tuning(), .partitioner = options}, std::move(hooks));
    core_->planner().meter().start_with(costs.bandwidth, costs.bandwidth);
}

RootId TimedCluster::buffer(uint64_t size) {
    const RootId root = core_->create_root({.size = size, .blocks = static_cast<uint32_t>(members_.size())});
    enqueue(task::Fill{root, {0, size}, Bytes(4)});
    return root;
}

void TimedCluster::post(Nanos time, Node& at, std::function<void()> action) {
    events_.push({time, ++posted_, &at, std::move(action)});
}

void TimedCluster::pass_host_rank(Nanos time, Nanos onward, Node& to, std::function<void()> arrival) {
    ++messages_;
    events_.push({time, ++posted_, nullptr, [=, this, &to, arrival = std::move(arrival)]() mutable {
                      host_free_ = std::max(host_free_, time) + 2 * costs_.message;
                      last_passed_ = std::max(last_passed_, host_free_ + onward);
                      post(onward > 0 ? last_passed_ : host_free_, to, std::move(arrival));
                  }});
}

void TimedCluster::advance() {
    if (events_.empty()) {
        std::string waiting = "nothing can happen";
        for (const Node& each : nodes_) waiting += each.describe_waiting();
        throw std::logic_error(waiting);
    }
    const Event event{events_.top().time, 0, events_.top().node, std::move(events_.top().action)};
    events_.pop();
    if (event.node != nullptr) event.node->clock = std::max(event.node->clock, event.time);
    event.action();
    if (event.node != nullptr) event.node->run();
}

CommandRef TimedCluster::enqueue(Submission&& submission) {
    while (core_->congested() || (!events_.empty() && events_.top().time <= time())) advance();
    submission.lanes = {&lane_, 1};
    submission.members = &members_;
    nodes_.front().clock += costs_.enqueue;
    CommandRef command = core_->commands().submit(std::move(submission));
    core_->commands().garbage().clear();
    nodes_.front().run();
    return command;
}

void TimedCluster::wait(const CommandRef& command) {
    while (!command->complete()) advance();
    if (command->status != CL_COMPLETE) throw std::logic_error("a command has failed");
}

}  // namespace flotilla::test
