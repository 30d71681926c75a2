// What a command's events cost.
#include "catch.hpp"
#include "host/session/command_graph.hpp"
#include "paper_cluster.hpp"

namespace flotilla::test {

TEST_CASE("a wait list takes a signal only for the events that no other of them has waited for") {
    constexpr uint32_t ranks = 6;
    PaperCluster cluster{ranks};
    CommandGraph commands(cluster.planner, {});
    const auto launch = [&](uint32_t device, std::vector<CommandRef> waits) {
        const LaneRef lane = std::make_shared<Lane>(Lane{LaneId{device + 1}, {DeviceId{device}}});
        cluster.planner.graph().output().clear();
        return commands.submit(
            {.tasks = {{DeviceId{device}, PaperCluster::launch()}}, .lanes = {&lane, 1}, .waits = std::move(waits)});
    };
    const bool chained = GENERATE(false, true);
    std::vector<CommandRef> events{launch(0, {})};
    for (uint32_t device = 1; device + 1 < ranks; ++device)
        events.push_back(launch(device, std::vector(chained ? 1 : 0, events.back())));

    launch(ranks - 1, events);
    std::vector<NodeId> senders;
    for (const PlannedStep& planned : cluster.planner.graph().output())
        if (std::holds_alternative<op::Send>(planned.step.operation)) senders.push_back(planned.node);
    CHECK(senders == (chained ? std::vector{node(5)} : std::vector{node(1), node(2), node(3), node(4), node(5)}));
}

}  // namespace flotilla::test
