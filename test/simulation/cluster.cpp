#include "cluster.hpp"

#include <cstring>

#include "runtime/exec/staging.hpp"

namespace flotilla::test {

namespace {

// Sizes at which buffers of a hundred bytes take every path.
constexpr TransferTuning tiny_transfers{
    .parcel_limit = 12, .least_chunk = 16, .network_chunk = 16, .network_chunks = 2};
constexpr PlannerOptions tiny_placements{.broadcast_chunk = 64, .tree_arity = 2};

struct NodeMemory {
    SharedRef staging = create_staging();
    SharedRef arena = SharedMemory::create(16_MiB);
};

// Mapping memory would be most of a run's time, so runs share it.
const NodeMemory& memory_of_node(size_t index) {
    static std::map<size_t, NodeMemory> all;
    return all[index];
}

std::vector<DeviceShape> shapes_of(const ClusterShape& shape) {
    std::vector<DeviceShape> devices;
    for (uint32_t rank = 1; rank <= shape.devices_of_rank.size(); ++rank)
        for (uint32_t slot = 0; slot < shape.devices_of_rank[rank - 1]; ++slot)
            devices.push_back({{NodeId{rank}, DeviceSlot{slot}, rank % shape.machines},
                               shape.capacity,
                               shape.max_allocation,
                               device_alignment,
                               false,
                               0,
                               shape.machine_memory});
    return devices;
}

void count(NodeId from, const Message& message, ReplayCoverage& seen) {
    if (const auto* replay = std::get_if<msg::Replay>(&message)) {
        ++(replay->alone ? seen.rerouted : from == NodeId::application ? seen.replays : seen.passed_on);
    } else if (const auto* made = std::get_if<msg::Template>(&message)) {
        const auto frees = [](const TemplateStep& each) {
            return std::holds_alternative<op::Free>(each.step.operation);
        };
        seen.merges += std::ranges::any_of(made->steps, frees) ? 1 : 0;
    } else if (const auto* marks = std::get_if<msg::Marks>(&message)) {
        for (const Outcome& outcome : marks->marks.front().outcomes) {
            seen.failed_steps += outcome.ending != Ending::done ? 1 : 0;
            seen.gathered_parts += outcome.gathered.empty() ? 0 : 1;
        }
    }
}

}  // namespace

SimulatedCluster::Node::Node(SimulatedCluster& cluster, NodeId id, size_t index, uint32_t machine,
                             const FakeKernel& kernel)
    : cluster_(cluster),
      id_(id),
      machine_(machine),
      staging_(memory_of_node(index).staging),
      arena(memory_of_node(index).arena),
      traits{.addressable = cluster.dice_.one_in(3)},
      driver(cluster.schedule_, cluster.dice_, arena, traits, kernel, [this] { wake(); }) {
    if (id == NodeId::application) return;
    const auto step = [this](const Step&, Outcome&& outcome, bool) {
        send(NodeId::application, msg::Progress{.outcomes = {std::move(outcome)}}, {}, nullptr);
    };
    const auto mark = [this](NodeId parent, Mark&& made, bool) {
        note_refusals(made.outcomes);
        send(parent, msg::Marks{{std::move(made)}}, {}, nullptr);
    };
    replayer.emplace(id, driver, *this, Replayer::Reports{step, mark}, tiny_transfers);
}

void SimulatedCluster::Node::post(NodeId to, std::function<void()> event) {
    Schedule::Queue*& channel = channels_[to];
    if (channel == nullptr) channel = &cluster_.schedule_.new_queue();
    cluster_.schedule_.post(*channel, [&target = cluster_.node(to), event = std::move(event)] {
        if (!target.alive) return;
        event();
        target.wake();
    });
}

void SimulatedCluster::Node::wake() {
    if (std::exchange(woken_, true)) return;
    cluster_.schedule_.post([this] {
        woken_ = false;
        if (alive && (replayer ? replayer->executor().poll() : cluster_.core_->poll())) wake();
    });
}

void SimulatedCluster::Node::deliver(NodeId to, Message& message) {
    Node& target = cluster_.node(to);
    if (!target.alive) return;
    if (const auto* progress = std::get_if<msg::Progress>(&message); progress && cluster_.planner().graph().lost(id_))
        cluster_.missed_a_refusal_ |= progress->outcomes[0].ending == Ending::never_started;
    if (!target.replayer) cluster_.core_->handle(id_, message);
    else insist(target.replayer->handle(id_, message), "a message of kind {} was not taken", message.index());
    target.wake();
}

void SimulatedCluster::Node::send(NodeId to, Message&& message, Payload payload, Lent lent) {
    if (std::holds_alternative<msg::Violation>(message)) ++cluster_.violations_;
    if (to == NodeId::host) return;  // statistics
    count(id_, message, replay_coverage);
    if (payload.size == 0)
        return post(to, [this, to, message = std::move(message)]() mutable { deliver(to, message); });
    post(to, [this, to, message = std::move(message), payload, lent] {
        cluster_.schedule_.post([this, to, message, payload, lent]() mutable {
            if (!alive) return;
            std::memcpy(cluster_.node(to).staging_->data() + payload.to,
                        lent ? lent.get() : staging_->data() + payload.from, payload.size);
            post(id_, [this, drained = Message(msg::Drained{payload.from})]() mutable { deliver(id_, drained); });
            cluster_.schedule_.post([this, to, message = Message(message)]() mutable { deliver(to, message); });
        });
    });
}

// Should this rank be lost before all marks of the replay have come, the application takes these for lost too.
void SimulatedCluster::Node::note_refusals(std::span<const Outcome> outcomes) {
    has_refused = has_refused || std::ranges::count(outcomes, Ending::never_started, &Outcome::ending) > 0;
}

SimulatedCluster::SimulatedCluster(Dice& dice, const ClusterShape& shape, const FakeKernel& kernel)
    : dice_(dice), schedule_(dice), devices_(shapes_of(shape)) {
    nodes_.try_emplace(NodeId::application, *this, NodeId::application, 0, dice.below(shape.machines + 1), kernel);
    for (const DeviceShape& device : devices_) {
        const Site& site = device.site;
        nodes_.try_emplace(site.node, *this, site.node, number(site.node), site.machine, kernel);
        node(site.node).traits.capacity = shape.capacity;
    }
    SessionCore::Hooks hooks{[](const std::function<void()>& callback) { callback(); }};
    hooks.build = [this](const std::function<void()>& job, const CommandRef& done) {
        schedule_.post([=, this] {
            job();
            commands().set_user_event(done, CL_COMPLETE);
            application().wake();
        });
    };
    hooks.clock = [this, tick = shape.tick] { return tick * ticks_; };
    core_.emplace(devices_, application(), application().driver,
                  SessionCore::Options{tiny_placements, tiny_transfers, false, shape.partitioning, shape.surviving},
                  std::move(hooks));
}

bool SimulatedCluster::advance() {
    if (core_->dispatch()) application().wake();
    ++ticks_;
    return schedule_.advance();
}

void SimulatedCluster::set_failure_odds(uint64_t odds) {
    for (auto& [id, each] : nodes_)
        if (id != NodeId::application) each.traits.failure_odds = odds;
}

void SimulatedCluster::kill(NodeId rank) {
    if (!std::exchange(node(rank).alive, false)) return;
    node(rank).driver.halt();
    missed_a_refusal_ |= node(rank).has_refused;
    schedule_.post([this, rank] {
        Message lost = msg::Lost{rank};
        core_->handle(NodeId::host, lost);
        application().wake();
    });
    for (auto& [id, other] : nodes_) {
        if (id == NodeId::application) continue;
        schedule_.post([&survivor = other, rank] {
            if (survivor.alive) survivor.replayer->lose(rank);
            survivor.wake();
        });
    }
}

size_t SimulatedCluster::allocations() const {
    size_t count = 0;
    for (const auto& [id, each] : nodes_) count += each.alive ? each.driver.allocations() : 0;
    return count;
}

size_t SimulatedCluster::remembered_failures() const {
    size_t count = 0;
    for (const auto& [id, each] : nodes_) count += each.alive ? executor_of(id).remembered_failures() : 0;
    return count;
}

std::string SimulatedCluster::describe_waiting() const {
    std::string lines;
    for (const auto& [id, each] : nodes_)
        for (const Step* step : executor_of(id).oldest(each.alive ? 3 : 0))
            lines += text("\nnode {}: {}", static_cast<int32_t>(number(id)), executor_of(id).describe(*step));
    return lines;
}

}  // namespace flotilla::test
