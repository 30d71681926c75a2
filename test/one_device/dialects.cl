// Each kernel stores its ids from word 4096 on, as PoCL reads it. Clang alone would read most of them otherwise.
#define SHIFTED(name, by) kernel void name(global uint* x) { int i = get_global_id(0); x[i + 4096 * (by)] = i; }
#define SECOND(a, b, ...) b
#define SECOND_OF(...) SECOND(__VA_ARGS__)
#define ONE_1 0,
#define IS_ONE_AS_IS(x) SECOND_OF(ONE_##x 1, 0, 0)
#define IS_ONE(x) IS_ONE_AS_IS(x)
#define QUOTE_AS_IS(x) #x
#define QUOTE(x) QUOTE_AS_IS(x)

#if !defined(LATE) || !defined(OP)
#error the options are missing
#endif
#undef TILE
#define TILE 1
#undef INNER
#define INNER 1

SHIFTED(quoted_number, !ZERO)
SHIFTED(quoted_type, (TYPE)1)
SHIFTED(quoted_function, NEXT(0))
SHIFTED(builtin_in_option, OP(0, 1))
SHIFTED(pasted, IS_ONE(__x86_64__) | IS_ONE(__aarch64__))
SHIFTED(pasted_of_clang, !IS_ONE(cl_khr_subgroup_clustered_reduce))
SHIFTED(stringified, sizeof(QUOTE(min)) == sizeof("_cl_min"))
SHIFTED(redefined, LATE)
SHIFTED(redefined_of_driver, OUTER)
SHIFTED(literals, 16777217.0 == 16777216.0)
#if __has_builtin(__builtin_ia32_pause) || __has_builtin(__builtin_arm_yield)
SHIFTED(queried, __has_attribute(aligned))
#endif
