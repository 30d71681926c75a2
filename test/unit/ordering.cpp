// What a command's events cost.
#include "catch.hpp"
#include "host/session/command_graph.hpp"
#include "paper_cluster.hpp"

namespace flotilla::test {

TEST_CASE("a wait list takes a signal only for the events that no other of them has waited for") {
    constexpr uint32_t ranks = 6;
    PaperCluster cluster{ranks};
    CommandGraph commands(cluster.planner, {}, {});
    std::vector<LaneRef> lanes;
    const auto launch = [&](uint32_t device, std::vector<CommandRef> waits) {
        const LaneRef lane = lanes.emplace_back(std::make_shared<Lane>(Lane{LaneId{device + 1}, {DeviceId{device}}}));
        return commands.submit(
            {.tasks = {{DeviceId{device}, PaperCluster::launch()}}, .lanes = {&lane, 1}, .waits = std::move(waits)});
    };
    const bool chained = GENERATE(false, true);
    std::vector<CommandRef> events{launch(0, {})};
    for (uint32_t device = 1; device + 1 < ranks; ++device)
        events.push_back(launch(device, std::vector(chained ? 1 : 0, events.back())));

    const std::vector<PlannedStep>& steps = cluster.planner.graph().output();
    const size_t earlier = steps.size();
    launch(ranks - 1, events);
    std::vector<NodeId> senders;
    for (const PlannedStep& planned : std::span(steps).subspan(earlier))
        if (std::holds_alternative<op::Send>(planned.step.operation)) senders.push_back(planned.node);
    CHECK(senders == (chained ? std::vector{node(5)} : std::vector{node(1), node(2), node(3), node(4), node(5)}));
    // Unfinished commands and their lanes own each other.
    for (const PlannedStep& planned : steps) commands.step_finished({planned.step.id});
    for (const LaneRef& lane : lanes) *lane = {};
}

}  // namespace flotilla::test
