#include "host/partitioner/access_pattern.hpp"

#include <numeric>

#include "host/partitioner/division.hpp"
#include "host/planner/holder.hpp"

namespace flotilla::partition {
namespace {

// Each is planned, and named in the steps that move it.
constexpr size_t most_marked_ranges = 4096;
constexpr double tolerated_imbalance = 1.1;

// Of ranges that ascend.
void append_closing(Ranges& ranges, Range more, uint64_t least_gap) {
    if (!ranges.empty() && more.begin < ranges.back().end + least_gap) ranges.back().end = more.end;
    else ranges.push_back(more);
}

void add_common(const Ranges& some, const Ranges& others, std::vector<Range>& common) {
    auto other = others.begin();
    for (const Range range : some) {
        other = std::partition_point(other, others.end(), [&](Range each) { return each.end <= range.begin; });
        for (auto each = other; each != others.end() && each->begin < range.end; ++each)
            common.push_back(intersection(range, *each));
    }
}

void keep_found(analysis::ArgumentFootprint& use, bool writes, const Region& found) {
    Region& plain = writes ? use.may_write : use.may_read;
    const uint64_t before = plain.size();
    plain = found & plain;
    if (plain.size() <= before - before / 4) {
        if (writes) use.unbounded_write = false;
        else use.unbounded_read = nullptr;
    }
    if (!writes) return;
    for (analysis::Stores& some : use.stores) some.bytes = found & some.bytes;
    erase_where(use.stores, [](const analysis::Stores& some) { return some.bytes.empty(); });
    for (analysis::AtomicUpdate& update : use.atomics) update.bytes = found & update.bytes;
    std::erase_if(use.atomics, [](const analysis::AtomicUpdate& update) { return update.bytes.empty(); });
}

// The longest sequence of them whose bytes ascend.
std::vector<Landmark> ascending(const std::vector<Landmark>& all) {
    std::vector<size_t> ends;  // of the best sequence of each length
    std::vector<size_t> before(all.size());
    for (size_t i = 0; i < all.size(); ++i) {
        const auto longer = std::ranges::lower_bound(ends, all[i].byte, {}, [&](size_t end) { return all[end].byte; });
        if (longer != ends.begin()) before[i] = longer[-1];
        if (longer == ends.end()) ends.push_back(i);
        else *longer = i;
    }
    std::vector<Landmark> kept(ends.size());
    for (size_t left = kept.size(), i = ends.empty() ? 0 : ends.back(); left-- > 0; i = before[i]) kept[left] = all[i];
    return kept;
}

}  // namespace

uint64_t nearest_block(const analysis::Blocks& blocks, uint64_t layer) {
    if (layer >= blocks.layers) return blocks.count;
    const uint64_t block = blocks.block_of(layer);
    return layer - blocks.first_layer(block) <= blocks.first_layer(block + 1) - layer ? block : block + 1;
}

Ranges without_gaps_below(const Ranges& ranges, uint64_t least_gap) {
    Ranges fewer;
    for (const Range range : ranges) append_closing(fewer, range, least_gap);
    return fewer;
}

Ranges marked_ranges(std::span<const uint32_t> map, uint64_t first, uint64_t grain, uint64_t least_gap) {
    Ranges ranges;
    for (size_t word = 0; word < map.size(); ++word) {
        for (uint64_t bits = map[word]; bits != 0;) {
            const int begin = std::countr_zero(bits);
            const int end = begin + std::countr_one(bits >> begin);
            bits = bits >> end << end;
            const auto byte = [&](int bit) { return (first + 32 * word + static_cast<uint64_t>(bit)) << grain; };
            append_closing(ranges, {byte(begin), byte(end)}, least_gap);
        }
        while (ranges.size() > most_marked_ranges) ranges = without_gaps_below(ranges, least_gap *= 2);
    }
    return ranges;
}

Ranges AccessPattern::bytes(const Use& use, Range some_blocks) const {
    std::vector<Range> found;
    for (size_t run = 0; run < runs.size(); ++run) {
        const Range part = intersection(runs[run], some_blocks);
        std::vector<Range> hulls;
        for (uint64_t block = part.begin; block < part.end; ++block)
            if (!use.hulls[block].empty()) hulls.push_back(use.hulls[block]);
        if (use.maps.empty()) found.insert(found.end(), hulls.begin(), hulls.end());
        else add_common(joined(std::move(hulls)), use.maps[run], found);
    }
    return joined(std::move(found));
}

double AccessPattern::work_below(uint64_t layer) const {
    if (layer >= blocks.layers) return work_before.back();
    const uint64_t block = blocks.block_of(layer);
    const Range layers = blocks.layers_of(Range::sized(block, 1));
    const double part = static_cast<double>(layer - layers.begin) / static_cast<double>(layers.size());
    return work_before[block] + part * (work_before[block + 1] - work_before[block]);
}

void AccessPattern::narrow(analysis::Footprint& footprint, const analysis::Groups& groups,
                           const analysis::Work& all) const {
    const uint64_t axis = blocks.axis;
    const Range layers = groups.cycle.period != 0
                             ? Range{0, blocks.layers}
                             : Range{groups.begin[axis], std::min(groups.end[axis], blocks.layers)};
    if (layers.empty()) return;
    for (const Use& use : uses) {
        Region found;
        for (const Range range : bytes(use, {blocks.block_of(layers.begin), blocks.block_of(layers.end - 1) + 1}))
            found.append(range);
        keep_found(footprint.arguments[use.argument], use.writes,
                   use.writes || !use.maps.empty() ? found : without_small_gaps(found));
    }
    analysis::Groups others = groups;
    others.begin[axis] = 0;
    others.end[axis] = UINT64_MAX;
    if (work_before.empty() || others != analysis::Groups()) return;
    const double share = (work_below(layers.end) - work_below(layers.begin)) / work_before.back();
    footprint.work = {share * all.operations, share * all.loaded, share * all.stored};
}

bool AccessPattern::tells_of(uint32_t argument) const {
    return std::ranges::find(uses, argument, &Use::argument) != uses.end();
}

bool AccessPattern::has_maps() const {
    return std::ranges::any_of(uses, [](const Use& use) { return !use.maps.empty(); });
}

Cut AccessPattern::snapped(Cut cut) const {
    const uint64_t axis = blocks.axis;
    if ((cut.axes >> axis & 1) == 0 || cut.cyclic()) return cut;
    Cut moved{cut.axes};
    for (Cut::Piece piece : cut.pieces) {
        for (uint64_t* layer : {&piece.groups.begin[axis], &piece.groups.end[axis]})
            *layer = blocks.first_layer(nearest_block(blocks, *layer));
        if (piece.groups.begin[axis] < piece.groups.end[axis]) moved.pieces.push_back(piece);
    }
    return moved.pieces.size() > 1 ? moved : cut;
}

Weights AccessPattern::by_work(const Weights& weights) const {
    if (work_before.empty()) return weights;
    const double for_each_weight = work_before.back() / std::accumulate(weights.begin(), weights.end(), 0.0);
    const Shares plain = apportion(blocks.layers, weights);
    Weights even;
    bool uneven = false;
    double due = 0;
    uint64_t plain_end = 0;
    uint64_t end = 0;
    for (size_t i = 0; i < weights.size(); ++i) {
        const double before = work_below(plain_end);
        uneven |= work_below(plain_end += plain[i]) - before > tolerated_imbalance * weights[i] * for_each_weight;
        due += weights[i] * for_each_weight;
        const auto past = std::lower_bound(work_before.begin() + 1, work_before.end() - 1, due);
        const auto block =
            static_cast<uint64_t>((due - past[-1] < *past - due ? past - 1 : past) - work_before.begin());
        const uint64_t next = blocks.first_layer(block);
        even.push_back(static_cast<double>(next - std::exchange(end, next)));
    }
    return uneven ? even : weights;
}

std::vector<Landmark> AccessPattern::landmarks(uint32_t argument) const {
    const Use* telling = nullptr;
    for (const Use& use : uses)
        if (use.argument == argument && (telling == nullptr || use.writes)) telling = &use;
    std::vector<Landmark> all;
    for (uint64_t block = 0; telling != nullptr && block < blocks.count; ++block) {
        const Range hull = telling->hulls[block];
        const Range layers = blocks.layers_of(Range::sized(block, 1));
        if (!hull.empty())
            all.push_back({layers.begin + layers.size() / 2, static_cast<int64_t>(hull.begin + hull.size() / 2)});
    }
    std::vector<Landmark> kept = ascending(all);
    return kept.size() > std::max<size_t>(all.size() / 2, 1) ? kept : std::vector<Landmark>();
}

}  // namespace flotilla::partition
