#include "runtime/base/region.hpp"

#include "runtime/base/byte_map.hpp"

namespace flotilla {

namespace {

ByteMap<bool> marks_of(std::span<const Block> blocks) {
    ByteMap<bool> marks;
    for (const Block& block : blocks) marks.update(block, [](bool& marked) { marked = true; });
    return marks;
}

// Most regions are a few plain runs, for which a ByteMap would cost ten times as much.
using Runs = Few<Range, 16>;

bool are_runs(std::span<const Block> blocks) {
    return std::ranges::all_of(blocks, [](const Block& block) { return block.rows == 1; });
}

Runs sorted_runs(std::span<const Block> blocks) {
    Runs runs;
    for (const Block& block : blocks)
        if (block.width > 0) runs.push_back(block.extent());
    std::sort(runs.begin(), runs.end(), [](Range a, Range b) { return a.begin < b.begin; });
    return runs;
}

Region filtered_runs(const Region& region, const Runs& others, bool inside) {
    Region result;
    for (const Block& block : region.blocks()) {
        Range rest = block.extent();
        auto other =
            std::partition_point(others.begin(), others.end(), [&](Range run) { return run.end <= rest.begin; });
        for (; other != others.end() && other->begin < rest.end; ++other) {
            const Range both = intersection(rest, *other);
            result.append(inside ? both : Range{rest.begin, both.begin});
            rest.begin = both.end;
        }
        if (!inside) result.append(rest);
    }
    return result;
}

// The bytes of `region` that are in `other`, or that are not.
Region filtered(const Region& region, const Region& other, bool inside) {
    if (are_runs(region.blocks()) && are_runs(other.blocks()))
        return filtered_runs(region, sorted_runs(other.blocks()), inside);
    const ByteMap<bool> marks = marks_of(other.blocks());
    Region result;
    for (const Block& block : region.blocks()) {
        marks.visit(block, [&](const Block& part, bool marked) {
            if (marked == inside) result.append(part);
        });
    }
    return result;
}

bool covers_hull(const Region& region, const Region& other) {
    return region.contiguous() && region.hull().contains(other.hull());
}

// Runs of `width` bytes that may overlap or touch.
Block rows_of(uint64_t offset, uint64_t width, uint64_t rows, uint64_t pitch) {
    return rows == 1 || pitch <= width ? Block{offset, (rows - 1) * pitch + width} : Block{offset, width, rows, pitch};
}

}  // namespace

Region::Region(const Box& box) {
    if (box.width == 0 || box.rows == 0 || box.slices == 0) return;
    Block slice = rows_of(box.offset, box.width, box.rows, box.row_pitch);
    if (box.slices == 1 || box.slice_pitch == 0) {
        append(slice);
    } else if (slice.rows == 1) {
        append(rows_of(slice.offset, slice.width, box.slices, box.slice_pitch));
    } else if (box.slice_pitch % slice.pitch == 0 && box.slice_pitch / slice.pitch <= slice.rows) {
        slice.rows += (box.slices - 1) * (box.slice_pitch / slice.pitch);
        append(slice);
    } else {
        const bool apart = box.slice_pitch >= slice.extent().size();
        for (uint64_t left = box.slices; left > 0; --left, slice.offset += box.slice_pitch) add(slice);
        if (!apart) *this = union_of(blocks());
    }
}

Region Region::union_of(std::span<const Block> blocks) {
    Region result;
    if (are_runs(blocks)) {
        uint64_t end = 0;
        for (const Range run : sorted_runs(blocks))
            if (run.end > end) result.append(Range{std::max(run.begin, std::exchange(end, run.end)), run.end});
        return result;
    }
    Range all{UINT64_MAX, 0};
    for (const Block& block : blocks) all = flotilla::hull(all, block.extent());
    if (all.empty()) return result;
    marks_of(blocks).visit(Block::of(all), [&](const Block& part, bool marked) {
        if (marked) result.append(part);
    });
    return result;
}

uint64_t Region::size() const {
    uint64_t total = 0;
    for (const Block& block : blocks()) total += block.size();
    return total;
}

Range Region::hull() const {
    if (several_.empty()) return only_.extent();
    Range all = several_[0].extent();
    for (const Block& block : several_) all = flotilla::hull(all, block.extent());
    return all;
}

bool Region::contains(const Region& other) const { return (other - *this).empty(); }

Region Region::shifted(uint64_t offset) const {
    Region result = *this;
    if (only_.width > 0) result.only_.offset += offset;
    for (Block& block : result.several_) block.offset += offset;
    return result;
}

void Region::add(Block block) {
    if (empty()) return void(only_ = block);
    if (several_.empty()) several_.push_back(std::exchange(only_, {}));
    several_.push_back(block);
}

void Region::append(Block block) {
    if (block.size() == 0) return;
    if (block.contiguous()) block = Block::of(block.extent());
    if (!empty()) {
        Block& last = several_.empty() ? only_ : several_.back();
        if (last.rows == 1 && block.rows == 1 && last.end() == block.offset) {
            last.width += block.width;
            return;
        }
        // Two runs alone do not make a pitch: a chance one would slow every later operation.
        const uint64_t pitch = last.rows > 1 ? last.pitch : block.pitch;
        if (pitch != 0 && last.width == block.width && (block.rows == 1 || block.pitch == pitch) &&
            block.offset == last.offset + last.rows * pitch) {
            last = {last.offset, last.width, last.rows + block.rows, pitch};
            return;
        }
    }
    add(block);
}

Region operator|(const Region& a, const Region& b) {
    if (b.empty() || a.has_blocks_of(b) || covers_hull(a, b)) return a;
    if (a.empty() || covers_hull(b, a)) return b;
    const Range first = a.hull();
    const Range second = b.hull();
    if (a.contiguous() && b.contiguous() && first.begin <= second.end && second.begin <= first.end)
        return hull(first, second);
    Region both = first.begin < second.begin ? a : b;
    for (const Block& block : (first.begin < second.begin ? b : a).blocks()) both.add(block);
    return first.end < second.begin || second.end < first.begin ? both : Region::union_of(both.blocks());
}

Region operator&(const Region& a, const Region& b) {
    if (!overlap(a.hull(), b.hull())) return {};
    if (a.contiguous() && b.contiguous()) return intersection(a.hull(), b.hull());
    if (a.has_blocks_of(b) || covers_hull(b, a)) return a;
    return covers_hull(a, b) ? b : filtered(a, b, true);
}

Region operator-(const Region& a, const Region& b) {
    if (!overlap(a.hull(), b.hull())) return a;
    if (a.has_blocks_of(b) || covers_hull(b, a)) return {};
    if (!a.contiguous() || !b.contiguous()) return filtered(a, b, false);
    Region rest = Range{a.hull().begin, b.hull().begin};
    if (b.hull().end < a.hull().end) rest.append(Range{b.hull().end, a.hull().end});
    return rest;
}

bool operator==(const Region& a, const Region& b) {
    return a.has_blocks_of(b) || (a.size() == b.size() && a.hull() == b.hull() && a.contains(b));
}

bool overlap(const Region& a, const Region& b) { return !(a & b).empty(); }

}  // namespace flotilla
