#include "host/partitioner/merge_kernels.hpp"

#include "analysis/summary/marks.hpp"
#include "host/partitioner/merge.hpp"
#include "runtime/base/ids.hpp"

namespace flotilla::partition {

static_assert(number(analysis::Effect::write) == 1 && number(analysis::Effect::signed_max) == 5 &&
              number(analysis::Effect::float_add) == 10);
static_assert(chunk_size == 32 && record_size == 40 && list_header_size == 8 && analysis::marks_in_a_page == 1024);

const char* const merge_source = R"(
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define DOUBLE_SUM as_ulong(as_double(a) + as_double(b))
#else
#define DOUBLE_SUM a
#endif

#define COMBINED(NAME, UNSIGNED, SIGNED, FLOAT_SUM)       \
UNSIGNED NAME(UNSIGNED a, UNSIGNED b, uint effect) {      \
    switch (effect) {                                     \
        case 2: return a + b;                             \
        case 3: return (SIGNED)a < (SIGNED)b ? a : b;     \
        case 4: return a < b ? a : b;                     \
        case 5: return (SIGNED)a > (SIGNED)b ? a : b;     \
        case 6: return a > b ? a : b;                     \
        case 7: return a & b;                             \
        case 8: return a | b;                             \
        case 9: return a ^ b;                             \
        default: return FLOAT_SUM;                        \
    }                                                     \
}
COMBINED(combined_4, uint, int, as_uint(as_float(a) + as_float(b)))
COMBINED(combined_8, ulong, long, DOUBLE_SUM)

void update(global uchar* into, global const uchar* from, uint width, uint effect) {
    if (width == 4) *(global uint*)into = combined_4(*(global uint*)into, *(global const uint*)from, effect);
    else *(global ulong*)into = combined_8(*(global ulong*)into, *(global const ulong*)from, effect);
}

// Those of a chunk's bytes whose bits are set.
void copy_bytes(global uchar* into, global const uchar* from, uint bits, bool aligned) {
    for (uint at = 0; bits != 0; at += 4, bits >>= 4) {
        if ((bits & 15) == 15 && aligned) *(global uint*)(into + at) = *(global const uint*)(from + at);
        else for (uint k = 0; (bits & 15) >> k != 0; ++k) if (bits >> k & 1) into[at + k] = from[at + k];
    }
}

kernel void flotilla_combine(global uchar* into, global const uchar* rows, ulong begin, ulong count, ulong height,
                             ulong width, ulong effect, ulong identity) {
    if (get_global_id(0) >= count) return;
    into += begin + get_global_id(0) * width;
    for (ulong row = 0; row < height; ++row) {
        global const uchar* from = rows + (row * count + get_global_id(0)) * width;
        if (effect != 1) update(into, from, width, effect);
        else if (*from != (uchar)identity) copy_bytes(into, from, (1U << width) - 1, false);
    }
}

kernel void flotilla_count(global uint* counts, ulong words, ulong members) {
    const size_t word = get_global_id(0);
    if (word >= words) return;
    uint so_far = 0;
    for (ulong row = 1; row <= members; ++row) {
        const uint own = counts[row * words + word] - counts[word];
        counts[row * words + word] = so_far;
        so_far += own;
    }
    counts[word] += so_far;
}

uint word_at(global const uint* words, long count, long index) { return index >= 0 && index < count ? words[index] : 0; }

// The marks of the chunk at `at`, as far as it lies in the zone. They begin with the bit `first`.
uint marks_of(global const uint* marks, long words, long first, long at, long begin, long end) {
    if (at >= end) return 0;
    uint bits = word_at(marks, words, first >> 5) >> (first & 31);
    if (first & 31) bits |= word_at(marks, words, (first >> 5) + 1) << (32 - (first & 31));
    if (at < begin) bits &= ~0U << (begin - at);
    return end - at < 32 ? bits & ~(~0U << (end - at)) : bits;
}

kernel void flotilla_pack(global const uchar* copy, global uint* ledger, global const long* zones,
                          global const int* counts, long origin, long marked_begin, long marked_end, long mark,
                          long pages, long base, long count_at, long stride) {
    global const long* zone = zones + 3 * get_global_id(1);
    const long begin = zone[0], end = zone[1], page = (begin & ~31L) + 1024 * (long)get_global_id(0);
    if (page >= end) return;
    const long shift = stride != 0 ? counts[count_at] * stride : 0;
    const long first = page - shift - marked_begin, words = (marked_end - marked_begin) >> 5;
    global const uint* touched = ledger + pages / 4 + (mark >> 10);
    if ((word_at(touched, (words + 31) >> 5, first >> 10) | word_at(touched, (words + 31) >> 5, (first + 1023) >> 10)) == 0)
        return;

    global const uint* marks = ledger + (mark >> 5);
    uint records = 0;
    for (long k = 0; k < 1024; k += 32) records += marks_of(marks, words, first + k, page + k, begin, end) != 0;
    if (records == 0) return;
    global uint* list = ledger + zone[2] / 4;
    global uint* record = list + 2 + 2 * (ulong)atomic_add(list, 5 * records);
    for (long k = 0; k < 1024; k += 32) {
        const uint bits = marks_of(marks, words, first + k, page + k, begin, end);
        if (bits == 0) continue;
        record[0] = (page + k - base) >> 5;
        record[1] = bits;
        copy_bytes((global uchar*)(record + 2), copy + (page + k - shift - origin), bits, (shift & 3) == 0);
        record += 10;
    }
}

// Each page belongs to one work-group, which so can keep the lists' order.
kernel void flotilla_apply(global uchar* into, global const uint* inbox, global const uint* ledger,
                           global const ulong* lists, ulong count, long origin, long base, ulong width, ulong effect) {
    for (ulong index = 0; index < count; ++index) {
        global const uint* list = (lists[2 * index] ? ledger : inbox) + lists[2 * index + 1] / 4;
        const uint records = list[0] / 5, groups = get_num_groups(0);
        for (ulong k = get_local_id(0); k < records; k += get_local_size(0)) {
            global const uint* record = list + 2 + 10 * k;
            if (groups > 1 && (record[0] >> 5) % groups != get_group_id(0)) continue;
            global uchar* chunk = into + (base + 32 * (long)record[0] - origin);
            global const uchar* bytes = (global const uchar*)(record + 2);
            if (effect == 1) copy_bytes(chunk, bytes, record[1], true);
            else for (uint at = 0; at < 32; at += width) if (record[1] >> at & 1) update(chunk + at, bytes + at, width, effect);
        }
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}
)";

}  // namespace flotilla::partition
