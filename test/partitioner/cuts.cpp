#include <numeric>

#include "dice.hpp"
#include "host/partitioner/fitting.hpp"
#include "host/planner/period.hpp"
#include "paper_device.hpp"

namespace flotilla::test {

TEST_CASE("each boundary lies within half a layer of where the weights put it") {
    CHECK(apportion(12, {4, 1, 1}) == Shares{8, 2, 2});
    CHECK(apportion(16, Weights(12, 1)) == Shares{1, 2, 1, 1, 2, 1, 1, 2, 1, 1, 2, 1});
    CHECK(apportion(2, Weights(6, 1)) == Shares{0, 1, 0, 0, 1, 0});
    CHECK(apportion(7, {0, 1, 0}) == Shares{0, 7, 0});
    const Shares huge = apportion(UINT64_MAX, {1, 3, 3});
    CHECK(std::accumulate(huge.begin(), huge.end(), uint64_t{0}) == UINT64_MAX);
}

TEST_CASE("a block-cyclic piece touches just what its runs of layers do") {
    PaperDevice device(2);
    Dice dice(1);
    for (int trial = 0; trial < 200; ++trial) {
        const uint64_t across = dice.between(2, 20), down = dice.between(2, 20);
        const Array grid = device.blank(4 * across * (2 * down + 2));
        const auto launch =
            PaperDevice::request(device.kernel(sketches::stencil(static_cast<int64_t>(4 * across), 1)),
                                 {grid, device.blank(grid.size / 4)}, {4 * across, 2 * down, 1}, {4, 2, 1});
        const Shape shape(*launch, device.planner, false, Shape::key_of(*launch, device.planner));
        const auto axis = static_cast<uint32_t>(dice.below(2));
        const uint64_t layers = shape.layers()[axis], period = dice.between(2, layers);
        const Range own = dice.part_of({0, period});
        const analysis::Groups turns = Cut::of_runs(axis, std::array{Cut::Run{0, own}}, period).pieces[0].groups;

        Region written;
        uint64_t groups = 0;
        for (uint64_t first = own.begin; first < layers; first += period) {
            const Cut run = Cut::of_runs(axis, std::array{Cut::Run{0, Range::sized(first, own.size())}});
            written |= shape.footprint(0, run.pieces[0].groups).arguments[1].must_write;
            groups += run.pieces[0].groups.count(shape.layers());
        }
        const analysis::ArgumentFootprint found = shape.footprint(0, turns).arguments[1];
        CHECK((found.must_write == written && found.may_write == written && turns.count(shape.layers()) == groups));
    }
}

TEST_CASE("bytes that several arguments share take their room once, in any order") {
    const RootId x{1}, y{2};
    std::vector<Binding> bindings{{0, x, {0, 200}}, {1, x, {0, 300}}, {2, x, {250, 350}}, {3, y, {0, 50}}};
    do {
        CHECK(fits_whole(bindings, {.capacity = 400, .max_allocation = 400}));
        CHECK_FALSE(fits_whole(bindings, {.capacity = 399, .max_allocation = 399}));
    } while (std::ranges::next_permutation(bindings, {}, &Binding::argument).found);
}

TEST_CASE("the period is that of the outer loop, once that has come twice") {
    const auto period_of = [](std::string_view commands) {
        return find_period(std::vector<uint64_t>(commands.begin(), commands.end())).commands;
    };
    CHECK(period_of("abcab") == 0);
    CHECK(period_of("xyabcabc") == 3);
    CHECK(period_of("aaaabaaaa") == 1);
    CHECK(period_of("aaaabaaaaba") == 5);

    Dice dice(1);
    std::vector<uint64_t> commands;
    for (size_t i = 0; i < longest_period; ++i) commands.push_back(dice.below(3));
    for (size_t i = 0; i < longest_period; ++i) commands.push_back(commands[i]);
    CHECK(find_period(commands, 2).commands == longest_period);
}

TEST_CASE(
    "a null local size gives heavy work-items groups of their own, whatever the members, and keeps light ones "
    "together") {
    for (const uint32_t members : {2, 12}) {
        PaperDevice device(members);
        const std::vector arrays{device.uploaded(12 << 20), device.blank(1024)};
        const auto local_size = [&](uint64_t items, uint64_t each) {
            const auto code =
                device.kernel(sketches::sums("sum", 0, static_cast<int64_t>(each), each, 1, static_cast<double>(each)));
            const auto launch = PaperDevice::request(code, arrays, {items, 1, 1}, {});
            device.partitioner.decide(*launch, {});
            return launch->whole.call.local[0];
        };
        CHECK(local_size(12, 1 << 20) == 1);
        CHECK(local_size(1024, 4) == 32);
    }
}

TEST_CASE("a null local size leaves many layers along the axis that goes from row to row") {
    const auto local_size = [](int64_t per_x, int64_t per_y) {
        PaperDevice device(4);
        const auto code = device.kernel({"fill", 1, {{0, sketches::write, 0, per_x, per_y}}, 1, false, false});
        const auto launch = PaperDevice::request(code, {device.blank(512 * 512)}, {512, 512, 1}, {});
        device.partitioner.decide(*launch, {});
        return launch->whole.call.local;
    };
    CHECK(local_size(1, 512)[1] <= 2);
    CHECK(local_size(512, 1)[0] <= 2);
}

TEST_CASE("memory decides the cut of a launch that fits no member, and what cannot fit is refused") {
    PaperDevice device(4, {}, 3_MiB);
    Grid grid(device, 1024, 0.001);
    const Run step = grid.step();
    CHECK((step.pieces() == 4 && step.plan.layout == Layout::hulls));
    CHECK_THROWS_WITH(device.launch(grid.stencil, {grid.in, grid.out}, {1024, 1024, 1}, {1024, 1024, 1}),
                      Catch::Matchers::StartsWith("stencil does not fit"));
}

}  // namespace flotilla::test
