#include "catch.hpp"
#include "paper_cluster.hpp"

namespace flotilla::test {

namespace {

uint64_t resident(PaperCluster& cluster, const Buffer& x) {
    return cluster.planner.residency(x.root, x.part, device_of(node(1)));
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
    const Plan refused = cluster.run(node(1), writes(large));
    CHECK(refused.planned.status == CL_MEM_OBJECT_ALLOCATION_FAILURE);
    CHECK(refused.count<op::Free>() == 0);
    CHECK(resident(cluster, other) == 1_MiB);
}

TEST_CASE("a spanning buffer may be larger than every device") {
    PaperCluster cluster{1, 1_MiB};
    const Buffer huge = cluster.buffer(1024_GiB, true);
    CHECK(cluster.run(node(1), writes(huge.view(512_GiB, 1_MiB))).planned.status == CL_SUCCESS);
    CHECK(cluster.run(node(1), writes(huge)).planned.status == CL_MEM_OBJECT_ALLOCATION_FAILURE);
}

TEST_CASE("an allocation that failed is made again") {
    PaperCluster cluster{1};
    const Buffer x = cluster.buffer(1_MiB);
    cluster.finish(cluster.run(node(1), writes(x)), CL_MEM_OBJECT_ALLOCATION_FAILURE);
    const Plan again = cluster.run(node(1), overwrites(x));
    CHECK(again.count<op::Allocate>() == 1);
    CHECK(again.steps.back().step.status == CL_SUCCESS);
}

}  // namespace flotilla::test
