// The simulated clock makes these exact: no test here depends on how fast it runs.
#include "catch.hpp"
#include "solver.hpp"

namespace flotilla::test {

using Loop = TimedSolver::Loop;

TEST_CASE("a step costs the application about as many messages on 96 members as on 32") {
    const Loop loop = GENERATE(Loop::stencil, Loop::sum_on_host, Loop::sum_on_device);
    const auto messages = [&](uint32_t members) {
        return TimedSolver(members, members, 200_us, {}, {control::SplitPolicy::always}).run(loop, 12, 12).messages;
    };
    CHECK(messages(96) < 1.1 * messages(32));
}

TEST_CASE("a sum on one GPU of many costs a step little more than it does on a few") {
    const auto time = [](uint32_t members) {
        return TimedSolver(members, members, 200_us, {}, {control::SplitPolicy::always})
            .run(Loop::sum_on_device, 12, 12)
            .time;
    };
    CHECK(time(48) < 1.2 * time(4));
}

TEST_CASE("a loop that began on some members, since planning was dear, gets all of them once it is replayed") {
    TimedSolver solver(160, 160, 200_us);
    CHECK(solver.run(Loop::sum_on_host, 200, 20).time < 1.1 * solver.ported(Loop::sum_on_host));
}

TEST_CASE("a halo travels while the interior is computed, unless the launches for that cost more") {
    const Costs slow_link{.latency = 60_us};
    CHECK(TimedSolver(4, 4, 200_us, slow_link).run(Loop::stencil, 400, 50).time < 200_us + slow_link.latency);

    const Costs slow_driver{.launch = 300_us};
    CHECK(TimedSolver(24, 24, 100_us, slow_driver).run(Loop::stencil, 500, 200).time < 3 * slow_driver.launch);
}

TEST_CASE("one large transfer fills its link, however fast or long that is") {
    const Costs costs =
        GENERATE(Costs{.bandwidth = 1}, Costs{.bandwidth = 25}, Costs{.latency = 100_us, .bandwidth = 25});
    constexpr uint64_t size = 512_MiB;
    TimedCluster cluster(2, costs, {control::SplitPolicy::never}, nullptr);
    const RootId root = cluster.buffer(size);
    cluster.wait(cluster.enqueue(task::Marker{}));
    const Nanos start = cluster.time();
    cluster.wait(cluster.enqueue(task::Read{{root, {0, size}}, {1_GiB, size}}));
    CHECK(size / static_cast<double>(cluster.time() - start) > 0.9 * costs.bandwidth);
}

TEST_CASE("one member's forecast is within 30% of a simulated run on more") {
    const Loop loop = GENERATE(Loop::stencil, Loop::sum_on_host, Loop::sum_on_device);
    const uint32_t members = GENERATE(4, 12);
    const Costs costs;
    TimedSolver alone(1, members, 200_us, costs,
                      {.tally = true, .forecast = {{members}, costs.bandwidth, costs.latency}});
    alone.run(loop, 50, 50);
    const double forecast = static_cast<double>(alone.cluster().forecasts().at(0).time) / 100;
    const double simulated = TimedSolver(members, members, 200_us, costs).run(loop, 50, 50).time;
    CAPTURE(loop, members, forecast, simulated);
    CHECK(std::abs(forecast / simulated - 1) < 0.3);
}

}  // namespace flotilla::test
