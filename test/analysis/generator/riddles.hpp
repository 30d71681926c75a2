// Small numbers whose values depend on the compiler: on how it reads options, and on its macros, literals and ids.
#pragma once
#include <array>

namespace flotilla::test::generated {

struct Riddle {
    const char* spelling;
    int for_clang;
    int for_other;  // a made-up driver, whose answers the tests give
};

inline constexpr auto riddles = std::to_array<Riddle>({
    {"SKEW", 0, 5},
    {"(IS_ENABLED(__SSE2__) + 2 * IS_ENABLED(__SPIR64__) + 4 * IS_ENABLED(cl_khr_fp16))", 6, 4},
    {"((int)sizeof(QUOTE(__SPIR64__)) % 8)", 2, 3},
    {"((int)sizeof(QUOTE(max)) - 1)", 3, 7},
    {"((int)sizeof(QUOTED))", 4, 2},
    {"((int)sizeof(WORDS))", 4, 6},
    {"((int)sizeof(TWICE(1)))", 4, 6},
    {"SPACED", 2, 2},
    {"LATE", 4, 4},
    {"OP(1, 3)", 3, 3},
    {"FEATURES", 1, 1},
    {"((int)(16777217.0 - 16777216.0))", 1, 0},
    // No analysis can know these.
    {"((int)get_global_size(3) & 1)", 1, 0},
    {"((int)get_num_groups(4) & 1)", 1, 0},
    {"((int)get_global_id(3) & 1)", 0, 1},
});
inline constexpr int knowable_riddles = 12;

using Solutions = std::array<int, riddles.size()>;

// Each has a plain spelling too, for a driver that refuses the first.
inline constexpr auto hostile_options = std::to_array<std::array<const char*, 2>>({
    {"-D \"SPACED=2\"", "-D SPACED=2"},
    {"-DQUOTED=\"3\"", "-DQUOTED=3"},
    {"-DWORDS=\"1 + 2\"", "-DWORDS=1+2"},
    {"-DTWICE(x)=\"x + x\"", "-DTWICE=(int)"},
});
inline constexpr const char* other_options = "-DTILE=1 -DLATE=TILE -DOP=max";

inline constexpr const char* riddle_macros = R"(
#if defined(__SPIR__)
#define SKEW 0
#elif defined(__x86_64__) || defined(__aarch64__)
#define SKEW 3
#elif __NV_CL_C_VERSION > 0
#define SKEW 5
#else
#define SKEW 7
#endif
#define JOIN(a, b) a##b
#define QUOTE_AS_IS(x) #x
#define QUOTE(x) QUOTE_AS_IS(x)
#define SECOND(a, b, ...) b
#define SECOND_OF(...) SECOND(__VA_ARGS__)
#define PLACE_1 0,
#define PASTED(x) SECOND_OF(PLACE_##x 1, 0, 0)
#define IS_ENABLED(x) PASTED(x)
#if !defined(LATE) || !defined(OP)
#error the options are missing
#endif
#undef TILE
#define TILE 4
#if !defined(__has_attribute) || !defined(__has_builtin) || !defined(__has_include)
#define FEATURES 0
#elif __has_builtin(__builtin_ia32_pause)
#define FEATURES 2
#elif __has_attribute(always_inline) && !__has_include(<no_such_header.h>)
#define FEATURES 1
#else
#define FEATURES 3
#endif
)";

}  // namespace flotilla::test::generated
