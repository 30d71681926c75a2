// Evenly spaced rows of bytes: the unit of regions, of transfers and of a driver's rectangular copies.
#pragma once
#include <numeric>

#include "runtime/base/ranges.hpp"

namespace flotilla {

// `rows` runs of `width` bytes, `pitch` apart.
struct Block {
    uint64_t offset = 0;
    uint64_t width = 0;
    uint64_t rows = 1;
    uint64_t pitch = 0;

    static constexpr Block of(Range range) { return {range.begin, range.size()}; }
    uint64_t size() const { return width * rows; }
    uint64_t end() const { return offset + (rows - 1) * pitch + width; }
    Range extent() const { return {offset, end()}; }
    Range row(uint64_t index) const { return Range::sized(offset + index * pitch, width); }
    bool contiguous() const { return rows == 1 || pitch == width; }
    bool operator==(const Block&) const = default;
};

// The bytes of `extent` whose address, modulo `pitch`, lies in `columns`.
struct Stripes {
    Range extent;
    uint64_t pitch = 0;
    Range columns;

    // Its first byte from `byte` on, if the extent went that far.
    uint64_t first_from(uint64_t byte) const {
        const uint64_t column = byte % pitch;
        return column >= columns.end ? byte - column + pitch + columns.begin
                                     : byte - column + std::max(column, columns.begin);
    }

    // As at most three blocks, in order: only the first row and the last can be cut short.
    template <class Visit>
    void for_each_block(Visit visit) const {
        if (extent.empty() || columns.empty()) return;
        if (columns.size() == pitch) return visit(Block::of(extent));
        const auto row = [&](uint64_t index) {
            return intersection(extent, {index * pitch + columns.begin, index * pitch + columns.end});
        };
        const auto whole = [&](Range part) { return !part.empty() && part.size() == columns.size(); };
        uint64_t first = extent.begin / pitch;
        uint64_t end = (extent.end - 1) / pitch + 1;
        if (const Range head = row(first); !whole(head)) {
            if (!head.empty()) visit(Block::of(head));
            if (++first == end) return;
        }
        const Range tail = row(end - 1);
        if (!whole(tail)) --end;
        if (first < end) visit(Block{row(first).begin, columns.size(), end - first, end - first > 1 ? pitch : 0});
        if (!whole(tail) && !tail.empty()) visit(Block::of(tail));
    }

    template <class Visit>
    void for_each_row(Visit visit) const {
        for_each_block([&](const Block& block) {
            for (uint64_t row = 0; row < block.rows; ++row) visit(block.row(row));
        });
    }

    // The same bytes, as stripes of a multiple of the pitch.
    template <class Visit>
    void for_each_at_pitch(uint64_t wider, Visit visit) const {
        for (uint64_t start = 0; start < wider; start += pitch)
            visit(Stripes{extent, wider, {start + columns.begin, start + columns.end}});
    }
};

// A block that is not contiguous, as stripes of whole periods: two if its rows straddle a multiple of the pitch.
template <class Visit>
void for_each_stripes(const Block& block, Visit visit) {
    const uint64_t column = block.offset % block.pitch;
    const Range periods = Range::sized(block.offset - column, block.rows * block.pitch);
    const uint64_t end = column + block.width;
    visit(Stripes{periods, block.pitch, {column, std::min(end, block.pitch)}});
    if (end > block.pitch)
        visit(Stripes{{periods.begin + block.pitch, periods.end + block.pitch}, block.pitch, {0, end - block.pitch}});
}

// The least common multiple of two pitches, or zero unless it repeats a few times in `length` bytes.
inline uint64_t common_pitch(uint64_t a, uint64_t b, uint64_t length) {
    const uint64_t factor = a / std::gcd(a, b);
    return factor <= length / 3 / b ? factor * b : 0;
}

}  // namespace flotilla
