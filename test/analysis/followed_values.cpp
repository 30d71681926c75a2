// Values that reach an address through a private array, a loop or local memory. Groups 2 to 4 are the items 32 to 63.
#include "analysis/summary/deciders.hpp"
#include "summaries.hpp"

namespace flotilla::test {
namespace {

const Region all_of_a = ints(0, Trial::buffer_ints);

Region exactly_written(const std::string& body, int n = 0, int m = 0) {
    INFO(body);
    return Trial::of(body).set("n", n).set("m", m).overwritten("a", {2, 4});
}

Region maybe_written(const std::string& body, int n = 0, int m = 0) {
    return Trial::of(body).set("n", n).set("m", m).of_argument("a", {2, 4}).may_write;
}

TEST_CASE("indices in a private array are followed") {
    const Region planes = ints(32, 64) | ints(1024 + 33, 1024 + 65) | ints(2048 + 96, 2048 + 128);
    const std::string table = "int j[3] = {i, (i + 1) % 1024, i + 64};";
    CHECK(exactly_written(table + "for (int q = 0; q < 3; ++q) a[q * 1024 + j[q]] = 1;") == planes);
    CHECK(exactly_written(table + "for (int q = 0; q < n; ++q) a[q * 1024 + j[q]] = 1;", 3) == planes);
    CHECK(exactly_written(table + "j[m] += 5; a[j[n]] = 1;", 2, 2) == ints(101, 133));
    CHECK(maybe_written(table + "a[j[b[i]]] = 1;") == (ints(32, 65) | ints(96, 128)));
    CHECK(exactly_written(R"(int j[4][4];
        for (int y = 0; y < 4; ++y) for (int x = 0; x <= y; ++x) j[y][x] = i * 10 + y * (y + 1) / 2 + x;
        for (int y = 0; y < 4; ++y) for (int x = 0; x <= y; ++x) a[j[y][x]] = 1;)") == ints(320, 640));
    CHECK(exactly_written("global int* to[2] = {a, b}; for (int q = 0; q < 2; ++q) to[q][i + q] = 1;") == ints(32, 64));
}

TEST_CASE("a flag that a loop leaves is that of its last round") {
    const std::string rings =
        "int l = get_local_id(0); bool inside; for (int r = 1; r <= n; ++r) {"
        "inside = l >= r && l < 16 - r;";
    const Region cores = tile(16, {2, 4}, {3, 13});
    CHECK(exactly_written(rings + "} if (inside) a[i] = 1;", 3) == cores);
    CHECK(exactly_written(rings + "if (r == m) break; b[i] = r; } if (inside) a[i] = 1;", 7, 3) == cores);
    CHECK(maybe_written(rings + "if (b[r]) break; } if (inside) a[i] = 1;", 3).contains(tile(16, {2, 4}, {1, 15})));
    CHECK(exactly_written("for (int k = 0; k < n; ++k) if (k == m) return; a[i] = 1;", 3, 5) == ints(32, 64));
}

TEST_CASE("what the data choose in a loop is bounded by its rounds") {
    CHECK(maybe_written("int best = 0; for (int k = 0; k < n; ++k) if (b[k] > i) best = k; a[i * 8 + best] = 1;", 5) ==
          tile(8, {32, 64}, {0, 5}));
    CHECK(maybe_written("int found = 0; for (int k = 0; k < n; ++k) if (b[k] > i) a[i * 8 + found++] = k;", 5) ==
          tile(8, {32, 64}, {0, 5}));
}

TEST_CASE("a cursor that turns is followed, however long its rows are") {
    const std::string plough = R"(int at = i * n * m, heading = 1, ahead = n;
        for (int left = n * m; left > 0; --left) {
            a[at] = 1;
            if (--ahead > 0) at += heading; else at += n, heading = -heading, ahead = n;
        })";
    CHECK(exactly_written(plough, 16, 4) == ints(32 * 64, 64 * 64));
    CHECK(exactly_written(plough, 1000, 9) == ints(32 * 9000, 64 * 9000));
    CHECK(maybe_written(plough, 2, 5000) == all_of_a);
    CHECK(exactly_written("int at = i * 16; for (int k = 0; k < n; at += ++k) a[at] = 1;", 4) ==
          (tile(16, {32, 64}, {0, 2}) | tile(16, {32, 64}, {3, 4}) | tile(16, {32, 64}, {6, 7})));
}

TEST_CASE("a cursor that is mirrored at an edge is followed through nested loops") {
    const std::string down = R"(int at = i, stride = 1024;
        for (int w = 0; w < m; ++w) for (int k = 0; k < 8; ++k) {
            at += stride;
            if (at == n * 1024 + i) at -= 2 * stride, stride = -stride;
            a[at] = 1;
        })";
    CHECK(exactly_written(down, 500, 30) == tile(1024, {1, 241}, {32, 64}));
    CHECK(exactly_written(down, 100, 30 / 2) == tile(1024, {1, 100}, {32, 64}));
}

TEST_CASE("a flag that loops only copy is a constant") {
    const Trial trial = Trial::of(R"(bool checks = false, again;
        for (int y = 0; y < n; ++y) for (int x = 0; x < m; ++x) {
            again = checks, checks = again;
            if (!checks || i != 40) a[i++] = 1;
        })");
    CHECK(std::ranges::all_of(trial.kernel.outline.loops, [](const Loop& loop) { return loop.systems.empty(); }));
    CHECK(exactly_written("bool on = false; for (int k = 0; k < n; ++k) { a[i + (on ? 64 : 0)] = 1; on = !on; }", 4) ==
          (ints(32, 64) | ints(96, 128)));
}

TEST_CASE("a step that grows with an outer loop is not taken for a fixed one") {
    const std::string body = R"(int p = i * 64;
        for (int y = 0; y < n; ++y) { a[p] = 1; for (int r = 0; r < m; ++r) for (int x = 0; x < y; ++x) ++p; })";
    CHECK(maybe_written(body, 4, 2).contains(tile(64, {32, 64}, {2, 3}) | tile(64, {32, 64}, {6, 7})));
}

TEST_CASE("sizes are followed through local memory") {
    const std::string shared = "local struct { int width, cells[16], first; } s; int l = get_local_id(0);";
    const std::string use = "barrier(CLK_LOCAL_MEM_FENCE); a[s.first + l * s.width] = 1;";
    const std::string set = "if (l == 0) s.width = n > 0 ? n : m, s.first = i * s.width;";
    CHECK(exactly_written(shared + set + "s.cells[l] = b[i];" + use, 0, 3) == tile(3, {32, 64}, {0, 1}));
    for (const char* spoiler :
         {"s.width = l;", "if (l == 1) s.first = 7;", "((local int*)&s)[b[i]] = 1;", "atomic_inc(&s.first);",
          "*(n ? &s.first : &s.width) = 9;", "async_work_group_copy(&s.first, b, 1, 0);"}) {
        INFO(spoiler);
        CHECK(maybe_written(shared + set + spoiler + use, 0, 3) == all_of_a);
    }
    CHECK(maybe_written(shared + "s.width = 1; s.first = i;" + use) == all_of_a);
    CHECK(maybe_written(shared + "s.width = 1; if (l != 0) s.first = i;" + use) == all_of_a);
}

TEST_CASE("a kernel that is called may get arguments that differ within a work-group") {
    const Trial trial(R"(
        kernel void inner(global int* a, local int* s, int n) {
            if (get_local_id(0) == 5) *s = n;
            barrier(CLK_LOCAL_MEM_FENCE);
            a[*s] = 1;
        }
        kernel void outer(global int* a, local int* s) { inner(a, s, get_global_id(0)); })");
    CHECK(trial.of_argument("a", {2, 4}).must_write.empty());
}

TEST_CASE("of a step's number, only what an address or a guard uses decides") {
    const Trial trial = Trial::of("if (n > 0) a[(n + 1) % 2 * 1024 + i + m] = n;");
    CHECK_FALSE(trial.argument("n").decides);
    CHECK(trial.argument("m").decides);
    const auto gist = [&](int n) {
        return gist_of(trial.kernel, [&](uint32_t) { return ByteView(std::as_bytes(std::span(&n, 1))); });
    };
    CHECK(gist(1) == gist(7));
    CHECK(gist(1) != gist(2));
    CHECK(gist(0) != gist(2));
    CHECK(gist(INT32_MAX) != gist(1));
    CHECK(Trial::of("a[n % 2 + i] = a[n];").argument("n").decides);
}

}  // namespace
}  // namespace flotilla::test
