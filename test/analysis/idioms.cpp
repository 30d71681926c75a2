// What looks as if work-groups depended on each other, and which of it a merge can put right.
#include "summaries.hpp"

namespace flotilla::test {
namespace {

// `b` is the counter.
Trial appending(const std::string& body) { return Trial::of("const int t = atomic_inc(b); " + body); }

TEST_CASE("a buffer that is only added to, or only set to one value, has an idiom") {
    using enum Idiom::Kind;
    const auto [body, kind] = GENERATE(table<const char*, Idiom::Kind>({
        {"a[b[i]] += i; a[b[i + 1]]--;", sum},
        {"const int j = b[i]; a[j] = n + a[j];", sum},
        {"if (b[i]) *a = 7; if (b[n]) a[1] = 7;", flag},
        {"if (b[i]) *a = 7; else *a = 8;", other},
        {"if (b[i] && !*a) *a = 7;", other},
        {"b[i] = a[b[i]] += 1;", other},
        {"b[i] = a[b[i]]++;", other},
        {"a[b[i]] += a[i];", other},
        {"a[b[i]] = n - a[b[i]];", other},
        {"a[i + 1] = a[i] + n;", other},
        {"const int old = a[n]; a[m] += 1; a[n] = old + 1;", other},
        {"((global float*)a)[b[i]] += 1;", other},
        {"global int* p = n ? a : b; a[i] += 1; *p = 0;", other},
    }));
    INFO(body);
    CHECK(Trial::of(body).argument("a").idiom.kind == kind);
}

TEST_CASE("a ticket may index a list, and be tested against its capacity") {
    // With n = 10. The room is in bytes, and 0 for a list that has no capacity.
    const auto [body, stride, room] = GENERATE(table<const char*, uint32_t, int64_t>({
        {"a[t] = i;", 4, 0},
        {"a[3 * t + m] = i; a[3 * t + 1] = n;", 12, 0},
        {"if (t < n) a[t] = i;", 4, 40},
        {"if (t >= n) return; a[2 * t] = i; if (i & 1) a[2 * t + 1] = m;", 8, 80},
        {"const bool fits = n >= t; if (fits) a[t + 2] = i;", 4, 52},
        {"if (t + 1 <= n) vstore3((int3)(i), t, a);", 12, 120},
        {"if ((size_t)t < 5) ((global long*)a)[t] = i;", 8, 40},
        {"struct s { int x, y, z; } v = {i, n}; if (t < n) ((global struct s*)a)[t] = v;", 12, 120},
        {"for (int k = 0; k < m; ++k) if (t + k < n) a[t + k] = k;", 4, 40},
    }));
    INFO(body);
    const Trial trial = appending(body);
    const Idiom& list = trial.argument("a").idiom;
    REQUIRE_FALSE(trial.kernel.obstacle);
    CHECK((list.kind == Idiom::Kind::list && list.width == stride && list.counter == 1 && list.counter_offset == 0));
    const int n = 10;
    const int64_t entries = list.capacity ? static_cast<int64_t>(list.capacity->entries(copy_of(&n, sizeof n))) : 0;
    CHECK((list.capacity ? list.capacity->first + entries * stride : 0) == room);
    CHECK(trial.of_argument("b").atomics.at(0).bytes == ints(0, 1));
}

TEST_CASE("any other use of a ticket or of its list runs whole") {
    const char* const body = GENERATE(
        "a[i] = t;", "a[t] = t;", "a[t % n] = i;", "a[t * n] = i;", "a[n - t] = i;", "a[min(t, n)] = i;",
        "a[t] = a[i];", "a[t] = i; a[0] = 1;", "a[t] += 1;", "if (t == 0) *a = i;", "if (t > n) a[t] = i;",
        "if (t < n) a[t] = i; else b[1] = 1;", "if (t < n) a[t] = i; else printf(\"full\");",
        "if (t < n) { a[t] = i; atomic_inc(b + 1); }", "if (t < i) a[t] = i;", "if (t < n) a[t + m] = i;",
        "if (t < n) { a[t] = i; a[t + 1] = i; }", "if (t - 1U < n) a[t - 1] = i;",
        "a[2 * t] = i; if (t < n) a[2 * t + 1] = i;", "int v = 0; if (t < n) v = 1; a[t] = v;",
        "if (t < n) a[t] = i; atomic_dec(b);", "a[t + atomic_inc(b + 1)] = i;", "a[t] = i; a[atomic_inc(b + 1)] = i;",
        "b[t + 1] = i;", "for (int k = 0; k < m; ++k) { const int u = atomic_inc(b); if (u >= n) break; a[u] = k; }");
    INFO(body);
    CHECK(appending(body).kernel.obstacle.value().kind == ObstacleKind::atomic);
}

Trial summing(const std::string& body) {
    return Trial::of("volatile global uint* p = (global uint*)a + b[i]; const float v = i; uint old, seen; " + body,
                     "-cl-std=CL2.0");
}

TEST_CASE("a loop that swaps a sum in is a floating-point update") {
    const char* const body = GENERATE(
        "seen = *p; do old = seen; while ((seen = atomic_cmpxchg(p, old, as_uint(as_float(old) + v))) != old);",
        "union { uint u; float f; } x, y; do { x.f = *(volatile global float*)p; y.f = x.f - v; } "
        "while (atomic_cmpxchg(p, x.u, y.u) != x.u);",
        "for (seen = 0;;) { old = atomic_cmpxchg(p, seen, as_uint(v * v + as_float(seen))); if (old == seen) break; "
        "seen = old; }",
        "seen = *p; while (!atomic_compare_exchange_weak((global atomic_uint*)p, &seen, as_uint(as_float(seen) + v))) "
        "{}");
    INFO(body);
    const Trial trial = summing(body);
    REQUIRE((!trial.kernel.obstacle && trial.kernel.float_sum));
    const ArgumentFootprint found = trial.of_argument("a");
    CHECK((found.atomics.size() == 1 && found.atomics[0].effect == Effect::float_add && found.may_read.empty()));
}

TEST_CASE("a swap that does more or less than add runs whole") {
    const char* const body = GENERATE(
        "atomic_cmpxchg(p, seen, as_uint(as_float(seen) + v));",
        "do old = seen; while ((seen = atomic_cmpxchg(p, old, as_uint(as_float(old) * v))) != old);",
        "do old = seen; while ((seen = atomic_cmpxchg(p, old, as_uint(v - as_float(old)))) != old);",
        "do old = seen; while ((seen = atomic_cmpxchg(p, old, as_uint(as_float(old) + as_float(old)))) != old);",
        "do old = seen; while ((seen = atomic_cmpxchg(p, old, as_uint(as_float(old) + v))) == old);",
        "do old = seen; while ((seen = atomic_cmpxchg(p, old, as_uint(as_float(old) + v))) != old); b[i] = old;",
        "do old = seen, ++n; while ((seen = atomic_cmpxchg(p, old, as_uint(as_float(old) + n))) != old);",
        "do old = seen; while ((seen = atomic_cmpxchg(p, old, as_uint(as_float(old) + v))) != old && m);",
        "do old = p[1]; while (atomic_cmpxchg(p, old, as_uint(as_float(old) + v)) != old);");
    INFO(body);
    CHECK(summing(std::string("seen = 0; ") + body).kernel.obstacle);
}

TEST_CASE("a driver's own atomic sum is a floating-point update if its result is unused") {
    const std::string options = "-cl-std=CL2.0 -Dcl_ext_float_atomics -D__opencl_c_ext_fp32_global_atomic_add";
    const std::string added = "atomic_fetch_add((volatile global atomic_float*)a, 1.f);";
    const std::string assembly =
        R"(float x; asm volatile("atom.global.add.f32\t%0,[%1],%2;" : "=f"(x) : "l"(a), "f"(1.f));)";
    for (const std::string& body : {added, assembly}) {
        const Trial trial = Trial::of(body, options);
        CHECK((!trial.kernel.obstacle && trial.of_argument("a").atomics.at(0).effect == Effect::float_add));
    }
    CHECK(Trial::of("b[i] = " + added, options).kernel.obstacle);
    CHECK(Trial::of(assembly + "b[i] = x;", options).kernel.obstacle);
}

TEST_CASE("printing is no obstacle") {
    const Trial trial = Trial::of("if (a[i] < 0) printf(\"%s at %d\\n\", \"bad\", i);");
    CHECK((trial.kernel.prints && !trial.kernel.obstacle && trial.kernel.shiftable));
}

}  // namespace
}  // namespace flotilla::test
