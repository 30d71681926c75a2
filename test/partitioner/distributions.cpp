// Launches, fills and copies follow their buffers' distribution.
#include "paper_device.hpp"

namespace flotilla::test {

TEST_CASE("a long launch is split at once, and a short one stays whole") {
    PaperDevice device(4);
    CHECK(Grid(device, 1024, 100).step().pieces() == 4);
    const Run tiny = Grid(device, 32, 1).step();
    CHECK((tiny.pieces() == 1 && tiny.limit == "it is too short to gain from being split"));
}

TEST_CASE("a launch that is too short to gain is split where its bytes lie, from the first round on") {
    PaperDevice device(4);
    Grid grid(device, 1024, 100);
    grid.step();
    const Run sums = device.launch(device.kernel(sketches::sums("rows", 1024, 1024, 1024, 1, 1)),
                                   {grid.in, device.blank(1024)}, {1024, 1, 1}, {8, 1, 1});
    CHECK((sums.pieces() == 4 && sums.moved == 0));
}

TEST_CASE("a short launch whose bytes lie on one member runs there") {
    PaperDevice device(4);
    const Array x = device.uploaded(1 << 20);
    const auto slice = device.kernel({"slice", 1, {{0, sketches::read, 0, 1, 0, 1}, {0, sketches::write, 0, 1, 0, 1}}});
    const Run run = device.launch(slice, {x}, {4096, 1, 1}, {64, 1, 1}, 600'000);
    CHECK((run.plan.is_whole() && run.plan.member == 2 && run.moved == 0));
}

TEST_CASE("fills, writes and copies leave any number of fields where they lie") {
    const int64_t fields = GENERATE(3, 19, 100), cells = 1 << 16;
    PaperDevice device(4);
    const auto planes =
        device.kernel({"planes", 1, {{0, sketches::write, 0, 1, 0, 0, static_cast<uint64_t>(fields), cells}}, 1000});
    const auto add_up = device.kernel(sketches::sums("add_up", 0, 1, static_cast<uint64_t>(fields), cells, 1000));
    const Array x = device.blank(static_cast<uint64_t>(fields * cells)), y = device.blank(x.size / 4),
                sums = device.blank(cells);
    const Box all = Box::of({0, x.size});
    device.launch(planes, {x}, {cells, 1, 1}, {64, 1, 1});
    const auto moved_by = [&](Action action, const Array& array) {
        return device.command(std::move(action)).moved +
               device.launch(add_up, {array, sums}, {cells, 1, 1}, {64, 1, 1}).moved;
    };
    CHECK(moved_by(task::Fill{x.root, all.extent(), Bytes(4)}, x) == 0);
    CHECK(moved_by(task::Write{Box::of(Range::sized(4096, x.size)), {x.root, all}}, x) == 0);
    CHECK(moved_by(task::Copy{{x.root, all}, {y.root, all}}, y) == 0);
}

TEST_CASE("a wavefront leaves its rows where they are, and its pieces are ranges however long it gets") {
    constexpr int64_t across = 128, pitch = 16 * across;
    PaperDevice device(4);
    const Array cost = device.uploaded(pitch * (pitch + 1));
    // Work-item (x, y) has column x of the tile in row y of a diagonal.
    const auto descend = device.kernel({"descend",
                                        1,
                                        {{0, sketches::read, 0, 1, 16 * pitch - 16, 16},
                                         {0, sketches::write, pitch, 1, 16 * pitch - 16, 16, 16, pitch}},
                                        5000});
    uint64_t moved = 0;
    Run last;
    for (uint64_t diagonal = 1; diagonal < across; ++diagonal) {
        last = device.launch(descend, {cost}, {16, diagonal + 1, 1}, {16, 1, 1}, diagonal);
        moved += last.moved;
    }
    CHECK((last.pieces() == 4 && last.plan.division->further_blocks == 0));
    CHECK(moved < 4 * cost.size);
}

TEST_CASE("under --split always, a region that shrinks keeps to the members that have its bytes") {
    PaperDevice device(4, {.policy = control::SplitPolicy::always});
    const auto corner = device.kernel(sketches::corner(8192, 10));
    const Array from = device.uploaded(8192 * 8192), to = device.uploaded(8192 * 8192);
    uint64_t moved = 0;
    for (uint64_t first = 0; first < 4096; first += 128) {
        const Run run = device.launch(corner, {from, to}, {8192 - first, 8192 - first, 1}, {16, 16, 1}, first);
        CHECK(run.pieces() >= 3);
        moved += run.moved;
    }
    CHECK(moved < from.size / 4);
}

TEST_CASE("a lost member gets no piece") {
    PaperDevice device(4);
    Grid grid(device, 1024, 100);
    steady(10, [&] { return grid.step(); });
    device.lose(1);
    const Run after = Grid(device, 1024, 100).step();
    CHECK((after.pieces() == 3 && !after.items.contains(DeviceId{1})));
    CHECK_FALSE(grid.step().items.contains(DeviceId{1}));
}

}  // namespace flotilla::test
