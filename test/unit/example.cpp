// The worked example of docs/architecture.md.
#include "catch.hpp"
#include "host/session/command_graph.hpp"
#include "paper_cluster.hpp"

namespace flotilla::test {

namespace {

using Lines = std::vector<std::string>;

std::string line_of(const PlannedStep& planned) {
    constexpr std::array operations{"join", "allocate", "free", "send", "receive", "copy", "fill", "fill", "run"};
    std::string line = text("{} {}: {}", number(planned.step.id),
                            planned.node == NodeId::application ? "application" : text("rank {}", number(planned.node)),
                            operations.at(planned.step.operation.index()));
    for (const Wait& wait : planned.step.waits) line += text(" <{}", number(wait.step));
    return line;
}

}  // namespace

TEST_CASE("a write, a kernel on another device and a read become the steps that the manual shows") {
    PaperCluster cluster{2};
    CommandGraph commands(cluster.planner, {}, {});
    const DeviceId a{0}, b{1};
    const LaneRef of_a = std::make_shared<Lane>(Lane{LaneId{1}, {a}});
    const LaneRef of_b = std::make_shared<Lane>(Lane{LaneId{2}, {b}});
    const Buffer x = cluster.buffer(8_KiB), low = x.view(0, 4_KiB), high = x.view(4_KiB, 4_KiB);
    const RootBox whole{x.root, Box::of(x.whole)};
    const auto steps = [&] {
        Lines lines;
        for (const PlannedStep& planned : std::exchange(cluster.planner.graph().output(), {}))
            lines.push_back(line_of(planned));
        return lines;
    };
    const auto only_on = [&](const Buffer& half, DeviceId device) {
        return cluster.planner.lies_on(x.root, half.whole, device, true);
    };

    const CommandRef write = commands.submit({.tasks = {{a, task::Write{{1_GiB, 8_KiB}, whole}}}, .lanes = {&of_a, 1}});
    CHECK(steps() == Lines{"1 rank 1: allocate", "2 application: send", "3 rank 1: receive <1"});
    CHECK((only_on(low, a) && only_on(high, a)));

    const CommandRef kernel =
        commands.submit({.tasks = {{b, PaperCluster::launch(writes(high))}}, .lanes = {&of_b, 1}, .waits = {write}});
    CHECK(steps() ==
          Lines{"4 rank 2: allocate", "5 rank 1: send <1 <3", "6 rank 2: receive <4", "7 rank 2: run <4 <6"});
    CHECK((only_on(low, a) && only_on(high, b)));

    const CommandRef read = commands.submit({.tasks = {{b, task::Read{whole, {2_GiB, 8_KiB}}}}, .lanes = {&of_b, 1}});
    CHECK(steps() == Lines{"8 rank 1: send <1 <3", "9 application: receive", "10 rank 2: join <7",
                           "11 rank 2: send <4 <6 <7", "12 application: receive"});
    CHECK((only_on(low, a) && only_on(high, b)));

    // Commands complete in order, however late a rank reports.
    for (uint32_t step = 12; step > 3; --step) commands.step_finished({StepId{step}});
    CHECK(!(kernel->complete() || read->complete()));
    for (uint32_t step = 3; step > 0; --step) commands.step_finished({StepId{step}});
    CHECK((write->complete() && kernel->complete() && read->complete()));
}

}  // namespace flotilla::test
