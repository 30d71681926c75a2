#include "catch.hpp"
#include "paper_cluster.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla::test {

namespace {

class Stencil : public PaperCluster {
public:
    static constexpr uint32_t ranks = 8;
    static constexpr uint64_t slab = 64_KiB, halo = 1_KiB;

    Stencil() : PaperCluster(ranks) {}

    Plan step() {
        task::Split split;
        for (uint32_t rank = 1; rank <= ranks; ++rank) {
            const Range own = Range::sized((rank - 1) * slab, slab);
            const Range seen = intersection(in.whole, {std::max(own.begin, halo) - halo, own.end + halo});
            split.pieces.push_back({device_of(node(rank)), launch(reads(in.range(seen.begin, seen.size())),
                                                                  overwrites(out.range(own.begin, slab)))});
        }
        std::swap(in, out);
        return plan(node(1), std::move(split));
    }

    // One rank sums all of the latest result.
    Plan sum() {
        task::Split split;
        split.pieces.push_back(
            {device_of(node(1)), launch(reads(in.range(0, in.whole.size())), overwrites(total.range(0, 4)))});
        return plan(node(1), std::move(split));
    }

    // The latest result.
    Plan read() { return plan(node(1), task::Read{{in.root, Box::of(in.whole)}, {4_KiB, in.whole.size()}}); }

    Buffer in = buffer(ranks * slab);
    Buffer out = buffer(ranks * slab);
    Buffer total = buffer(4);
};

std::vector<std::pair<NodeId, Bytes>> encoded(const Plan& plan) {
    std::vector<std::pair<NodeId, Bytes>> all;
    all.reserve(plan.steps.size());
    for (const PlannedStep& each : plan.steps) all.emplace_back(each.node, wire::encode(each.step));
    return all;
}

}  // namespace

TEST_CASE("a repeated launch has the very steps of one that is planned anew, however far the devices lag") {
    const size_t lag = GENERATE(0, 1, 5, 5000);
    Stencil looping;
    Stencil afresh;
    std::deque<Plan> unfinished;
    const size_t launches = lag + 21;
    for (size_t launch = 0; launch < launches; ++launch) {
        afresh.planner.storage();  // which ends any loop
        REQUIRE((encoded(unfinished.emplace_back(looping.step())) == encoded(afresh.step())));
        if (unfinished.size() <= lag) continue;
        for (Stencil* each : {&looping, &afresh}) each->finish(unfinished.front());
        unfinished.pop_front();
    }
    CHECK(looping.planner.repeated_launches() == launches - 6);
    CHECK(afresh.planner.repeated_launches() == 0);
    CHECK((encoded(looping.read()) == encoded(afresh.read())));
}

TEST_CASE("a long round with a whole launch in it is repeated, with the very same steps") {
    Stencil looping;
    Stencil afresh;
    for (size_t launch = 1; launch <= 6 * 42; ++launch) {
        const auto next = [&](Stencil& stencil) { return launch % 21 == 0 ? stencil.sum() : stencil.step(); };
        afresh.planner.storage();
        const Plan plan = next(looping);
        REQUIRE((encoded(plan) == encoded(next(afresh))));
        for (Stencil* each : {&looping, &afresh}) each->finish(plan);
    }
    const uint64_t before = looping.planner.repeated_launches();
    for (int launch = 0; launch < 20; ++launch) looping.step();
    looping.sum();
    CHECK(looping.planner.repeated_launches() == before + 21);
}

TEST_CASE("a loop goes on after a read, unless its next launch could overtake that") {
    Stencil stencil;
    for (int launch = 0; launch < 10; ++launch) stencil.step();
    const uint64_t before = stencil.planner.repeated_launches();
    stencil.finish(stencil.read());
    stencil.step();
    CHECK(stencil.planner.repeated_launches() == before + 1);
    stencil.read();
    stencil.step();
    CHECK(stencil.planner.repeated_launches() == before + 1);
}

TEST_CASE("a repeated piece that fails spoils its own bytes") {
    Stencil stencil;
    for (int launch = 0; launch < 10; ++launch) stencil.finish(stencil.step());
    stencil.end_last(stencil.step(), Ending::failed);
    REQUIRE(stencil.planner.repeated_launches() == 5);
    CHECK(stencil.read().transfers().size() == Stencil::ranks - 1);
}

}  // namespace flotilla::test
