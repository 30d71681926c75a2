#include "dice.hpp"
#include "host/partitioner/access_pattern.hpp"
#include "paper_device.hpp"

namespace flotilla::test {
namespace {

// y[i] = x[i + index[i]], and then the other way round.
struct Mesh {
    static constexpr uint64_t cells = 1 << 15;
    static constexpr uint64_t reach = 64;

    Mesh(PaperDevice& on, double operations, Indirection way = {.reach = reach})
        : device(on), gather(device.kernel(sketches::gather(way, operations))) {
        device.indices = [](uint64_t word) { return static_cast<uint32_t>(word * 2654435761U >> 7); };
    }

    Run step() {
        Run done = device.launch(gather, {index, x, y}, {cells, 1, 1}, {16, 1, 1});
        std::swap(x, y);
        return done;
    }
    void change(const Array& array, Range bytes) {
        device.command(task::Write{Box::of(Range::sized(4096, bytes.size())), {array.root, Box::of(bytes)}});
    }

    PaperDevice& device;
    SketchRef gather;
    Array index = device.uploaded(cells + 2 * reach);
    Array x = device.uploaded(cells + 2 * reach);
    Array y = device.uploaded(cells + 2 * reach);
};

const Options whenever_it_can{.policy = control::SplitPolicy::always};

TEST_CASE("an inspection holds until its index array is written") {
    PaperDevice device(4, whenever_it_can);
    Mesh mesh(device, 100);
    CHECK(steady(4, [&] { return mesh.step(); }).moved <= 3 * 4 * Mesh::reach);
    const uint64_t passes = device.passes;
    mesh.change(mesh.x, {0, 4});
    steady(20, [&] { return mesh.step(); });
    CHECK(device.passes == passes);

    // The launches that write it are repeated by then, and not planned.
    const SketchRef axpy = device.kernel(sketches::axpy(1));
    for (int round = 1; round <= 3; ++round) {
        const uint64_t before = device.passes;
        if (round == 1) mesh.change(mesh.index, {400, 404});
        else steady(8, [&] { return device.launch(axpy, {mesh.x, mesh.index}, {Mesh::cells, 1, 1}, {16, 1, 1}); });
        mesh.step();
        CHECK(device.passes > before);
    }
}

TEST_CASE("a launch that writes its index array through another argument is not inspected") {
    PaperDevice device(4, whenever_it_can);
    Mesh mesh(device, 100);
    mesh.step();
    const uint64_t passes = device.passes;
    const Run run = device.launch(mesh.gather, {mesh.index, mesh.x, mesh.index}, {Mesh::cells, 1, 1}, {16, 1, 1});
    CHECK(run.plan.division->pieces[1].accesses[1].may_read.size() == mesh.x.size);
    CHECK(device.passes == passes);
}

TEST_CASE("of a few far neighbours, only their own elements move") {
    PaperDevice device(4, whenever_it_can);
    Mesh mesh(device, 100, {.reach = Mesh::reach, .far = Mesh::cells});
    CHECK(steady(4, [&] { return mesh.step(); }).moved < 4 * Mesh::cells / 32);
}

TEST_CASE("auto inspects where that pays") {
    PaperDevice device(4);
    SECTION("a long kernel, which is then split and moves its halo") {
        Mesh mesh(device, 200);
        const Run last = steady(60, [&] { return mesh.step(); });
        CHECK((last.pieces() == 4 && last.moved <= 3 * 4 * Mesh::reach && device.passes <= 3));
    }
    SECTION("not one that is too short to be split") {
        Mesh mesh(device, 1);
        CHECK(steady(60, [&] { return mesh.step(); }).pieces() == 1);
        CHECK(device.passes == 0);
    }
    SECTION("nor one whose indices change before it has paid") {
        Mesh mesh(device, 2000);
        for (int step = 0; step < 60; ++step) {
            mesh.change(mesh.index, {0, 4});
            mesh.step();
        }
        CHECK(device.passes == 0);
    }
}

TEST_CASE("indices that lead everywhere are inspected ever more seldom") {
    PaperDevice device(4, whenever_it_can);
    Mesh mesh(device, 100, {.far = Mesh::cells});
    device.indices = [](uint64_t word) {
        auto index = static_cast<uint32_t>(word * 2654435761U % 30'000'000 * 122 + 1);
        while (index % 3 == 0 || index / 64 % 2 == 0) index += 61;
        return index;
    };
    for (int step = 0; step < 100; ++step) {
        mesh.change(mesh.index, {0, 4});
        mesh.step();
    }
    CHECK(device.passes > 0);
    CHECK(device.passes <= 8);
}

TEST_CASE("a solver's other kernels line up with its inspected one") {
    const uint32_t members = GENERATE(3U, 12U);
    PaperDevice device(members);
    constexpr uint64_t rows = 1 << 18;
    constexpr uint64_t reach = 64;
    const SketchRef product = device.kernel(sketches::gather({.levels = 2, .reach = reach}, 100));
    const SketchRef dot = device.kernel(sketches::sums("dot", 0, 1024, 1024, 1, 8192));
    const SketchRef axpy = device.kernel(sketches::axpy(8));
    device.indices = [](uint64_t word) { return static_cast<uint32_t>(word * 2654435761U >> 7); };
    const Array index = device.uploaded(rows + 2 * reach);
    const Array p = device.uploaded(rows + 2 * reach);
    const Array q = device.blank(rows);
    const Array sums = device.blank(rows / 1024);
    const auto round = [&] {
        const Run first = device.launch(product, {index, p, q}, {rows, 1, 1}, {64, 1, 1});
        const uint64_t moved = first.moved + device.launch(dot, {q, sums}, {rows / 1024, 1, 1}, {1, 1, 1}).moved;
        return std::pair(first.pieces(), moved + device.launch(axpy, {q, p}, {rows, 1, 1}, {64, 1, 1}).moved);
    };
    const auto [pieces, moved] = steady(30, round);
    CHECK(pieces == members);
    CHECK(moved <= (members - 1) * 4 * (2 * reach + 1024));
}

TEST_CASE("an index array and what it leads into may each be larger than a member") {
    PaperDevice device(8, {}, 3 * Mesh::cells);
    Mesh mesh(device, 1, {.levels = 2, .reach = Mesh::reach});
    CHECK(steady(4, [&] { return mesh.step(); }).pieces() == 8);
    CHECK(device.planner.meter().take_bytes_spilled() == 0);
}

TEST_CASE("rows of uneven length are cut by their work") {
    AccessPattern pattern{{0, 800, 400}};
    pattern.work_before = {0};
    for (int block = 0; block < 400; ++block)
        pattern.work_before.push_back(pattern.work_before.back() + (block < 100 ? 9 : 1));
    CHECK(pattern.by_work({1, 0, 1, 1, 1}) == Weights{66, 0, 68, 66, 600});
    std::iota(pattern.work_before.begin(), pattern.work_before.end(), 0);
    CHECK(pattern.by_work({1, 2, 1}) == Weights{1, 2, 1});
}

TEST_CASE("the ranges of a bitmap have every marked byte, and are few") {
    for (uint64_t seed = 1; seed <= 20; ++seed) {
        Dice dice(seed);
        std::vector<uint32_t> map(dice.magnitude(4000));
        for (uint32_t& word : map)
            word = dice.one_in(3) ? 0U - static_cast<uint32_t>(dice.below(2))
                                  : static_cast<uint32_t>(dice.below(1ULL << 32));
        const Ranges ranges = marked_ranges(map, 5, 2, 1);
        REQUIRE(ranges.size() <= 4096);
        uint64_t wrong = 0;
        for (uint64_t bit = 0; bit < 32 * map.size(); ++bit) {
            const auto next = std::ranges::upper_bound(ranges, 4 * (5 + bit), {}, &Range::end);
            const bool kept = next != ranges.end() && next->contains(Range::sized(4 * (5 + bit), 4));
            wrong += (map[bit / 32] >> bit % 32 & 1) != 0 ? !kept : kept && map.size() < 256;
        }
        REQUIRE(wrong == 0);
    }
}

}  // namespace
}  // namespace flotilla::test
