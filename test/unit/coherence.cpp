// What moves when. That the bytes are then right is the simulation's part.
#include "catch.hpp"
#include "dice.hpp"
#include "paper_cluster.hpp"

namespace flotilla::test {

TEST_CASE("only the missing bytes move, and not through the host") {
    PaperCluster cluster{3};
    const Buffer x = cluster.buffer(1_MiB);
    cluster.run(node(1), writes(x));
    cluster.run(node(2), reads(x));
    cluster.run(node(1), writes(x.range(0, 4_KiB)));
    CHECK(cluster.run(node(2), reads(x)).transfers() == Transfers{{node(1), node(2), 4_KiB}});
}

TEST_CASE("bytes that were never written, or are about to be overwritten, do not move") {
    PaperCluster cluster{2};
    const Buffer x = cluster.buffer(1_MiB);
    CHECK(cluster.run(node(1), writes(x.range(0, 8_KiB))).transfers().empty());
    CHECK(cluster.run(node(2), overwrites(x.range(0, 4_KiB))).transfers().empty());
    CHECK(cluster.run(node(2), reads(x)).transfers() == Transfers{{node(1), node(2), 4_KiB}});
}

TEST_CASE("a read is served by a holder and migrates nothing") {
    PaperCluster cluster{2};
    const Buffer x = cluster.buffer(1_GiB);
    cluster.run(node(1), writes(x));
    const Plan read = cluster.plan(node(2), task::Read{{x.root, {8_KiB, 4_KiB}}, {1_MiB, 4_KiB}});
    CHECK(read.transfers() == Transfers{{node(1), NodeId::application, 4_KiB}});
    CHECK(read.count<op::Allocate>() == 0);
}

TEST_CASE("a row that all pieces read beside their neighbours' edges does not go from each to the next") {
    constexpr uint32_t count = 12;
    constexpr uint64_t slab = 64_KiB, pivot = 1000, edge = 24;
    PaperCluster cluster{count};
    const Buffer rows = cluster.buffer((count + 1) * slab), out = cluster.buffer(count * slab);
    task::Split split;
    for (uint32_t i = 0; i < count; ++i) {
        cluster.finish(cluster.run(node(i + 1), overwrites(rows.range(i * slab, slab))));
        const Buffer seen{rows.root, rows.whole, Region(Range{0, pivot}) | Range::sized(i * slab, slab + edge)};
        split.pieces.push_back({DeviceId{i}, PaperCluster::launch(reads(seen), overwrites(out.range(i * slab, slab)))});
    }
    std::map<NodeId, int> hops;
    for (const Moved& moved : cluster.plan(node(1), split).transfers())
        if (moved.bytes >= pivot) hops[moved.to] = hops[moved.from] + 1;
    for (const auto& [rank, taken] : hops) CHECK(taken <= 2);
}

TEST_CASE("a table that many nodes read spreads as a tree") {
    PaperCluster cluster{64};
    const Buffer table = cluster.buffer(64_MiB);
    cluster.run(node(1), writes(table));
    std::map<NodeId, int> sends;
    for (uint32_t rank = 2; rank <= 64; ++rank) ++sends[cluster.run(node(rank), reads(table)).transfers().at(0).from];
    for (const auto& [rank, count] : sends) CHECK(count <= 6);
}

TEST_CASE("a good copy stands in for one whose producer failed or whose rank is lost") {
    PaperCluster cluster{4};
    const Buffer x = cluster.buffer(4_KiB);
    cluster.finish(cluster.run(node(1), writes(x)));
    cluster.finish(cluster.run(node(2), reads(x)));
    cluster.finish(cluster.run(node(3), reads(x)), Ending::failed);
    cluster.lose(node(1));
    CHECK(cluster.run(node(4), reads(x)).transfers() == Transfers{{node(2), node(4), 4_KiB}});
}

TEST_CASE("the directory follows the fragments there are, not their history") {
    PaperCluster cluster{2};
    const Buffer x = cluster.buffer(1_MiB);
    for (uint64_t page = 0; page < 256; ++page)
        cluster.finish(cluster.run(node(1 + page % 2), writes(x.range(page * 4_KiB, 4_KiB))));
    const Directory& directory = cluster.planner.storage().root(x.root).directory;
    CHECK(directory.bands() > 256);
    cluster.finish(cluster.run(node(1), writes(x)));
    cluster.run(node(1), writes(x));
    CHECK(directory.bands() == 2);
}

TEST_CASE("queues of a device stay concurrent, unless their order passes through a rank that could be lost") {
    PaperCluster cluster{2};
    const Buffer x = cluster.buffer(1_MiB);
    const bool through_other_rank = GENERATE(false, true);
    const Binding first = GENERATE(false, true) ? reads(x) : writes(x);
    const StepId earlier = cluster.run(node(1), first).planned.final.front();
    cluster.order.ancestry.add(node(through_other_rank ? 2 : 1));
    const Waits waits = cluster.run(node(1), writes(x)).steps.back().step.waits;
    const auto orders = [&](const Wait& wait) { return wait.step == earlier && has(wait.kind, WaitKind::after); };
    CHECK(std::any_of(waits.begin(), waits.end(), orders) == through_other_rank);
}

TEST_CASE("a write of what an unfinished read brings fails if that does, but not once the application has looked") {
    PaperCluster cluster{2};
    const Buffer x = cluster.buffer(4_KiB), y = cluster.buffer(4_KiB);
    const Box host{1_MiB, 4_KiB};
    cluster.run(node(1), writes(x));
    const Plan read = cluster.plan(node(1), task::Read{{x.root, Box::of(x.whole)}, host});
    const auto send_of_write = [&] {
        const Plan write = cluster.plan(node(2), task::Write{host, {y.root, Box::of(y.whole)}});
        return write.steps.at(write.steps.size() - 2).step;
    };
    const Waits waits = send_of_write().waits;
    REQUIRE(waits.size() == 1);
    CHECK((waits[0].step == read.planned.final.front() && waits[0].kind == (WaitKind::after | WaitKind::input)));
    cluster.finish(read, Ending::failed);
    CHECK(send_of_write().status == CL_SUCCESS);
}

TEST_CASE("a write whose rank is lost does not end while the application's memory is being read") {
    PaperCluster cluster{1};
    const Buffer x = cluster.buffer(1_MiB);
    const Plan write = cluster.plan(node(1), task::Write{{1_GiB, 1_MiB}, {x.root, Box::of(x.whole)}});
    StepGraph& graph = cluster.planner.graph();
    cluster.lose(node(1));
    const auto running = [&](StepId step) { return graph.running(step); };
    CHECK(std::any_of(write.planned.final.begin(), write.planned.final.end(), running));
}

TEST_CASE("an unmap behind a failed map gives no bytes, even if they were migrated in between") {
    PaperCluster cluster{2};
    const Buffer x = cluster.buffer(4_KiB);
    const RootBox whole{x.root, Box::of(x.whole)};
    cluster.planner.set_mirror(x.root, 1_GiB, false);
    cluster.finish(cluster.run(node(1), writes(x)));
    const Plan map = cluster.plan(node(1), task::Map{whole, Access::read_write});
    const Plan migration = cluster.plan(node(2), task::Place{x.root, x.whole, {device_of(node(2))}, true});
    cluster.order.waits = {{map.planned.final.back(), WaitKind::needs}};
    const Plan unmap = cluster.plan(node(1), task::Unmap{whole, Access::read_write});
    cluster.order = {};
    for (const Plan* plan : {&map, &migration, &unmap}) cluster.finish(*plan, Ending::never_started);
    CHECK(cluster.plan(node(1), task::Read{whole, {2_GiB, 4_KiB}}).transfers() ==
          Transfers{{node(1), NodeId::application, 4_KiB}});
}

TEST_CASE("a column is one block, from the kernel that writes it to the transfer that fetches it") {
    PaperCluster cluster{2};
    const Buffer x = cluster.buffer(16_GiB);
    cluster.run(node(1), writes(x));
    cluster.run(node(2), overwrites(x.column(4, 4, 16)));
    const Plan back = cluster.run(node(1), reads(x));
    CHECK(back.transfers() == Transfers{{node(2), node(1), 4_GiB}});
    CHECK(std::get<op::Send>(back.steps.front().step.operation).from.blocks == std::vector{Block{4, 4, 1_GiB, 16}});
}

TEST_CASE("a column that the application writes leaves no trace for each row") {
    constexpr uint64_t rows = 1'000'000;
    PaperCluster cluster{2};
    const Buffer x = cluster.buffer(16 * rows);
    cluster.finish(cluster.run(node(1), writes(x)));
    const Plan write = cluster.plan(node(2), task::Write{{1_GiB, 4, rows, 4}, {x.root, {0, 4, rows, 16}}});
    CHECK(std::get<op::Receive>(write.steps.back().step.operation).to.blocks == std::vector{Block{0, 4, rows, 16}});
    cluster.finish(write);
    cluster.finish(cluster.run(node(1), reads(x)));
    CHECK(cluster.planner.storage().root(x.root).directory.bands() <= 3);
    CHECK(cluster.run(node(1), reads(x)).steps.size() == 1);
}

TEST_CASE("what every piece of a launch reads takes two transfers for each, however many own a part of it") {
    const uint32_t count = GENERATE(8, 64);
    PaperCluster cluster{count};
    const Buffer in = cluster.buffer(count * 256), out = cluster.buffer(count * 256);
    task::Split split;
    for (uint32_t i = 0; i < count; ++i) {
        cluster.run(node(i + 1), overwrites(in.range(i * 256, 256)));
        split.pieces.push_back({DeviceId{i}, PaperCluster::launch(reads(in), overwrites(out.range(i * 256, 256)))});
    }
    CHECK(cluster.plan(node(1), split).transfers().size() == 2 * (count - 1));
}

TEST_CASE("random kernels move exactly the bytes that their node lacks") {
    const uint64_t seed = GENERATE(range(1, 100));
    CAPTURE(seed);
    Dice dice(seed);
    constexpr uint32_t ranks = 40;
    PaperCluster cluster{ranks};
    const Buffer x = cluster.buffer(200);
    std::vector<std::set<NodeId>> holders(x.whole.size());
    uint64_t wrong_kernels = 0;
    for (int kernel = 0; kernel < 100; ++kernel) {
        const NodeId rank = node(static_cast<uint32_t>(dice.between(1, dice.one_in(2) ? 3 : ranks)));
        const Range touched = dice.part_of(x.whole);
        const auto access = static_cast<Access>(dice.below(3));
        const Binding binding{0, x.root, x.whole, Accesses::of(touched, access)};
        uint64_t lacking = 0;
        for (uint64_t byte = touched.begin; byte < touched.end; ++byte) {
            std::set<NodeId>& have = holders[byte];
            if (access != Access::overwrite && !have.empty() && have.insert(rank).second) ++lacking;
            if (access != Access::read) have = {rank};
        }
        const Plan plan = cluster.run(rank, binding);
        for (const Moved& moved : plan.transfers()) lacking -= moved.bytes;
        if (lacking != 0) ++wrong_kernels;
        if (dice.one_in(2)) cluster.finish(plan);
    }
    CHECK(wrong_kernels == 0);
}

}  // namespace flotilla::test
