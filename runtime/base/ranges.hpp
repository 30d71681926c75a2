// Sets of bytes within one object.
#pragma once
#include <algorithm>
#include <cstdint>

namespace flotilla {

struct Range {
    uint64_t begin = 0;
    uint64_t end = 0;

    static constexpr Range sized(uint64_t offset, uint64_t size) { return {offset, offset + size}; }
    constexpr uint64_t size() const { return end - begin; }
    constexpr bool empty() const { return begin >= end; }
    constexpr bool contains(Range other) const { return begin <= other.begin && other.end <= end; }
    bool operator==(const Range&) const = default;
};

constexpr Range intersection(Range a, Range b) { return {std::max(a.begin, b.begin), std::min(a.end, b.end)}; }
constexpr Range hull(Range a, Range b) { return {std::min(a.begin, b.begin), std::max(a.end, b.end)}; }
// Unlike the hull, it takes no account of where an empty range lies.
constexpr void widen(Range& range, Range more) {
    if (!more.empty()) range = range.empty() ? more : hull(range, more);
}
constexpr bool overlap(Range a, Range b) { return !intersection(a, b).empty(); }

// `slices` × `rows` runs of `width` bytes. Its bytes are counted row by row, which is how two boxes of the same size
// but of different shapes are paired in a copy.
struct Box {
    uint64_t offset = 0;
    uint64_t width = 0;
    uint64_t rows = 1;
    uint64_t row_pitch = 0;
    uint64_t slices = 1;
    uint64_t slice_pitch = 0;

    static constexpr Box of(Range range) { return {range.begin, range.size()}; }
    constexpr uint64_t size() const { return width * rows * slices; }
    constexpr Range extent() const {
        return Range::sized(offset, (slices - 1) * slice_pitch + (rows - 1) * row_pitch + width);
    }
    constexpr bool contiguous() const {
        return (rows == 1 || row_pitch == width) && (slices == 1 || slice_pitch == width * rows);
    }

    // Visits the fewest ranges that make up the box, in order.
    template <class Visit>
    void for_each_range(Visit visit) const {
        if (size() == 0) return;
        if (contiguous()) return visit(Range::sized(offset, size()));
        const bool whole_slices = rows == 1 || row_pitch == width;
        for (uint64_t slice = 0; slice < slices; ++slice) {
            const uint64_t start = offset + slice * slice_pitch;
            for (uint64_t row = 0; row < (whole_slices ? 1 : rows); ++row)
                visit(Range::sized(start + row * row_pitch, whole_slices ? width * rows : width));
        }
    }
};

}  // namespace flotilla
