#include "host/partitioner/layout.hpp"

#include "analysis/client/protocol.hpp"

namespace flotilla::partition {
namespace {

// A member that streams its pieces has many, each of which is planned at every launch.
constexpr uint64_t most_streamed_rows = 128;

void close_smallest_gaps(std::vector<Range>& intervals, size_t most_intervals) {
    if (intervals.size() <= most_intervals) return;
    std::vector<uint64_t> gaps;
    for (size_t i = 1; i < intervals.size(); ++i) gaps.push_back(intervals[i].begin - intervals[i - 1].end);
    std::ranges::sort(gaps, std::greater());
    for (size_t i = 1; i < intervals.size(); ++i)
        if (intervals[i].begin - intervals[i - 1].end <= gaps[most_intervals - 1])
            intervals[i - 1].end = intervals[i].begin;
    intervals = joined(std::move(intervals));
}

}  // namespace

Range PieceMemory::hull_of(size_t binding) const {
    const Range view = bindings[binding].view;
    if (!roots[binding].divisible()) return view;
    const Accesses& accesses = division.pieces[piece].accesses[binding];
    Range touched;
    for (const Region* region : {&accesses.may_read, &accesses.may_write})
        if (!region->empty()) touched = touched.empty() ? region->hull() : hull(touched, region->hull());
    if (touched.empty()) return Range::sized(view.begin, 1);
    return {std::max(view.begin, round_down(touched.begin, std::max(device.alignment, uint64_t{128}))), touched.end};
}

std::vector<Range> PieceMemory::intervals_of(size_t binding, Layout layout) const {
    const uint64_t unit = std::max(device.alignment, layout == Layout::paged ? device.page : analysis::stretch_unit);
    const bool streams = division.pieces.size() > division.cut.pieces.back().member + 1;
    std::vector<Range> intervals;
    const auto add = [&](Range range) {
        intervals.push_back({round_down(range.begin, unit), std::min(round_up(range.end, unit), roots[binding].size)});
    };
    for (size_t i = 0; i < bindings.size(); ++i) {
        if (bindings[i].root != bindings[binding].root) continue;
        const Accesses& accesses = division.pieces[piece].accesses[i];
        for (const Region* region : {&accesses.may_read, &accesses.may_write}) {
            for (const Block& block : region->blocks()) {
                if (block.pitch < block.width + unit || (streams && block.rows > most_streamed_rows))
                    add(block.extent());
                else
                    for (uint64_t row = 0; row < block.rows; ++row) add(block.row(row));
            }
        }
    }
    if (intervals.empty()) add(Range::sized(bindings[binding].view.begin, 1));
    intervals = joined(std::move(intervals));
    if (layout == Layout::paged) close_smallest_gaps(intervals, op::Allocate::most_stretches);
    const Range all{intervals.front().begin, intervals.back().end};
    const bool dense = size_of(intervals) > all.size() - all.size() / 16;
    return dense || division.merge_of(bindings[binding].root, bindings) != nullptr ? std::vector{all} : intervals;
}

PieceMemory::Room PieceMemory::room(Layout layout) const {
    const uint32_t member = division.cut.pieces[piece].member;
    const size_t position = division.merges.empty() ? 0 : division.merges.front().position_of(member);
    const Ledger ledger = division.ledgers.empty() ? Ledger() : division.ledgers[position];
    Room room{ledger.size, std::max(ledger.size, ledger.inbox), ledger.size};
    const PieceMemory other{bindings, roots, division, (piece + division.pieces.size() / 2) % division.pieces.size(),
                            device};
    for (size_t first = 0; first < bindings.size(); ++first) {
        const RootId root = bindings[first].root;
        if (std::ranges::find(bindings, root, &Binding::root) != bindings.begin() + static_cast<ptrdiff_t>(first))
            continue;
        std::vector<Range> spans;
        for (size_t i = first; i < bindings.size(); ++i)
            if (bindings[i].root == root) spans.push_back(layout == Layout::whole ? bindings[i].view : hull_of(i));
        const Merge* merge = division.merge_of(root, bindings);
        const bool packs = layout >= Layout::paged && roots[first].divisible();
        spans = packs ? intervals_of(first, layout) : joined(std::move(spans));
        const Merge::Copy* copy = merge != nullptr ? &merge->copies[position] : nullptr;
        if (copy != nullptr && copy->in_place) copy = nullptr;
        if (copy != nullptr)
            spans = {hull({round_down(copy->span.begin, device.alignment), copy->span.end},
                          {spans.front().begin, spans.back().end})};
        if (roots[first].pointed_into) spans = {{0, roots[first].size}};

        const uint64_t size = size_of(spans);
        room.total += size;
        for (const Range span : spans)
            if (roots[first].buffer) room.largest = std::max(room.largest, packs ? size : span.size());
        if (copy != nullptr ||
            (packs ? other.intervals_of(first, layout) == spans : other.hull_of(first) == hull_of(first)))
            room.common += size;
    }
    for (const Merge& merge : division.merges)
        room.total = std::max(room.total, merge.room_to_finish(position, ledger, device.alignment));
    return room;
}

}  // namespace flotilla::partition
