// What inspectors find. generated.cpp holds them against the oracle.
#include <numeric>
#include <set>

#include "inspectors.hpp"
#include "summaries.hpp"

namespace flotilla::test {
namespace {

using Ints = std::vector<int32_t>;
using Elements = std::set<uint64_t>;

// Of eight work-items in four groups, each a block. Buffers that are not given have 64 ints.
class IndexTrial {
public:
    explicit IndexTrial(const std::string& body, Ints a = {}, Ints b = {}, int32_t n = 0)
        : kernel(
              summary_of("kernel void k(global const int* a, global const int* b, global const float* f, global int* x,"
                         "              int n) {\nint i = get_global_id(0);\n" +
                         body + "\n}")
                  .kernels.front()),
          a_(std::move(a)),
          b_(std::move(b)),
          n_(n) {}

    Inspected run() const {
        REQUIRE(kernel.inspector);
        const std::array<ByteView, 2> contents{std::as_bytes(std::span(a_)), std::as_bytes(std::span(b_))};
        const auto sized = [](ByteView bytes) { return LaunchArgument{.size = bytes.empty() ? 256 : bytes.size()}; };
        const std::array arguments{sized(contents[0]), sized(contents[1]), sized({}), sized({}),
                                   LaunchArgument{std::as_bytes(std::span(&n_, 1))}};
        return run_inspector(*kernel.inspector, {1, {}, {8, 1, 1}, {2, 1, 1}, arguments}, contents, {0, 4, 4});
    }

    // The elements of x that are written. Nothing if they may be anywhere.
    std::optional<Elements> written() const {
        const Noted noted = run().probes.back();
        REQUIRE(kernel.inspector->probes.back().writes);
        if (noted.bytes.empty()) return std::nullopt;
        Elements elements;
        for (uint64_t byte = 0; byte < noted.bytes.size(); ++byte)
            if (noted.bytes[byte]) elements.insert(byte / 4);
        return elements;
    }

    const KernelSummary kernel;

private:
    Ints a_;
    Ints b_;
    int32_t n_;
};

TEST_CASE("only a kernel whose addresses a summary may not hold has an inspector") {
    CHECK_FALSE(IndexTrial("x[2 * i + n] = a[i / 3];").kernel.inspector);
    CHECK_FALSE(IndexTrial("for (int k = 0; k < n; ++k) if (a[k] > 0) x[i * n + k] = 1;").kernel.inspector);
    CHECK(IndexTrial("x[i * i] = 1;").written() == Elements{0, 1, 4, 9, 16, 25, 36, 49});
}

TEST_CASE("an array that the kernel writes is no index array") {
    CHECK_FALSE(IndexTrial("x[x[i] & 63] = 1;").kernel.inspector);
}

TEST_CASE("each level of indices takes one pass, and rows are weighed by their length") {
    const IndexTrial trial("for (int k = a[i]; k < a[i + 1]; ++k) x[b[k]] = 1;", {0, 1, 1, 2, 2, 2, 2, 3, 9},
                           {5, 7, 9, 20, 21, 22, 40, 41, 63, 11});
    CHECK(trial.written() == Elements{5, 7, 9, 20, 21, 22, 40, 41, 63});
    const Inspected found = trial.run();
    CHECK(found.passes == 3);
    CHECK(found.probes.back().hulls == std::vector<Range>{{20, 24}, {28, 32}, {}, {36, 256}});
    CHECK((found.work[2] < found.work[0] && found.work[0] == found.work[1] && found.work[1] < found.work[3]));
}

TEST_CASE("one round stands for a loop whose rounds all have the same addresses") {
    const IndexTrial trial("for (int k = 0; k < 1 << 30; ++k) x[a[i]] += k * f[0];", {1, 2, 3, 4, 5, 6, 7, 9});
    CHECK_FALSE(trial.kernel.inspector->weighs);
    CHECK(trial.written() == Elements{1, 2, 3, 4, 5, 6, 7, 9});
}

TEST_CASE("a guard on the index is kept, and one on other data is not") {
    const Ints neighbours{3, -1, 63, -2, 0, 1000, 9, -1};
    const IndexTrial trial("int j = a[i]; if (j >= 0 && j < n && b[i] == 7 && f[i] > 0) x[j + 1] = 1;", neighbours, {},
                           63);
    CHECK(trial.written() == Elements{1, 4, 10});
    CHECK(trial.kernel.inspector->index_arrays == std::vector<uint32_t>{0});
}

TEST_CASE("a loop that other data end counts to its bound, and what it leaves is unknown") {
    const Ints first{0, 0, 0, 0, 8, 8, 8, 8};
    CHECK(IndexTrial("for (int k = a[i]; k < a[i] + 3; ++k) { if (f[k] > 0) break; x[k] = 1; }", first).written() ==
          Elements{0, 1, 2, 8, 9, 10});
    CHECK_FALSE(IndexTrial("int k = a[i]; while (k < 60 && f[k] > 0) ++k; x[k] = 1;", first).written());
}

TEST_CASE("a search through an index array is followed to where it ends") {
    CHECK(IndexTrial("for (int k = a[i]; k < a[i] + 4; ++k) if (b[k] == i) { x[k] = 1; break; }",
                     {0, 0, 0, 0, 4, 4, 4, 4}, {9, 3, 1, 3, 9, 9, 6, 9})
              .written() == Elements{1, 2, 6});
}

TEST_CASE("what the kernel may never run harms no inspector") {
    const Ints garbage{0, INT32_MIN, -1, INT32_MAX, 1 << 20, 0, 0, 0};
    for (const char* index : {"60 / a[i]", "a[i] % a[i + 1 & 7]", "b[a[i]]", "a[i] * 4 / 4", "1 << a[i] & 1 / a[i]"})
        CHECK_FALSE(IndexTrial(text("if (f[i] > 0) x[{}] = 1;", index), garbage, Ints(8)).written());
    // The list is a ring.
    CHECK_FALSE(IndexTrial("if (f[i] > 0) for (int k = 0; k >= 0; k = a[k]) x[k] = 1;", {1, 2, 0}).written());
    CHECK(IndexTrial("if (f[i] > 0) for (int k = 0; k >= 0; k = a[k]) x[k] = 1;", {2, -1, 1}).written() ==
          Elements{0, 1, 2});
}

TEST_CASE("a position that is carried along is followed, and so is a hash") {
    CHECK(IndexTrial(
              "int at = 8 * i, step = 3; for (int k = 0; k < 3 && i < 2; ++k) x[at] = 1, at += step, step = 1 - step;")
              .written() == Elements{0, 3, 1, 8, 11, 9});
    std::string rounds;
    Elements expected;
    for (uint32_t id = 0; id < 8; ++id) {
        uint32_t hash = id;
        for (int round = 0; round < 40; ++round) hash = (hash ^ hash >> 7) * 77777U;
        expected.insert(hash % 64);
    }
    for (int round = 0; round < 40; ++round) rounds += "h = (h ^ h >> 7) * 77777U;";
    CHECK(IndexTrial("uint h = i;" + rounds + "x[h % 64] = 1;").written() == expected);
}

TEST_CASE("an address that comes from floats may be either of two where they round to a whole number") {
    CHECK(IndexTrial("x[(int)(i * 2.5f + 0.25f)] = 1;").written() == Elements{0, 2, 5, 7, 10, 12, 15, 17});
    CHECK(IndexTrial("x[(uint)(3.f * i + n)] = 1;", {}, {}, 1).written() == Elements{1, 4, 7, 10, 13, 16, 19, 22});
    CHECK(IndexTrial("if (i == 4 || i == 5) x[8 * i + (int)sqrt((float)i)] = 1;").written() == Elements{33, 34, 42});
    CHECK(IndexTrial("float r = i / 3.f; if (r == 2) r += 10; if (i > 5) x[4 * i + (int)r] = 1;").written() ==
          Elements{25, 26, 30, 35, 36});
    CHECK_FALSE(IndexTrial("x[(int)sqrt(i - 1.5f)] = 1;").written());
    CHECK_FALSE(IndexTrial("x[(int)f[i]] = 1;").kernel.inspector);
    CHECK_FALSE(IndexTrial("x[(int)native_sqrt((float)i)] = 1;").kernel.inspector);
}

TEST_CASE("a kernel strides by its grid only if its rounds share nothing but memory") {
    const auto strides = [](const std::string& before, const std::string& body, const std::string& after = "") {
        return summary_of(text("kernel void k(global int* x, global const int* y, uint4 n) {{ int s = y[0]; {}"
                               "for (uint i = get_global_id(0); i < n.z; i += get_global_size(0)) {{ {} }} {} }}",
                               before, body, after))
            .kernels.front()
            .strides_by_grid;
    };
    CHECK(strides("", "x[i * n.y + n.x] += s * y[i];"));
    CHECK(strides("if (n.w > 0)", "for (int k = 0; k < 3; ++k) x[i] += y[k];"));
    CHECK_FALSE(strides("", "x[i] = s += y[i];"));
    CHECK_FALSE(strides("", "x[i] = get_global_id(0);"));
    CHECK_FALSE(strides("", "x[i] = get_local_id(0);"));
    CHECK_FALSE(strides("", "x[i] = i + get_global_size(0);"));
    CHECK_FALSE(strides("", "if (y[i] < 0) break; x[i] = 1;"));
    CHECK_FALSE(strides("", "x[i++] = 1;"));
    CHECK_FALSE(strides("", "x[i] = 1;", "x[0] += 1;"));
    CHECK_FALSE(strides("int seen[300] = {0};", "x[i] = ++seen[y[i]];"));
}

}  // namespace
}  // namespace flotilla::test
