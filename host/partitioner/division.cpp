#include "host/partitioner/division.hpp"

#include "host/partitioner/overlaps.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::partition {
namespace {

constexpr uint64_t least_telling_replica = 64_KiB;

bool share_bytes(const std::vector<Region>& writes) {
    std::vector<Block> blocks;
    uint64_t size = 0;
    for (const Region& written : writes) {
        blocks.insert(blocks.end(), written.blocks().begin(), written.blocks().end());
        size += written.size();
    }
    return Region::union_of(blocks).size() < size;
}

// For the bindings of one root. Gives false if two pieces may write the same byte, and else simplifies their regions.
bool keep_apart(Division& division, std::span<const uint32_t> bindings, const std::vector<ArgumentFacts>& facts) {
    std::vector<Region> writes;
    std::vector<Range> hulls;
    bool on_trust = true;
    for (const Division::Piece& piece : division.pieces) {
        Region& written = writes.emplace_back();
        for (const uint32_t i : bindings) {
            written |= piece.accesses[i].may_write;
            on_trust = on_trust && (facts[i].sliced || piece.accesses[i].may_write.empty());
        }
        widen(hulls.emplace_back(), written);
    }
    const bool apart = !any_overlap(hulls);
    if (!apart && !on_trust && share_bytes(writes)) return false;
    for (Division::Piece& piece : division.pieces) {
        for (const uint32_t i : bindings) {
            Accesses& accesses = piece.accesses[i];
            if (facts[i].sliced) continue;
            if (!facts[i].inspected) accesses.may_read = without_small_gaps(accesses.may_read);
            if (apart) accesses.may_write = without_small_gaps(accesses.may_write);
        }
    }
    return true;
}

// What the model and the summary want to know of the footprints.
void describe(Division& division, const std::vector<analysis::Footprint>& footprints,
              const std::vector<ArgumentFacts>& facts) {
    const size_t middle = division.pieces.size() / 2;
    uint64_t largest = 0;
    uint64_t largest_replica = least_telling_replica;
    for (size_t i = 0; i < facts.size() && middle > 0; ++i) {
        const auto used = [&](size_t piece) -> const Region& {
            const Accesses& accesses = division.pieces[piece].accesses[i];
            return accesses.may_write.empty() ? accesses.may_read : accesses.may_write;
        };
        for (const Division::Piece& piece : division.pieces) division.count_blocks(piece.accesses[i]);
        const Region& bytes = used(middle);
        if (const analysis::Place* place = footprints[middle].arguments[i].unbounded_read;
            place != nullptr && bytes.size() >= largest_replica) {
            largest_replica = bytes.size();
            division.replication =
                limit_of(text("it may read anywhere in {}, so each piece needs all of it", facts[i].name), place);
        }
        if (bytes.size() <= largest) continue;
        largest = bytes.size();
        const Block& block = bytes.blocks()[bytes.blocks().size() / 2];
        const bool interleaved =
            block.rows > 1 && overlap(block.extent(), used(middle - 1).hull()) && bytes != used(middle - 1);
        division.interleaved_row = interleaved ? block.width : 0;
    }
}

}  // namespace

void widen(Range& range, const Region& more) {
    if (!more.empty()) range = range.empty() ? more.hull() : hull(range, more.hull());
}

bool any_overlap(std::vector<Range> ranges) {
    std::erase_if(ranges, [](Range range) { return range.empty(); });
    std::ranges::sort(ranges, {}, &Range::begin);
    return std::ranges::adjacent_find(ranges, [](Range a, Range b) { return a.end > b.begin; }) != ranges.end();
}

Accesses accesses_of(const analysis::ArgumentFootprint& footprint) {
    Accesses accesses{footprint.may_read, footprint.may_write, footprint.must_write};
    for (const analysis::AtomicUpdate& update : footprint.atomics) {
        accesses.may_read |= update.bytes;
        accesses.may_write |= update.bytes;
    }
    return accesses;
}

Region without_small_gaps(const Region& region) {
    if (region.empty() || region.contiguous()) return region;
    const Range all = region.hull();
    return region.size() >= all.size() - all.size() / 8 ? Region(all) : region;
}

void Division::count_blocks(const Accesses& accesses) {
    const std::span<const Block> blocks =
        std::ranges::max(accesses.may_write.blocks(), accesses.may_read.blocks(), {}, &std::span<const Block>::size);
    further_blocks += std::max<size_t>(blocks.size(), 1) - 1;
    for (const Block& block : blocks) strided_rows += block.rows > 1 ? block.rows : 0;
}

const Merge* Division::merge_of(RootId root, const std::vector<Binding>& bindings) const {
    const auto found =
        std::ranges::find_if(merges, [&](const Merge& merge) { return bindings[merge.binding].root == root; });
    return found == merges.end() ? nullptr : &*found;
}

Division divide(Cut cut, const std::vector<analysis::Footprint>& footprints, const std::vector<Binding>& bindings,
                const std::vector<ArgumentFacts>& facts, const Size3& layers) {
    Division division{std::move(cut)};
    division.pieces.reserve(footprints.size());
    for (const analysis::Footprint& footprint : footprints) {
        const uint64_t groups = division.cut.pieces[division.pieces.size()].groups.count(layers);
        Division::Piece& piece = division.pieces.emplace_back(Division::Piece{{}, footprint.work, groups});
        piece.accesses.reserve(bindings.size());
        for (const analysis::ArgumentFootprint& argument : footprint.arguments)
            piece.accesses.push_back(accesses_of(argument));
    }
    std::optional<Overlaps> overlaps;
    if (std::ranges::any_of(facts, [](const auto& each) { return each.idiom.kind == analysis::Idiom::Kind::list; }))
        overlaps.emplace(division, footprints, bindings, facts, layers);
    for (uint32_t first = 0; first < bindings.size(); ++first) {
        if (std::ranges::find(bindings, bindings[first].root, &Binding::root) != bindings.begin() + first) continue;
        Few<uint32_t, 4> alike;
        for (uint32_t i = first; i < bindings.size(); ++i)
            if (bindings[i].root == bindings[first].root) alike.push_back(i);
        const std::span<const uint32_t> of_root(alike.data(), alike.size());
        const auto is_joined = [&](uint32_t i) { return overlaps && overlaps->is_joined(i); };
        if (std::ranges::none_of(of_root, is_joined) && keep_apart(division, of_root, facts)) continue;
        if (!overlaps) overlaps.emplace(division, footprints, bindings, facts, layers);
        overlaps->merge(of_root);
    }
    if (overlaps) overlaps->finish();
    describe(division, footprints, facts);
    return division;
}

}  // namespace flotilla::partition
