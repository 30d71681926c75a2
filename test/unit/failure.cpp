// The rule for failure, as the directory applies it to commands that are planned after the news.
#include "catch.hpp"
#include "paper_cluster.hpp"

namespace flotilla::test {

namespace {

// Three nodes, of which the first has written a buffer and the second has a checkpoint of it.
struct Checkpointed {
    PaperCluster cluster{3};
    Buffer x = cluster.buffer(4_KiB);

    Checkpointed() {
        cluster.finish(cluster.run(node(1), writes(x)));
        cluster.finish(cluster.run(node(2), reads(x)));
    }
    uint64_t on(uint32_t rank) const { return cluster.planner.residency(x.root, x.whole, device_of(node(rank))); }
    Status status_of_reader(const Buffer& part) { return cluster.run(node(3), reads(part)).steps.back().step.status; }
};

}  // namespace

TEST_CASE_METHOD(Checkpointed, "a command that never started leaves every copy") {
    const Plan plan = cluster.run(node(GENERATE(1, 3)), GENERATE(false, true) ? writes(x) : overwrites(x));
    CHECK(on(2) == 0);
    cluster.end_last(plan, Ending::never_started);
    CHECK((on(1) == 4_KiB && on(2) == 4_KiB));
    CHECK(cluster.planner.storage().root(x.root).directory.unsettled_changes() == 0);
}

TEST_CASE("storage that is evicted on the word of a command stays until that has ended") {
    PaperCluster cluster{3, 4_KiB};
    const Buffer x = cluster.buffer(4_KiB), other = cluster.buffer(4_KiB);
    cluster.finish(cluster.run(node(1), writes(x)));
    const Plan overwriting = cluster.run(node(2), overwrites(x));
    CHECK(cluster.run(node(1), writes(other)).transfers().empty());
    CHECK(cluster.planner.storage().has_departures());

    const Ending ending = GENERATE(Ending::done, Ending::never_started);
    cluster.end_last(overwriting, ending);
    CHECK(!cluster.planner.storage().has_departures());
    const Plan reading = cluster.run(node(3), reads(x));
    CHECK(reading.steps.back().step.status == CL_SUCCESS);
    CHECK(reading.transfers() == (ending == Ending::done
                                      ? Transfers{{node(2), node(3), 4_KiB}}
                                      : Transfers{{node(1), node(1), 4_KiB}, {node(1), node(3), 4_KiB}}));
}

TEST_CASE_METHOD(Checkpointed, "a later write still counts when an earlier one never started") {
    const Plan first = cluster.run(node(3), overwrites(x));
    cluster.run(node(1), overwrites(x.range(0, 1_KiB)));
    cluster.end_last(first, Ending::never_started);
    CHECK((on(1) == 4_KiB && on(2) == 3_KiB && on(3) == 0));
}

TEST_CASE_METHOD(Checkpointed, "a command that failed spoils what it may write, until that is overwritten") {
    cluster.end_last(cluster.run(node(1), writes(x.range(0, 1_KiB))), GENERATE(Ending::failed, Ending::lost));
    CHECK(status_of_reader(x.range(1_KiB, 3_KiB)) == CL_SUCCESS);
    CHECK(status_of_reader(x) == CL_OUT_OF_RESOURCES);
    cluster.run(node(2), overwrites(x.range(0, 1_KiB)));
    CHECK(status_of_reader(x) == CL_SUCCESS);
}

TEST_CASE_METHOD(Checkpointed, "a reader runs beside another queue's kernel only if that kernel's input has come") {
    const Plan writer = cluster.run(node(3), writes(x));
    const StepId kernel = writer.steps.back().step.id;
    const Ending transfer = GENERATE(Ending::done, Ending::lost);
    for (const PlannedStep& each : writer.steps)
        if (std::holds_alternative<op::Receive>(each.step.operation)) cluster.finish(each.step.id, transfer);

    const Waits waits = cluster.run(node(3), reads(x)).steps.back().step.waits;
    const auto after_kernel = [&](const Wait& wait) { return wait.step == kernel && has(wait.kind, WaitKind::after); };
    CHECK(std::ranges::any_of(waits, after_kernel) == (transfer == Ending::lost));
}

TEST_CASE_METHOD(Checkpointed, "a split launch has never started only if none of its pieces has") {
    const Buffer left = x.range(0, 2_KiB), right = x.range(2_KiB, 2_KiB);
    const Plan plan = cluster.plan(node(1), task::Split{{{DeviceId{0}, PaperCluster::launch(writes(left))},
                                                         {DeviceId{1}, PaperCluster::launch(writes(right))}}});
    const Ending other = GENERATE(Ending::never_started, Ending::done);
    cluster.finish(plan.planned.final[0], Ending::never_started);
    cluster.finish(plan.planned.final[1], other);
    CHECK(status_of_reader(left) == (other == Ending::done ? CL_OUT_OF_RESOURCES : CL_SUCCESS));
    CHECK(status_of_reader(right) == CL_SUCCESS);
}

}  // namespace flotilla::test
