// A loop is planned as a whole.
#include <numeric>

#include "dice.hpp"
#include "host/partitioner/search.hpp"
#include "paper_device.hpp"

namespace flotilla::test {

TEST_CASE("a loop of a stencil, a wall and a sum moves only its halos and its partial sums") {
    PaperDevice device(8);
    Grid grid(device, 1024, 50);
    const auto wall = device.kernel(sketches::wall(1024));
    const auto rows = device.kernel(sketches::sums("rows", 1024, 1024, 1024, 1, 1));
    const auto total = device.kernel(sketches::sums("total", 0, 0, 1024, 1, 1000));
    const Array sums = device.blank(1024), result = device.blank(1);
    const uint64_t moved = steady(40, [&] {
        uint64_t bytes = grid.step().moved;
        bytes += device.launch(wall, {grid.in}, {1024, 1, 1}, {4, 1, 1}).moved;
        bytes += device.launch(rows, {grid.in, sums}, {1024, 1, 1}, {8, 1, 1}).moved;
        return bytes + device.launch(total, {sums, result}, {1, 1, 1}, {1, 1, 1}).moved;
    });
    CHECK(moved <= 14 * 4096 + 2 * 4096);
}

TEST_CASE("a stencil takes the columns that its neighbour in the loop needs") {
    PaperDevice device(4);
    Grid grid(device, 2048, 5);
    const auto columns = device.kernel(sketches::sums("columns", 2048, 1, 2048, 2048, 50'000));
    const Array sums = device.blank(2048);
    const auto [step, summed] = steady(40, [&] {
        return std::pair{grid.step(), device.launch(columns, {grid.in, sums}, {2048, 1, 1}, {16, 1, 1})};
    });
    CAPTURE(step.cut().axes, summed.pieces(), step.moved, summed.moved);
    CHECK((step.cut().axes == 1 && summed.pieces() == 4 && step.moved + summed.moved == 0));
}

TEST_CASE("an elementwise kernel is cut block-cyclically to line up with a grid-stride one") {
    constexpr uint64_t words = 1 << 22, stride = 1 << 14;
    PaperDevice device(4);
    const auto axpy = device.kernel(sketches::axpy(4));
    const auto dot = device.kernel(sketches::sums("dot", 0, 1, words / stride, stride, 1000));
    const Array x = device.uploaded(words), y = device.uploaded(words), sums = device.blank(stride);
    const auto [added, summed] = steady(20, [&] {
        return std::pair{device.launch(axpy, {x, y}, {words, 1, 1}, {256, 1, 1}),
                         device.launch(dot, {y, sums}, {stride, 1, 1}, {64, 1, 1})};
    });
    CHECK((added.cut().cyclic() && added.pieces() == 4 && summed.pieces() == 4));
    CHECK(added.moved + summed.moved == 0);
}

TEST_CASE("a chain of elementwise kernels lines up with a grid-stride one from the third round on") {
    constexpr uint64_t words = 1 << 22, stride = 1 << 14;
    PaperDevice device(4);
    const auto copy = [&] { return device.kernel({"copy", 2, {{0, sketches::read}, {1, sketches::write}}, 4}); };
    const std::array chain{copy(), copy(), copy()};
    const auto dot = device.kernel(sketches::sums("dot", 0, 1, words / stride, stride, 1000));
    const std::array arrays{device.uploaded(words), device.uploaded(words), device.uploaded(words)};
    const Array sums = device.blank(stride);
    CHECK(steady(5, [&] {
              uint64_t moved = 0;
              for (size_t i = 0; i < 3; ++i)
                  moved += device.launch(chain[i], {arrays[i], arrays[(i + 1) % 3]}, {words, 1, 1}, {256, 1, 1}).moved;
              return moved + device.launch(dot, {arrays[0], sums}, {stride, 1, 1}, {64, 1, 1}).moved;
          }) == 0);
}

TEST_CASE("the walls of one field after another are no loop that gathers those fields") {
    PaperDevice device(4, {.tally = true});
    const auto stencil = device.kernel(sketches::stencil(1024, 50));
    const auto wall = device.kernel(sketches::wall(1024));
    const auto summary = device.kernel(sketches::sums("summary", 1024, 1024, 1024, 1, 1000));
    std::vector<Array> fields;
    while (fields.size() < 24) fields.push_back(device.uploaded(1026 * 1024));
    const Array sums = device.blank(1024);
    for (int step = 0; step < 40; ++step) {
        CAPTURE(step);
        for (size_t i = 0; i < 24; i += 4)
            device.launch(stencil, {fields[i], fields[i + 1]}, {1024, 1024, 1}, {64, 4, 1});
        for (const Array& field : fields) CHECK(device.launch(wall, {field}, {1024, 1, 1}, {64, 1, 1}).moved < 64_KiB);
        if (step % 5 == 4) device.launch(summary, {fields[0], sums}, {1024, 1, 1}, {8, 1, 1});
    }
    const control::LoopTally longest =
        std::ranges::max(device.partitioner.report()->take_loops(), {}, &control::LoopTally::commands);
    CHECK(longest.rounds * longest.commands >= 30 * 30);
}

TEST_CASE("a kernel that cannot tell its work-groups gets smaller ones where its bytes take turns within a group") {
    constexpr uint64_t words = 1 << 22, stride = 1 << 9;
    const bool sees_groups = GENERATE(false, true);
    PaperDevice device(4);
    Sketch sketch = sketches::axpy(4);
    sketch.sees_groups = sees_groups;
    const auto axpy = device.kernel(sketch);
    const auto dot = device.kernel(sketches::sums("dot", 0, 1, words / stride, stride, 100'000));
    const Array x = device.uploaded(words), y = device.uploaded(words), sums = device.blank(stride);
    const auto [added, summed] = steady(40, [&] {
        return std::pair{device.launch(axpy, {x, y}, {words, 1, 1}, {256, 1, 1}),
                         device.launch(dot, {y, sums}, {stride, 1, 1}, {128, 1, 1})};
    });
    CHECK(summed.pieces() == 4);
    CHECK(added.cut().pieces[0].groups.cycle.split == (sees_groups ? 1 : 2));
    CHECK((added.moved + summed.moved == 0) != sees_groups);
}

TEST_CASE("members that outnumber the layers of either axis get tiles") {
    PaperDevice device(16);
    const auto product = device.kernel({"product", 1, {{0, sketches::write, 0, 1, 128}}, 1e6});
    const Run run = device.launch(product, {device.blank(128 * 128)}, {128, 128, 1}, {32, 32, 1});
    CHECK((run.pieces() == 16 && run.cut().axes == 3));
}

TEST_CASE("a multigrid's small levels go to fewer members") {
    PaperDevice device(16);
    Grid fine(device, 2048, 20), middle(device, 128, 40), coarse(device, 16, 20);
    const auto pieces = steady(20, [&] {
        return std::array{fine.step().pieces(), middle.step().pieces(), coarse.step().pieces()};
    });
    CHECK(pieces[0] == 16);
    CHECK((pieces[1] > 1 && pieces[1] < 16));
    CHECK(pieces[2] == 1);
}

TEST_CASE("a loop is one loop though its scalars change, it makes new buffers, and other commands come now and then") {
    PaperDevice device(4, {.tally = true});
    Grid grid(device, 512, 100);
    const auto axpy = device.kernel(sketches::axpy(100));
    Dice dice(3);
    for (uint64_t round = 0; round < 200; ++round) {
        grid.step();
        device.launch(axpy, {grid.in, device.blank(512 * 512)}, {512 * 512, 1, 1}, {64, 1, 1}, round);
        if (dice.one_in(30)) device.command(task::Read{{grid.in.root, Box::of({0, 4})}, Box::of({4096, 4100})});
    }
    const std::vector<control::LoopTally> loops = device.partitioner.report()->take_loops();
    const control::LoopTally most = std::ranges::max(loops, {}, &control::LoopTally::rounds);
    CAPTURE(most.commands, most.rounds, most.members, loops.size());
    CHECK((most.commands == 2 && most.rounds >= 150 && most.members == 4));
}

TEST_CASE("a long run of short launches gathers its buffer, once that costs less than going where its rows lie") {
    PaperDevice device(4);
    const Array x = device.uploaded(1 << 19);
    const auto row = device.kernel({"row", 1, {{0, sketches::read, 0, 1, 0, 64}, {0, sketches::write, 64, 1, 0, 64}}});
    std::vector<uint64_t> moved;
    for (uint64_t i = 0; i < 2000; ++i) moved.push_back(device.launch(row, {x}, {64, 1, 1}, {8, 1, 1}, i).moved);
    CHECK(std::accumulate(moved.begin(), moved.begin() + 20, uint64_t{0}) == 0);
    CHECK(std::accumulate(moved.begin(), moved.end(), uint64_t{0}) == x.size / 4 * 3);
}

namespace {

// The least modelled time of all combinations of the candidates, from the site `first` on.
double best_of_all(Search& search, Search::Choices& choices, size_t first = 0) {
    if (first == choices.size()) return search.time_of(choices);
    double least = HUGE_VAL;
    for (choices[first] = 0; choices[first] < search.candidates(first); ++choices[first])
        least = std::min(least, best_of_all(search, choices, first + 1));
    return least;
}

}  // namespace

TEST_CASE("a small loop's plan is within a fifth of the best of all plans") {
    const char* const seeds = std::getenv("SEEDS");
    double worst = 1;
    for (uint64_t seed = 1; seed <= (seeds != nullptr ? std::stoull(seeds) : 40); ++seed) {
        CAPTURE(seed);
        Dice dice(seed);
        PaperDevice device(static_cast<uint32_t>(dice.between(2, 8)));
        const uint64_t side = uint64_t{64} << dice.below(6), words = side * side;
        const auto width = static_cast<int64_t>(side);
        const std::vector grids{device.uploaded(words + 2 * side), device.uploaded(words + 2 * side),
                                device.uploaded(words + 2 * side)};
        const Array small = device.blank(4096);

        std::vector<Occurrence> round;
        for (uint64_t left = dice.between(2, 4); left > 0; --left) {
            const auto weight = static_cast<double>(dice.magnitude(200));
            const double for_row = weight * static_cast<double>(side);
            const size_t own = dice.below(3);
            const std::vector pair{grids[own], grids[(own + dice.between(1, 2)) % 3]}, summed{grids[own], small};
            const auto of = [&](Sketch sketch, const std::vector<Array>& arrays, Size3 global, Size3 local) {
                return PaperDevice::request(device.kernel(std::move(sketch)), arrays, global, local);
            };
            const std::array launches{
                of(sketches::stencil(width, weight), pair, {side, side, 1}, {16, 4, 1}),
                of(sketches::axpy(weight), pair, {words, 1, 1}, {64, 1, 1}),
                of(sketches::sums("rows", width, width, side, 1, for_row), summed, {side, 1, 1}, {8, 1, 1}),
                of(sketches::sums("columns", width, 1, side, width, for_row), summed, {side, 1, 1}, {16, 1, 1}),
                of(sketches::sums("strided", 0, 1, words / 1024, 1024, for_row), summed, {1024, 1, 1}, {64, 1, 1}),
                of(sketches::wall(width), {grids[own]}, {side, 1, 1}, {4, 1, 1}),
                of(sketches::count(weight), summed, {words, 1, 1}, {64, 1, 1})};
            const Launch& launch = *dice.among(launches);
            Occurrence& made = round.emplace_back(Occurrence{std::make_shared<partition::Site>()});
            made.shape = made.site->shape_of(launch, device.planner, false);
            for (const Binding& binding : launch.whole.bindings) made.roots.push_back(binding.root);
        }
        std::vector<const Occurrence*> history;
        for (size_t i = 0; i < 2 * round.size(); ++i) history.push_back(&round[i % round.size()]);
        const Situation situation{device.planner, device.partitioner.speeds()};
        Search search(situation, history, round.size(), static_cast<double>(dice.magnitude(1000)));
        Search::Choices choices = search.best(HUGE_VAL);
        const double found = search.time_of(choices);
        const double best = best_of_all(search, choices);
        worst = std::max(worst, found / best);
        CHECK(found <= 1.2 * best);
    }
    if (seeds != nullptr) WARN("the worst plan takes " << worst << " times as long as the best");
}

}  // namespace flotilla::test
