#include "host/partitioner/division.hpp"

#include <map>

#include "runtime/base/text.hpp"

namespace flotilla::partition {
namespace {

using analysis::Effect;

// Each is merged by kernels of its own.
constexpr uint64_t most_parts = 16;
constexpr uint64_t least_telling_replica = 64_KiB;

// The whole values of a grid that have bytes in `range` and none from `end` on.
Block values_in(const analysis::Grid& grid, Range range, uint64_t end) {
    const auto starts_before = [&](uint64_t byte) { return (byte + grid.pitch - 1 - grid.phase) / grid.pitch; };
    const auto ends_by = [&](uint64_t byte) { return starts_before(byte + 1 - std::min(byte + 1, grid.size)); };
    const uint64_t first = ends_by(range.begin);
    const uint64_t last = std::max(first, std::min(starts_before(range.end), ends_by(end)));
    return {grid.phase + first * grid.pitch, grid.size, last - first, grid.pitch};
}

// The part that merges stores, so that each value comes whole from one piece. Nothing if there is none.
std::optional<Merge::Part> part_for_stores(const std::map<analysis::Grid, Region>& stores, Range all,
                                           const std::vector<Region>& writes, uint64_t end) {
    if (const analysis::Grid& grid = stores.begin()->first; stores.size() == 1 && grid.size == grid.pitch) {
        const Block values = values_in(grid, all, end);
        const Range bytes = Range::sized(values.offset, values.size());
        if (bytes.contains(all)) return Merge::Part{bytes, Effect::write, grid.size};
    }
    Region seen, contested;
    for (const Region& written : writes) {
        contested |= seen & written;
        seen |= written;
    }
    // Bytes that one piece alone writes can be merged in any width that divides their values.
    uint64_t width = std::gcd(end, uint64_t{8});
    for (const auto& [grid, bytes] : stores)
        width = std::gcd(std::gcd(width, grid.size), std::gcd(grid.pitch, grid.phase));
    const Block narrow = values_in({width, width, 0}, all, end);
    Merge::Part part{Range::sized(narrow.offset, narrow.size()), Effect::write, width};
    for (const auto& [grid, bytes] : stores) {
        const Region shared = bytes & contested;
        if (grid.size == width || shared.empty()) continue;
        if (grid.size == 0) return std::nullopt;
        const Block values = values_in(grid, shared.hull(), end);
        if (values.rows == 0) continue;
        const Region own = bytes & Box{values.offset, values.width, values.rows, values.pitch} & part.bytes;
        for (const auto& [other, more] : stores)
            if (other != grid && overlap(own, more)) return std::nullopt;
        for (const Block& block : own.blocks()) {
            if (block.offset % grid.pitch != grid.phase || block.width % grid.size != 0 ||
                (block.rows > 1 && block.pitch % grid.pitch != 0) || part.wider.size() == most_parts)
                return std::nullopt;
            part.wider.push_back({block, grid.size});
        }
    }
    return part;
}

// What the pieces do with one root, through all the arguments that name it.
class RootUse {
public:
    RootUse(Division& division, const std::vector<analysis::Footprint>& footprints,
            const std::vector<Binding>& bindings, const std::vector<ArgumentFacts>& facts, uint32_t first)
        : division_(division), footprints_(footprints), facts_(facts) {
        for (uint32_t i = first; i < bindings.size(); ++i) {
            if (bindings[i].root != bindings[first].root) continue;
            arguments_.push_back(i);
            end_ = std::max(end_, bindings[i].view.end);
        }
    }

    void settle() {
        std::vector<Region> writes;
        std::vector<Range> hulls;
        bool on_trust = true;
        for (const Division::Piece& piece : division_.pieces) {
            Region& written = writes.emplace_back();
            for (const uint32_t i : arguments_) {
                written |= piece.accesses[i].may_write;
                on_trust = on_trust && (facts_[i].sliced || piece.accesses[i].may_write.empty());
            }
            widen(hulls.emplace_back(), written);
        }
        const bool apart = !any_overlap(hulls);
        if (!apart && !on_trust && share_bytes(writes)) return merge(writes);
        for (Division::Piece& piece : division_.pieces) {
            for (const uint32_t i : arguments_) {
                Accesses& accesses = piece.accesses[i];
                if (facts_[i].sliced) continue;
                accesses.may_read = without_small_gaps(accesses.may_read);
                if (apart) accesses.may_write = without_small_gaps(accesses.may_write);
            }
        }
    }

private:
    static bool share_bytes(const std::vector<Region>& writes) {
        std::vector<Block> blocks;
        uint64_t size = 0;
        for (const Region& written : writes) {
            blocks.insert(blocks.end(), written.blocks().begin(), written.blocks().end());
            size += written.size();
        }
        return Region::union_of(blocks).size() < size;
    }

    template <class Visit>
    void for_each_footprint(Visit visit) const {
        for (const analysis::Footprint& piece : footprints_)
            for (const uint32_t i : arguments_) visit(facts_[i], piece.arguments[i]);
    }

    void blame(const analysis::Place* place, std::string_view deed, const ArgumentFacts& argument) {
        division_.overlap = limit_of(text("{} {}", deed, argument.name), place);
    }

    // Gaps are closed unless something else lies in them, as in a structure of counts and extremes.
    void add_parts(Merge& merge, const Region& bytes, Effect effect, uint32_t width, const Region& others) const {
        const auto add = [&](Range range) {
            range = {round_down(range.begin, width), std::min(round_up(range.end, width), round_down(end_, width))};
            if (!range.empty()) merge.parts.push_back({range, effect, width});
        };
        if (bytes.empty()) return;
        uint64_t rows = 0;
        for (const Block& block : bytes.blocks()) rows += block.rows;
        if (rows > most_parts || !overlap(others, bytes.hull())) return add(bytes.hull());
        for (const Block& block : bytes.blocks())
            for (uint64_t row = 0; row < block.rows; ++row) add(block.row(row));
    }

    void merge(const std::vector<Region>& writes) {
        std::map<std::pair<Effect, uint32_t>, Region> updates;  // by effect and width
        std::map<analysis::Grid, Region> grids;
        Range stores;
        Region read;
        for_each_footprint([&](const ArgumentFacts& argument, const analysis::ArgumentFootprint& use) {
            read |= use.may_read;
            widen(stores, use.may_write);
            for (const analysis::Stores& some : use.stores) grids[some.grid] |= some.bytes;
            if (use.stores.empty() && !use.may_write.empty()) grids[{}] |= use.may_write;
            if (!use.may_write.empty() && !division_.overlap)
                blame(use.write,
                      use.unbounded_write ? "it may write anywhere in" : "work-groups may write the same bytes of",
                      argument);
            for (const analysis::AtomicUpdate& update : use.atomics) {
                updates[{update.effect, update.width}] |= update.bytes;
                if (!division_.overlap) blame(update.place, "work-groups update the same bytes of", argument);
            }
        });
        Merge merge{arguments_.front()};
        if (!stores.empty()) {
            std::optional<Merge::Part> part = part_for_stores(grids, stores, writes, end_);
            if (!part) return refuse_to_tear();
            if (!part->bytes.empty()) merge.parts.push_back(std::move(*part));
        }
        for (const auto& [kind, bytes] : updates) {
            Region others = read | stores;
            for (const auto& [other, more] : updates)
                if (other != kind) others |= more;
            add_parts(merge, bytes, kind.first, kind.second, others);
        }
        if (merge.parts.empty()) return;
        check_atomics(merge, read);
        division_.merges.push_back(std::move(merge));
    }

    void refuse_to_tear() {
        if (!std::exchange(division_.mergeable, false)) return;
        division_.may_tear = true;
        for_each_footprint([&](const ArgumentFacts& argument, const analysis::ArgumentFootprint& use) {
            if (!use.stores.empty())
                blame(use.write, "a merge could mix values of different sizes or alignments that work-groups store to",
                      argument);
            else if (!use.may_write.empty()) division_.overlap = limit_of("it may write an argument that has no slice");
        });
    }

    // A device counts from the operator's identity, which nothing else in the kernel may see.
    void check_atomics(const Merge& merge, const Region& read) {
        std::vector<Range> parts;
        bool seen = false;
        for (const Merge::Part& part : merge.parts) {
            parts.push_back(part.bytes);
            seen = seen || (part.effect != Effect::write && overlap(read, part.bytes));
        }
        if ((!seen && !any_overlap(parts)) || !std::exchange(division_.mergeable, false)) return;
        for_each_footprint([&](const ArgumentFacts& argument, const analysis::ArgumentFootprint& use) {
            if (!use.atomics.empty())
                blame(use.atomics.front().place,
                      "atomics cannot be merged, since the kernel does more than that with the same bytes of",
                      argument);
        });
    }

    Division& division_;
    const std::vector<analysis::Footprint>& footprints_;
    const std::vector<ArgumentFacts>& facts_;
    Few<uint32_t, 4> arguments_;
    uint64_t end_ = 0;
};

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

Range Merge::hull() const {
    Range all;
    for (const Part& part : parts) widen(all, part.bytes);
    return all;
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
                const std::vector<ArgumentFacts>& facts) {
    Division division{std::move(cut)};
    division.pieces.reserve(footprints.size());
    for (const analysis::Footprint& footprint : footprints) {
        Division::Piece& piece = division.pieces.emplace_back(Division::Piece{{}, footprint.work});
        piece.accesses.reserve(bindings.size());
        for (const analysis::ArgumentFootprint& argument : footprint.arguments)
            piece.accesses.push_back(accesses_of(argument));
    }
    for (uint32_t i = 0; i < bindings.size(); ++i)
        if (std::ranges::find(bindings, bindings[i].root, &Binding::root) == bindings.begin() + i)
            RootUse(division, footprints, bindings, facts, i).settle();
    describe(division, footprints, facts);
    return division;
}

}  // namespace flotilla::partition
