#include "catch.hpp"
#include "dice.hpp"
#include "paper_cluster.hpp"

namespace flotilla::test {

namespace {

uint64_t resident(PaperCluster& cluster, const Buffer& x) {
    return cluster.planner.residency(x.root, x.part, device_of(node(1)));
}

Status refusal(const std::function<void()>& call) {
    try {
        call();
    } catch (const Error& error) {
        return error.status();
    }
    return CL_SUCCESS;
}

}  // namespace

TEST_CASE("the least recently used copy is evicted, and a sole one stays on its machine") {
    PaperCluster cluster{1, 2_MiB};
    const Buffer a = cluster.buffer(1_MiB), b = cluster.buffer(1_MiB), c = cluster.buffer(1_MiB);
    cluster.run(node(1), writes(a));
    cluster.run(node(1), writes(b));
    cluster.run(node(1), reads(a));
    CHECK(cluster.run(node(1), writes(c)).transfers() == Transfers{{node(1), node(1), 1_MiB}});
    CHECK(resident(cluster, a) == 1_MiB);
    CHECK(resident(cluster, b) == 0);
}

TEST_CASE("a copy that another node has too is dropped without moving") {
    PaperCluster cluster{2, 1_MiB};
    const Buffer a = cluster.buffer(1_MiB), b = cluster.buffer(1_MiB);
    cluster.run(node(2), writes(a));
    cluster.run(node(1), reads(a));
    CHECK(cluster.run(node(1), writes(b)).transfers().empty());
}

TEST_CASE("a command that cannot fit beside what is pinned is refused, and changes nothing") {
    PaperCluster cluster{1, 2_MiB};
    const Buffer pinned = cluster.buffer(1_MiB), other = cluster.buffer(1_MiB), large = cluster.buffer(2_MiB);
    cluster.run(node(1), writes(pinned), writes(other));
    cluster.plan(node(1), task::Place{pinned.root, pinned.whole, {device_of(node(1))}, false, true});
    CHECK(refusal([&] { cluster.run(node(1), writes(large)); }) == CL_MEM_OBJECT_ALLOCATION_FAILURE);
    CHECK(cluster.planner.graph().output().empty());
    CHECK(resident(cluster, other) == 1_MiB);
}

TEST_CASE("a spanning buffer may be larger than every device") {
    PaperCluster cluster{1, 1_MiB};
    const Buffer huge = cluster.buffer(1024_GiB, true);
    CHECK(cluster.run(node(1), writes(huge.view(512_GiB, 1_MiB))).count<op::Run>() == 1);
    CHECK(refusal([&] { cluster.run(node(1), writes(huge)); }) == CL_MEM_OBJECT_ALLOCATION_FAILURE);
}

TEST_CASE("a command is planned wholly or not at all") {
    PaperCluster cluster{2, 1_MiB};
    const Buffer small = cluster.buffer(4_KiB), large = cluster.buffer(2_MiB);
    const task::Split split{
        {{DeviceId{0}, PaperCluster::launch(writes(small))}, {DeviceId{1}, PaperCluster::launch(writes(large))}}};
    CHECK(refusal([&] { cluster.plan(node(1), split); }) == CL_MEM_OBJECT_ALLOCATION_FAILURE);
    CHECK(cluster.planner.graph().output().empty());
}

TEST_CASE("the memory of spilled tiles is returned when they are discarded") {
    PaperCluster cluster{1, 1_MiB};
    const Buffer huge = cluster.buffer(1_GiB, true);
    cluster.run(node(1), writes(huge.view(0, 1_MiB)));
    cluster.run(node(1), writes(huge.view(1_MiB, 1_MiB)));
    cluster.plan(node(1), task::Evict{huge.root, {1_MiB, 2_MiB}, true});
    const task::Place discard{.root = huge.root, .range = {0, 1_MiB}, .devices = {DeviceId{0}}, .discard = true};
    CHECK(cluster.plan(node(1), discard).count<op::Free>() == 1);
}

TEST_CASE("each of many tiles costs two steps, and leaves nothing once it is discarded") {
    constexpr uint64_t tiles = 2000;
    PaperCluster cluster{1};
    const Buffer huge = cluster.buffer(tiles * 4_KiB, true);
    size_t steps = 0;
    for (uint64_t tile = 0; tile < tiles; ++tile) {
        const Plan plan = cluster.run(node(1), writes(huge.view(tile * 4_KiB, 4_KiB)));
        steps += plan.steps.size();
        cluster.finish(plan);
    }
    CHECK(steps == 2 * tiles);
    CHECK(cluster.plan(node(1), task::Evict{huge.root, huge.whole, true}).count<op::Free>() == tiles);
    CHECK(cluster.planner.storage().root(huge.root).directory.bands() == 1);
}

TEST_CASE("the index of holders finds just those that overlap, whatever their sizes") {
    Dice dice(GENERATE(range(1, 20)));
    const auto draw = [&] { return Range::sized(dice.below(4096), dice.between(1, uint64_t{1} << dice.below(12))); };
    HolderIndex index;
    std::vector<Range> extents;
    for (uint32_t count = 1; count <= 200; ++count) {
        const Range extent = extents.emplace_back(draw());
        index.add(extent, AllocationId{count}).extent = extent;
        const Range wanted = draw();
        ptrdiff_t found = 0;
        index.visit_overlapping(wanted,
                                [&](const Holder& holder) { found += overlap(holder.extent, wanted) ? 1 : 1000; });
        REQUIRE(found == std::ranges::count_if(extents, [&](Range each) { return overlap(each, wanted); }));
    }
}

TEST_CASE("a holder that a larger one has taken over goes once its bytes are safe there") {
    PaperCluster cluster{1};
    const Buffer huge = cluster.buffer(1_GiB, true);
    cluster.finish(cluster.run(node(1), writes(huge.view(0, 1_MiB))));
    const Plan larger = cluster.run(node(1), writes(huge.view(0, 2_MiB)));
    CHECK(larger.count<op::Free>() == 0);
    cluster.finish(larger);
    CHECK(cluster.run(node(1), writes(huge.view(0, 2_MiB))).count<op::Free>() == 1);
}

TEST_CASE("an allocation that failed is made again") {
    PaperCluster cluster{1};
    const Buffer x = cluster.buffer(1_MiB);
    cluster.finish(cluster.run(node(1), writes(x)), Ending::never_started);
    const Plan again = cluster.run(node(1), overwrites(x));
    CHECK(again.count<op::Allocate>() == 1);
    CHECK(again.steps.back().step.status == CL_SUCCESS);
}

}  // namespace flotilla::test
