// What --survive keeps, and where.
#include "catch.hpp"
#include "cluster.hpp"

namespace flotilla::test {

namespace {

constexpr uint64_t buffer_size = 4096;

// A buffer of which each member has filled a block, and the checkpoints of that.
struct Checkpointed {
    explicit Checkpointed(ClusterShape shape) : cluster(dice, with_survival(std::move(shape)), {}) {
        const auto count = static_cast<uint32_t>(cluster.devices().size());
        for (uint32_t device = 0; device < count; ++device) members.push_back({DeviceId{device}});
        const RootShape buffer{.size = buffer_size};
        root = cluster.core().create_root(buffer);
        for (uint32_t device = 0; device < count; ++device)
            run({.tasks = {{DeviceId{device}, task::Fill{root, buffer.block(device, count), Bytes(1, std::byte{7})}}}});
        run({.tasks = {{DeviceId{0}, task::Marker{}}}, .members = &members});
    }

    static ClusterShape with_survival(ClusterShape shape) {
        shape.capacity = shape.max_allocation = 1_MiB;
        shape.surviving = {true, 1};
        shape.tick = 1;
        return shape;
    }

    cl_int run(Submission&& submission) try {
        submission.lanes = {&lane, 1};
        const CommandRef command = cluster.commands().submit(std::move(submission));
        while (cluster.advance()) continue;
        return command->status;
    } catch (const Error& error) {
        return error.status();
    }

    bool is_whole_after_losing(const std::vector<uint32_t>& ranks) {
        for (const uint32_t rank : ranks) cluster.kill(NodeId{rank});
        while (cluster.advance()) continue;
        const ByteSpan bytes = cluster.application_memory(buffer_size);
        const task::Read read{{root, {0, buffer_size}}, {address_of(bytes.data()), buffer_size}};
        if (run({.tasks = {{DeviceId{0}, read}}, .members = &members}) != CL_COMPLETE) return false;
        REQUIRE(std::ranges::count(bytes, std::byte{7}) == buffer_size);
        return true;
    }

    Dice dice{1};
    SimulatedCluster cluster;
    partition::Members members;
    const LaneRef lane = std::make_shared<Lane>(Lane{LaneId{1}});
    RootId root{};
};

}  // namespace

TEST_CASE("a checkpoint outlives all ranks of a machine, and then more") {
    Checkpointed program({.devices_of_rank = {1, 1, 1, 1, 1, 1, 1, 1}, .machines = 2});
    CHECK(program.is_whole_after_losing({1, 3, 5, 7}));
    for (const uint32_t rank : {2, 4, 6}) CHECK(program.is_whole_after_losing({rank}));
}

TEST_CASE("a checkpoint does not outlive two neighbours of one machine") {
    CHECK(!Checkpointed({.devices_of_rank = {1, 1, 1, 1}}).is_whole_after_losing({2, 3}));
}

TEST_CASE("no checkpoint is taken unless four copies fit the machine") {
    const uint64_t copies = GENERATE(3, 5);
    Checkpointed program({.devices_of_rank = {1, 1}, .machine_memory = copies * buffer_size});
    CHECK(program.cluster.allocations() == (copies == 3 ? 2 : 4));
    CHECK(program.is_whole_after_losing({1}) == (copies == 5));
}

}  // namespace flotilla::test
