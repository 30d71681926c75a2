// What makes a kernel run whole, and what a merge needs to know.
#include "analysis/summary/describe.hpp"
#include "summaries.hpp"

namespace flotilla::test {
namespace {

TEST_CASE("what lets work-groups see each other runs whole") {
    const std::pair<const char*, ObstacleKind> bodies[] = {
        {"b[i] = atomic_inc(a);", ObstacleKind::atomic},
        {"atomic_xchg(a, i);", ObstacleKind::atomic},
        {"atomic_cmpxchg(a, 0, i);", ObstacleKind::atomic},
        {"((volatile global int*)a)[i] = 1;", ObstacleKind::volatile_access},
        {"a[i] = 1; mem_fence(CLK_GLOBAL_MEM_FENCE);", ObstacleKind::fence}};
    for (const auto& [body, kind] : bodies) {
        INFO(body);
        const Trial trial = Trial::of(body);
        REQUIRE(trial.kernel.obstacle);
        CHECK(trial.kernel.obstacle->kind == kind);
        CHECK(trial.kernel.obstacle->place == Place{"", 2});
        CHECK(trial.kernel.shiftable);
        CHECK(trial.of_argument("a").may_write.contains(ints(0, 1)));
        CHECK_FALSE(trial.of_argument("a").unbounded_write);
    }
}

TEST_CASE("a kernel that can tell where its buffers lie runs whole and unshifted") {
    const std::pair<const char*, ObstacleKind> bodies[] = {
        {"*(global int* global*)b = a;", ObstacleKind::stored_pointer},
        {"if (a == b) a[i] = 1;", ObstacleKind::compared_pointers},
        {"b[i] = (size_t)a & 15;", ObstacleKind::pointer_as_integer},
        {"**(global int* global*)b = 1;", ObstacleKind::unknown_pointer},
        {"*(global int*)(long)n = 1;", ObstacleKind::unknown_pointer},
        {"__asm__(\"nop\");", ObstacleKind::assembly},
        {"void elsewhere(void); elsewhere();", ObstacleKind::unknown_function}};
    for (const auto& [body, kind] : bodies) {
        INFO(body);
        const Trial trial = Trial::of(body);
        REQUIRE(trial.kernel.obstacle);
        CHECK(trial.kernel.obstacle->kind == kind);
        CHECK_FALSE(trial.kernel.shiftable);
    }
}

TEST_CASE("what goes through a pointer of unknown root may touch every buffer") {
    const Trial trial = Trial::of("global int* many[40] = {a, b}; many[n][i] = 1;");
    for (const char* name : {"a", "b"}) {
        CHECK(trial.argument(name).written);
        CHECK(trial.of_argument(name).may_write == ints(0, Trial::buffer_ints));
    }
}

TEST_CASE("the same things are harmless where they stay within a work-group or an argument") {
    const char* const bodies[] = {"local int x; a[i] = atomic_inc(&x); mem_fence(CLK_LOCAL_MEM_FENCE);",
                                  "volatile int x = 1; a[i] = x;", "if (b != 0 && a + i < a + n) a[i] = 1;",
                                  "prefetch(b, 4); a[i] = sqrt((float)i) + popcount(i);"};
    for (const char* body : bodies) {
        INFO(body);
        const Trial trial = Trial::of(body);
        CHECK_FALSE(trial.kernel.obstacle);
        CHECK(trial.kernel.shiftable);
    }
}

TEST_CASE("program-scope variables and recursion run whole") {
    const ProgramSummary program =
        summary_of("global int total; kernel void k() { ++total; } kernel void other() {}", "-cl-std=CL2.0");
    CHECK(program.has_program_variables);
    CHECK(why(program.find("other")->obstacle.value()) == "its program keeps total from launch to launch");
    CHECK_FALSE(summary_of("constant int one = 1; kernel void k(global int* a) { local int l; *a = one + l; }")
                    .has_program_variables);

    const Trial recursive("int f(int n) { return n ? f(n - 1) : 0; } kernel void k(global int* a) { a[f(3)] = 1; }");
    CHECK(recursive.kernel.obstacle.value().kind == ObstacleKind::too_large);
    CHECK(recursive.of_argument("a").may_write == ints(0, Trial::buffer_ints));
}

TEST_CASE("a write counts whatever const says") {
    const Trial trial(
        "kernel void k(global const int* restrict a, global int* b, global int* c) { *(global int*)a = *b; }");
    CHECK(trial.argument("a").written);
    CHECK((trial.argument("b").read && !trial.argument("b").written));
    CHECK_FALSE((trial.argument("c").read || trial.argument("c").written));
}

TEST_CASE("atomics whose results are unused are kept apart, by operator and width") {
    const Trial trial = Trial::of(
        "atomic_inc(a + (b[i] & 255)); atomic_sub(a + 256, 2); atomic_min((global uint*)a + 300, i); atom_max((global "
        "long*)a + 200, i);");
    CHECK_FALSE(trial.kernel.obstacle);
    const ArgumentFootprint found = trial.of_argument("a");
    CHECK((found.may_read.empty() && found.may_write.empty()));
    REQUIRE(found.atomics.size() == 3);
    const auto is = [&](size_t index, Effect effect, uint32_t width, const Region& bytes) {
        const AtomicUpdate& update = found.atomics[index];
        return update.effect == effect && update.width == width && update.bytes == bytes;
    };
    CHECK(is(0, Effect::add, 4, ints(0, 257)));
    CHECK(is(1, Effect::unsigned_min, 4, ints(300, 301)));
    CHECK(is(2, Effect::signed_max, 8, ints(400, 402)));

    const Trial modern =
        Trial::of("atomic_fetch_or_explicit((global atomic_int*)a + i, 1, memory_order_relaxed);", "-cl-std=CL2.0");
    CHECK(modern.of_argument("a").atomics.at(0).effect == Effect::bit_or);
}

TEST_CASE("a merge is told the size of each value that is stored, and where it can start") {
    const auto [body, expected] = GENERATE(table<const char*, std::vector<Grid>>({
        {"a[i] = 1;", {{4, 4, 0}}},
        {"a[((global long*)b)[i]] = 1;", {{4, 4, 0}}},
        {"for (int j = 0; j < 9; ++j) if (b[j]) *a++ = 1;", {{4, 4, 0}}},
        {"a[i] = 1; ((global short*)a)[b[i]] = 1;", {{2, 2, 0}, {4, 4, 0}}},
        {"((global uchar4*)a)[i] = 1;", {{4, 4, 0}}},
        {"((global int3*)a)[b[i]] = 1;", {{16, 16, 0}}},
        {"((global int4*)a)[b[i]].y = 1;", {{4, 4, 0}}},
        {"((global int4*)a)[b[i]].yz = 1;", {{}}},
        {"vstore3((int3)(1), b[i], a + 1);", {{12, 12, 4}}},
        {"vstore2((int2)(1), 0, a + b[i]);", {{}}},
        {"vstore_half4((float4)(1), i, (global half*)a);", {{8, 8, 0}}},
        {"struct s { int x; char y; } v = {i, 1}; ((global struct s*)a)[b[i]] = v;", {{8, 8, 0}}},
        {"struct __attribute__((packed)) s { char x; int y; }; ((global struct s*)a)[b[i]].y = 1;", {{4, 5, 1}}},
        {"*(global int*)((global char*)a + b[i]) = 1;", {{}}},
        {"*(global int*)((global char*)a + i * n + 2) = 1;", {{4, 4, 2}}},
        {"__builtin_memcpy(a, b, n);", {{}}},
        {"atomic_inc(a); b[i] = a[1];", {}},
    }));
    std::vector<Grid> grids;
    for (const Stores& some : Trial::of(body).set("n", 64).of_argument("a").stores) grids.push_back(some.grid);
    std::ranges::sort(grids);
    INFO(body);
    CHECK(grids == expected);
}

TEST_CASE("a summary of another version, or one that is cut short, is refused") {
    Bytes bytes = encode(summary_of("kernel void k(global int* a) { *a = 1; }"));
    CHECK_THROWS_AS(decode_summary(ByteView(bytes).first(bytes.size() - 1)), Error);
    bytes[0] = std::byte{99};
    CHECK_THROWS_AS(decode_summary(bytes), Error);
}

}  // namespace
}  // namespace flotilla::test
