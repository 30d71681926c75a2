// Which bytes a box of work-groups touches. Groups 2 to 4 are the work-items 32 to 63.
#include "summaries.hpp"

namespace flotilla::test {
namespace {

const Region whole_buffer = ints(0, Trial::buffer_ints);

Region written_by(const std::string& body, int n = 0, int m = 0) {
    INFO(body);
    return Trial::of(body).set("n", n).set("m", m).overwritten("a", {2, 4});
}

ArgumentFootprint touched_by(const std::string& body, int n = 0, int m = 0) {
    return Trial::of(body).set("n", n).set("m", m).of_argument("a", {2, 4});
}

TEST_CASE("a piece overwrites its own elements, and reads its neighbours'") {
    const Trial trial = Trial::of("a[i] = b[i - 1] + b[i + 1];");
    CHECK(trial.overwritten("a", {2, 4}) == ints(32, 64));
    CHECK(trial.of_argument("a").may_read.empty());
    CHECK(trial.of_argument("b", {2, 4}).may_read == ints(31, 65));
    CHECK(trial.of_argument("b").may_write.empty());
}

TEST_CASE("regions are clipped to the buffer, and a null buffer has none") {
    CHECK(Trial::of("a[i - 40] = 1;").size("a", 40).overwritten("a", {2, 4}) == ints(0, 10));
    CHECK(Trial::of("if (a) a[i] = 1;").size("a", 0).of_argument("a").may_write.empty());
    CHECK(Trial::of("a[i] = 1;").of_argument("a", {64, 99}).may_write.empty());
}

TEST_CASE("guards bound an access, however they are written") {
    CHECK(written_by("if (i < n) a[i] = 1;", 50) == ints(32, 50));
    CHECK(written_by("if (i >= n) return; a[i] = 1;", 50) == ints(32, 50));
    CHECK(written_by("if (i > m && i <= n) a[i] = 1;", 50, 40) == ints(41, 51));
    CHECK(written_by("if (i < m || i >= n) a[i] = 1;", 50, 40) == (ints(32, 40) | ints(50, 64)));
    CHECK(written_by("int inside = (i > m) & (i < n); if (inside) a[i] = 1;", 50, 40) == ints(41, 50));
    CHECK(written_by("bool outside = i != n; if (!outside) a[i] = 1;", 50) == ints(50, 51));
    CHECK(written_by("switch (i) { case 33: case 35: break; default: return; } a[i] = 1;") ==
          (ints(33, 34) | ints(35, 36)));
    CHECK(written_by("if (i % 2 == 0) a[i] = 1;") == tile(2, {16, 32}, {0, 1}));
    CHECK(written_by("if (n) a[i] = 1;", 0).empty());
}

TEST_CASE("a write that the data guard is no overwrite, unless both ways write") {
    const ArgumentFootprint guarded = touched_by("if (b[i] > 0) a[i] = 1;");
    CHECK(guarded.may_write == ints(32, 64));
    CHECK(guarded.must_write.empty());
    CHECK(written_by("if (b[i] > 0) a[i] = 1; else a[i] = 2;") == ints(32, 64));
    CHECK(written_by("for (int k = 0; k < n; ++k) if (b[k]) break; a[i] = 1;", 9) == ints(32, 64));
    CHECK(touched_by("for (int k = 0; k < n; ++k) if (b[k]) return; a[i] = 1;", 9).must_write.empty());
}

TEST_CASE("row blocks, column blocks and tiles are exact") {
    const char* const by_ids[] = {
        "int j = get_global_id(1);",
        "int j = get_group_id(1) * get_local_size(1) + get_local_id(1); i = get_group_id(0) * 8 + get_local_id(0);"};
    for (const std::string ids : by_ids) {
        Trial trial = Trial::of(ids + "if (i < n && j < m) a[j * n + i] = 1;");
        trial.set("n", 100).set("m", 70).launch({104, 72}, {8, 4});
        CHECK(trial.overwritten("a", Trial::all, {5, 18}) == ints(20 * 100, 70 * 100));
        CHECK(trial.overwritten("a", {10, 13}, Trial::all) == tile(100, {0, 70}, {80, 100}));
        CHECK(trial.overwritten("a", {1, 3}, {1, 3}) == tile(100, {4, 12}, {8, 24}));
    }
}

TEST_CASE("planes of a structure of arrays are exact, as are the fields of an array of structures") {
    CHECK(written_by("for (int q = 0; q < m; ++q) a[q * n + i] = 1;", 1024, 9) == tile(1024, {0, 9}, {32, 64}));
    const Trial fields("typedef struct { int x, y, z; } P; kernel void k(global P* a) { a[get_global_id(0)].y = 1; }");
    CHECK(fields.overwritten("a", {2, 4}) == tile(3, {32, 64}, {1, 2}));
}

TEST_CASE("a block of a volume is exact") {
    Trial trial = Trial::of("a[(get_global_id(2) * m + get_global_id(1)) * n + i] = 1;");
    trial.set("n", 32).set("m", 16).launch({32, 16, 5}, {8, 4, 1});
    CHECK(trial.overwritten("a", {1, 2}, {1, 3}) == Region(Box{4 * (4 * 32 + 8), 4 * 8, 8, 4 * 32, 5, 4 * 32 * 16}));
}

TEST_CASE("a grid-stride loop is exact, with its last round cut short") {
    const Region expected = tile(1024, {0, 3}, {32, 64}) | ints(3 * 1024 + 32, 3 * 1024 + 50);
    CHECK(written_by("for (; i < n; i += get_global_size(0)) a[i] = 1;", 3 * 1024 + 50) == expected);
    CHECK(written_by("for (size_t j = i; j < n; j += get_num_groups(0) * get_local_size(0)) a[j] = 1;",
                     3 * 1024 + 50) == expected);
}

TEST_CASE("loops are followed, however they count") {
    const char* const loops[] = {
        "for (int k = 0; k < n; ++k) a[i * n + k] = 1;",
        "for (int k = n - 1; k >= 0; --k) a[i * n + k] = 1;",
        "for (uint k = n; k-- > 0;) a[i * n + k] = 1;",
        "for (uchar k = 0; k != n; ++k) a[i * n + k] = 1;",
        "for (int k = 0; k + 1 < n; k += 2) a[i * n + k] = a[i * n + k + 1] = 1;",
        "int k = 0; do a[i * n + k] = 1; while (++k < n);",
        "int k = 0; while (true) { if (k >= n) break; a[i * n + k++] = 1; }",
        "int k = 0; for (; k + 4 <= n; k += 4) vstore4(1, 0, a + i * n + k); for (; k < n; ++k) a[i * n + k] = 1;",
        "for (int k = i * n; k < min(i * n + n, 9999); ++k) a[k] = 1;",
        "for (global int *p = a + i * n, *end = p + n; p != end; ++p) *p = 1;",
        "a += i * n; for (int k = 0; k < n / 2; ++k) for (int l = 0; l < 2; ++l) *a++ = 1;"};
    for (const char* loop : loops) CHECK(written_by(loop, 6) == ints(32 * 6, 64 * 6));
    CHECK(written_by("int k = 0; do a[i * 4 + k] = 1; while (++k < n);", -3) == tile(4, {32, 64}, {0, 1}));
}

TEST_CASE("triangles are rounded to rectangles, which keeps the halves of a symmetric matrix apart") {
    Trial trial = Trial::of("for (int j = i; j < n; ++j) a[i * n + j] = a[j * n + i] = 1;");
    trial.set("n", 1024);
    const ArgumentFootprint piece = trial.of_argument("a", {2, 4});
    CHECK(piece.may_write == (tile(1024, {32, 64}, {32, 1024}) | tile(1024, {32, 1024}, {32, 64})));
    CHECK(piece.must_write.empty());
    CHECK_FALSE(overlap(piece.may_write, trial.of_argument("a", {4, 64}).may_write));
}

TEST_CASE("division and remainder of an index are exact") {
    const Region rows = ints(3 * 20 + 2, 3 * 20 + 10) | tile(20, {4, 6}, {0, 10}) | ints(6 * 20, 6 * 20 + 4);
    CHECK(written_by("a[i / n * m + i % n] = 1;", 10, 20) == rows);
    CHECK(written_by("i = get_group_id(0) * 16 + get_local_id(0); a[i / n * m + i % n] = 1;", 10, 20) == rows);
    CHECK(written_by("int y = i / n, x = i - y * n; a[y * m + x] = 1;", 10, 20) == rows);
    CHECK(written_by("a[(i >> 3) * m + (i & 7)] = 1;", 0, 20) == tile(20, {4, 8}, {0, 8}));
    CHECK(written_by("a[(i + 1) % n] = 1;", 64) == (ints(0, 1) | ints(33, 64)));
    CHECK(written_by("a[(i - 40) / 4 + 10] = 1;") == ints(8, 16));
}

TEST_CASE("integer functions and choices are followed") {
    CHECK(written_by("a[clamp(i, m, n)] = 1;", 50, 40) == ints(40, 51));
    CHECK(written_by("a[max(i - n, 0)] = 1;", 40) == ints(0, 24));
    CHECK(written_by("a[i < n ? i : i + m] = 1;", 40, 100) == (ints(32, 40) | ints(140, 164)));
    CHECK(written_by("a[mad24(i, 2, 1)] = a[mul24(i, 2)] = 1;") == ints(64, 128));
    CHECK(written_by("a[i << 1 | 1] = 1;") == tile(2, {32, 64}, {1, 2}));
    CHECK(written_by("int2 p = (int2)(i, 3) + (int2)(1); a[p.y * n + p.x] = 1;", 100) == ints(433, 465));
    CHECK(touched_by("a[i ^ 5] = 1;").may_write == ints(32, 64));
    CHECK(touched_by("a[mul24(i, n)] = 1;", 1 << 24).may_write == whole_buffer);
}

TEST_CASE("integers wrap as their types do") {
    CHECK(written_by("a[(uchar)(i + 200)] = 1;") == (ints(0, 8) | ints(232, 256)));
    CHECK(written_by("if ((uint)i - 40 < n) a[i] = 1;", 10) == ints(40, 50));
    CHECK(written_by("a[(uint)i + 0xFFFFFFF0u] = 1;") == ints(16, 48));
    CHECK(touched_by("for (uchar k = 250; k != n; ++k) a[k] = 1;", 3).may_write.contains(ints(0, 3) | ints(250, 256)));
}

TEST_CASE("what may have overflowed as a signed number bounds nothing") {
    const std::string body =
        GENERATE("a[i * n / n + 4096] = 1;", "a[(i * n >> 26) + 4096] = 1;", "a[b[i] * n / n + 4096] = 1;",
                 "a[64 * n / n + 4096] = 1;", "a[mul24(i << 10, 65536) / n + 4096] = 1;", "a[(i * n >> 26) & 63] = 1;",
                 "a[(i * n & INT_MAX) / n] = 1;", "int j = i * n; if (j >= 0 && j < 9) a[j] = 1;",
                 "int j = 0; for (int k = 0; k < 64; ++k, j += n) a[j / n + 4096] = 1;",
                 "for (int j = 1; b[0]; j *= 3) a[j / n + 4096] = 1;", "a[(uchar)as_float(b[i])] = 1;");
    INFO(body);
    const ArgumentFootprint found = touched_by(body, 1 << 26);
    CHECK(found.may_write == whole_buffer);
    CHECK(found.must_write.empty());
}

TEST_CASE("a condition that has overflowed may go either way, in a helper too") {
    const Trial trial(R"(int shift(int i) { return i * 67108864 / 67108864 < 32 ? 0 : 100; }
        kernel void k(global int* a) { int i = get_global_id(0); a[i + shift(i)] = 1; })");
    CHECK(trial.of_argument("a", {2, 4}).may_write == (ints(32, 64) | ints(132, 164)));
    CHECK(trial.of_argument("a", {2, 4}).must_write.empty());
    CHECK(trial.overwritten("a", {0, 2}) == ints(0, 32));
}

TEST_CASE("an overflow costs nothing where a guard prevents it, or only its low bits count") {
    CHECK(written_by("if (i < m) a[i * n / n] = 1;", 50'000'000, 40) == ints(32, 40));
    CHECK(written_by("a[i] = i * n;", 1 << 30) == ints(32, 64));
    CHECK(touched_by("a[i * 8 + ((b[i] * 31 + 1) & 7)] = 1;").may_write == ints(256, 512));
    CHECK(touched_by("a[(uint)(i * n) % 10] = a[(uchar)(i * n)] = 1;", 1 << 30).may_write == ints(0, 256));
    CHECK(touched_by("int j = b[i]; if (j >= 0 && j < 7) a[i * 8 + j + 1] = 1;").may_write ==
          tile(8, {32, 64}, {1, 8}));
}

TEST_CASE("past the third dimension, an id or a size may be anything") {
    CHECK(touched_by("a[i + 64 * get_global_size(3)] = 1;").may_write == whole_buffer);
    CHECK(touched_by("a[i + get_local_id(n)] = 1;", 7).may_write == whole_buffer);
    CHECK(written_by("for (int d = 0; d < 3; ++d) a[i + 64 * get_local_size(d)] = 1;") ==
          (ints(96, 128) | ints(1056, 1088)));
}

TEST_CASE("a helper's array stays in registers if its arguments are constant") {
    const Trial trial(R"(int pick(int i, int k) { int v[4] = {0, i, 2 * i, 0}; return v[k / 2 + 1]; }
        kernel void k(global int* a) { a[pick(get_global_id(0), 1)] = 1; })");
    CHECK(trial.overwritten("a", {2, 4}) == ints(32, 64));
}

TEST_CASE("an index that is loaded is bounded only by its type and its guards") {
    CHECK(touched_by("b[i] = a[b[i]];").may_read == whole_buffer);
    CHECK(touched_by("b[i] = a[(uchar)b[i]];").may_read == ints(0, 256));
    CHECK(touched_by("uint j = b[i]; if (j < n) b[i] = a[j];", 77).may_read == ints(0, 77));
    const ArgumentFootprint within_row = touched_by("a[i * 8 + (b[i] & 7)] = 1;");
    CHECK(within_row.may_write == ints(256, 512));
    CHECK(within_row.must_write.empty());
    CHECK_FALSE(within_row.unbounded_write);
}

TEST_CASE("the write that cannot be bounded is named by its line") {
    const Trial trial = Trial::of("a[i] = 0;\na[b[i]] = 1;\na[i + 1] = 2;");
    const ArgumentFootprint found = trial.of_argument("a", {2, 4});
    CHECK(found.may_write == whole_buffer);
    CHECK(found.must_write == ints(32, 65));
    CHECK(found.unbounded_write);
    CHECK(*found.write == Place{"", 3});
    const Trial flag = Trial::of("a[i + 1] = 0;\nif (b[i]) a[0] = 1;");
    CHECK(flag.of_argument("a", {2, 4}).write->line == 3);
}

TEST_CASE("constant tables of offsets are followed") {
    CHECK(written_by("const int step[3] = {0, 100, -20}; for (int q = 0; q < 3; ++q) a[i + step[q] * 2 + 8] = 1;") ==
          (ints(0, 32) | ints(40, 72) | ints(240, 272)));
}

TEST_CASE("helpers, kernels that are called and structs passed by value are seen through") {
    struct {
        char unused;
        int64_t shift;
    } sizes{0, 7};
    Trial trial(R"(
        typedef struct { char unused; long shift; } Sizes;
        size_t place(Sizes s) { return get_global_id(0) + s.shift; }
        void put(global int* p) { *p = 1; }
        kernel void inner(global int* a, Sizes s) { put(a + place(s)); }
        kernel void outer(global int* a, Sizes s, float unused) { s.shift *= 2; inner(a + 1, s); })");
    CHECK(trial.set("s", sizes).overwritten("a", {2, 4}) == ints(47, 79));
    CHECK(trial.argument("s").decides);
    CHECK_FALSE(trial.argument("unused").decides);
}

TEST_CASE("a pointer that is chosen between arguments touches the one that is chosen") {
    Trial trial = Trial::of("global int* p = n ? a : b; p[i] = 1;");
    CHECK(trial.set("n", 1).overwritten("a") == ints(0, 1024));
    CHECK(trial.of_argument("b").may_write.empty());
    Trial swapped = Trial::of("for (int k = 0; k < n; ++k) { a[i] = 1; global int* t = a; a = b; b = t; }");
    CHECK(swapped.set("n", 2).of_argument("b", {2, 4}).may_write == ints(32, 64));
}

TEST_CASE("built-in functions that take pointers are accesses") {
    CHECK(written_by("vstore3(vload3(i, b), i, a);") == ints(96, 192));
    CHECK(written_by("vstore_half2_rte((float2)(1), i, (global half*)a);") == ints(32, 64));
    CHECK(touched_by("b[i] = vloada_half3(i, (global half*)a).x;").may_read == ints(64, 128));
    CHECK(written_by("frexp(1.0f, a + i);") == ints(32, 64));
    CHECK(written_by("sincos((float2)(1), (global float2*)a + i);") == ints(64, 128));
    CHECK(written_by("typedef struct { int v[5]; } S; ((global S*)a)[i] = ((global S*)b)[i];") == ints(160, 320));
    const std::string tile_of_group = "local int t[16]; size_t g = get_group_id(0);";
    CHECK(written_by(tile_of_group + "async_work_group_copy(a + g * n, t, n, 0);", 10) == ints(20, 40));
    CHECK(written_by(tile_of_group + "async_work_group_strided_copy(a + g, t, 16, n, 0);", 64) ==
          tile(64, {0, 16}, {2, 4}));
}

TEST_CASE("a sub-group's block may be as wide as its size allows") {
    const Trial trial(R"(__attribute__((intel_reqd_sub_group_size(16))) kernel void k(global uint* a, global uint* b) {
        const size_t first = get_group_id(0) * 32;
        intel_sub_group_block_write2(a + first, intel_sub_group_shuffle(intel_sub_group_block_read(b + first), 0)); })");
    CHECK_FALSE(trial.kernel.obstacle);
    CHECK(trial.of_argument("a", {2, 4}).may_write == ints(64, 128));
    CHECK(trial.of_argument("a", {2, 4}).must_write.empty());
    CHECK(trial.of_argument("b", {2, 4}).may_read == tile(32, {2, 4}, {0, 16}));
}

TEST_CASE("the fourth lane of a vector of three may be written, but need not be") {
    const ArgumentFootprint found = touched_by("((global int3*)a)[i] = (int3)(n);");
    CHECK(found.may_write == ints(128, 256));
    CHECK(found.must_write == tile(4, {32, 64}, {0, 3}));
}

TEST_CASE("local memory and barriers are no concern of the summary") {
    CHECK(written_by(R"(
        local int t[16];
        int l = get_local_id(0);
        t[l] = b[i];
        for (int s = get_local_size(0) / 2; s > 0; s >>= 1) {
            barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
            if (l < s) t[l] += t[l + s];
        }
        if (l == 0) a[get_group_id(0)] = t[0];)") == ints(2, 4));
}

TEST_CASE("with no local size, the result holds for any") {
    CHECK(Trial::of("a[i] = 1;").launch({100}, {}, {7}).overwritten("a") == ints(7, 107));
    const ArgumentFootprint groups = Trial::of("a[get_group_id(0)] = 1;").launch({100}, {}).of_argument("a");
    CHECK(groups.may_write == ints(0, 100));
    CHECK(groups.must_write.empty());
}

TEST_CASE("a last group that is not full has a local size of its own") {
    Trial trial = Trial::of("a[i] = 1; b[get_local_size(0)] = 1;", "-cl-std=CL2.0");
    CHECK(trial.launch({100}, {16}).overwritten("a", {6, 7}) == ints(96, 100));
    CHECK(trial.of_argument("b", {6, 7}).may_write.contains(ints(4, 5)));
}

TEST_CASE("a device with 32-bit addresses has the same summaries") {
    Trial trial("kernel void k(global int* a, int n) { for (size_t i = get_global_id(0); i < n; i += 1024) a[i] = 1; }",
                "", {.address_bits = 32});
    CHECK(trial.set("n", 2048).overwritten("a", {2, 4}) == tile(1024, {0, 2}, {32, 64}));
}

TEST_CASE("a jump into a loop loses the guards, and no access") {
    const ArgumentFootprint found =
        touched_by("int k = 0; if (n) goto in; for (; k < m; ++k) { b[k] = 1; in: a[i] = 1; }", 1, 1);
    CHECK(found.may_write == ints(32, 64));
    CHECK(found.must_write.empty());
}

TEST_CASE("the work is that of the box, with its loops' rounds") {
    Trial trial = Trial::of("if (i < m) { int sum = 0; for (int k = 0; k < n; ++k) sum += b[i * n + k]; a[i] = sum; }");
    const Work work = trial.set("n", 1000).set("m", 42).footprint({2, 4}).work;
    CHECK(work.loaded == 10 * 1000 * 4);
    CHECK(work.stored == 10 * 4);
    CHECK(work.operations > 10 * 1000 * 3);
    CHECK(work.operations < 10 * 1000 * 12);
    Trial spinning = Trial::of("float x = i; for (int k = 0; k < n; ++k) x = x * x + 1; a[i] = x;");
    CHECK(spinning.set("n", 1'000'000).footprint().work.operations > 1e9);
}

TEST_CASE("a kernel with more cases than can be told apart is still covered") {
    std::string body = "int j = i;";
    for (int k = 0; k < 20; ++k) body += text("j += b[{0}] > 0 ? {1} : 0;", k, 1 << k);
    const ArgumentFootprint found = touched_by(body + "a[j] = 1;");
    CHECK(found.may_write.contains(ints(32, Trial::buffer_ints)));
    CHECK(found.must_write.empty());
}

}  // namespace
}  // namespace flotilla::test
