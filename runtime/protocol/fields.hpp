// Visits the fields of a plain struct, so that no message needs a writer and a reader of its own.
#pragma once
#include <cstddef>

namespace flotilla::wire {

struct AnyField {
    template <class T>
    operator T() const;
};

template <class Struct, class... Fields>
constexpr size_t field_count() {
    if constexpr (requires { Struct{Fields{}..., AnyField{}}; }) return field_count<Struct, Fields..., AnyField>();
    else return sizeof...(Fields);
}

#define FLOTILLA_FIELDS(count, ...)  \
    if constexpr (fields == count) { \
        auto& [__VA_ARGS__] = value; \
        visit(__VA_ARGS__);          \
    }

// Calls `visit` once, with all the fields.
template <class Struct, class Visit>
void with_fields([[maybe_unused]] Struct& value, [[maybe_unused]] Visit visit) {
    constexpr size_t fields = field_count<Struct>();
    static_assert(fields <= 16, "group the fields of so large a message");
    FLOTILLA_FIELDS(1, a)
    FLOTILLA_FIELDS(2, a, b)
    FLOTILLA_FIELDS(3, a, b, c)
    FLOTILLA_FIELDS(4, a, b, c, d)
    FLOTILLA_FIELDS(5, a, b, c, d, e)
    FLOTILLA_FIELDS(6, a, b, c, d, e, f)
    FLOTILLA_FIELDS(7, a, b, c, d, e, f, g)
    FLOTILLA_FIELDS(8, a, b, c, d, e, f, g, h)
    FLOTILLA_FIELDS(9, a, b, c, d, e, f, g, h, i)
    FLOTILLA_FIELDS(10, a, b, c, d, e, f, g, h, i, j)
    FLOTILLA_FIELDS(11, a, b, c, d, e, f, g, h, i, j, k)
    FLOTILLA_FIELDS(12, a, b, c, d, e, f, g, h, i, j, k, l)
    FLOTILLA_FIELDS(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
    FLOTILLA_FIELDS(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
    FLOTILLA_FIELDS(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
    FLOTILLA_FIELDS(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
}

#undef FLOTILLA_FIELDS

}  // namespace flotilla::wire
