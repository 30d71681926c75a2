#include "host/partitioner/overlaps.hpp"

#include <bit>
#include <numeric>

#include "host/partitioner/zones.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::partition {
namespace {

using analysis::Effect;
using analysis::Idiom;
using MergeWay = Merge::Part::Way;

// Up to these, combining all the bytes costs less than finding out which were written.
constexpr uint64_t largest_tree = 16_KiB;
constexpr uint64_t largest_scattered_tree = 4_KiB;
// Each has kernels of its own.
constexpr size_t most_trees = 16;
constexpr uint64_t worth_a_copy = 4_KiB;
// A list's entries are moved by a number of tickets that has a sign and 32 bits.
constexpr uint64_t most_entries = INT32_MAX;

uint64_t identity_of(Effect effect, uint64_t width) {
    const uint64_t sign = uint64_t{1} << (8 * width - 1);
    if (effect == Effect::signed_min) return sign - 1;
    if (effect == Effect::signed_max) return sign;
    return effect == Effect::unsigned_min || effect == Effect::bit_and ? sign | (sign - 1) : 0;
}

Region union_of(const std::vector<Region>& regions) {
    Region all;
    for (const Region& region : regions) all |= region;
    return all;
}

Region bytes_of(const std::vector<Merge::Zone>& zones) {
    Region all;
    for (const Merge::Zone& zone : zones) all.append(zone.bytes);
    return all;
}

}  // namespace

Overlaps::Overlaps(Division& division, const std::vector<analysis::Footprint>& footprints,
                   const std::vector<Binding>& bindings, const std::vector<ArgumentFacts>& facts, const Size3& layers)
    : division_(division), footprints_(footprints), bindings_(bindings), facts_(facts) {
    order_members(layers);
    for (uint32_t i = 0; i < bindings.size(); ++i)
        if (facts[i].idiom.kind == Idiom::Kind::list) find_join(i);
}

void Overlaps::order_members(const Size3& layers) {
    const Cut& cut = division_.cut;
    const auto axis = static_cast<size_t>(std::max<int>(std::bit_width(cut.axes), 1) - 1);
    in_order_ = std::popcount(cut.axes) <= 1 && !cut.cyclic() &&
                std::all_of(layers.begin() + axis + 1, layers.end(), [](uint64_t count) { return count == 1; });
    std::vector<size_t> pieces(cut.pieces.size());
    std::iota(pieces.begin(), pieces.end(), 0);
    std::ranges::stable_sort(pieces, {}, [&](size_t piece) { return cut.pieces[piece].groups.begin[axis]; });
    std::map<uint32_t, uint32_t> seen;
    positions_.resize(pieces.size());
    for (const size_t piece : pieces) {
        const auto [entry, is_new] = seen.emplace(cut.pieces[piece].member, members_.size());
        if (is_new) members_.push_back({entry->first});
        groups_.resize(members_.size());
        const uint32_t position = positions_[piece] = entry->second;
        in_order_ = in_order_ && position + 1 == members_.size();
        groups_[position] += std::max<uint64_t>(division_.pieces[piece].groups, 1);
        members_[position].stored += division_.pieces[piece].work.stored;
    }
}

Overlaps::Regions Overlaps::writes_through(uint32_t binding) const {
    Regions writes(members_.size());
    for (size_t piece = 0; piece < positions_.size(); ++piece)
        writes[positions_[piece]] |= division_.pieces[piece].accesses[binding].may_write;
    return writes;
}

// Tickets of a counter that one member has to itself are right as they are.
void Overlaps::find_join(uint32_t list) {
    const Idiom& idiom = facts_[list].idiom;
    const auto found = std::ranges::find(bindings_, idiom.counter, &Binding::argument);
    if (found == bindings_.end()) return;
    const auto counter = static_cast<uint32_t>(found - bindings_.begin());
    const uint64_t byte = facts_[counter].origin + idiom.counter_offset.value_or(0);
    Regions writes = writes_through(counter);
    const Region counters = idiom.counter_offset ? Region(Range::sized(byte, sizeof(uint32_t))) : union_of(writes);
    bool aliased = false;
    for (uint32_t other = 0; other < bindings_.size(); ++other)
        if (other != counter && bindings_[other].root == found->root)
            aliased = aliased || overlap(union_of(writes_through(other)), counters);
    if (!aliased && (facts_[counter].sliced || !overlap(contested_bytes(writes), counters))) return;
    if (aliased || !idiom.counter_offset || facts_[list].declared)
        refuse({&counter, 1}, "appends can be joined only if a list has one counter, which is not so for", true);
    else if (bindings_[list].view.size() / idiom.width > most_entries)
        refuse({&list, 1}, "appends cannot be joined, since there may be 2^31 entries or more in", false);
    else joins_[list] = {idiom, facts_[list].origin, counter, byte};
}

Overlaps::Uses Overlaps::uses_of(std::span<const uint32_t> bindings) const {
    const Regions nothing(members_.size());
    Uses uses{nothing, nothing, nothing};
    std::optional<Idiom> common;
    for (const uint32_t i : bindings) {
        const auto touches = [&](const Division::Piece& piece) { return piece.accesses[i] != Accesses(); };
        if (std::ranges::any_of(division_.pieces, touches))
            common = common.value_or(facts_[i].idiom) == facts_[i].idiom ? facts_[i].idiom : Idiom();
        uses.end = std::max(uses.end, bindings_[i].view.end);
        if (is_joined(i)) uses.lists[i] = writes_through(i);
    }
    const Idiom idiom = common.value_or(Idiom());
    if (idiom.kind == Idiom::Kind::flag) {
        uses.flag = idiom.value;
        uses.flag_width = idiom.width;
    }
    for (size_t piece = 0; piece < positions_.size(); ++piece) {
        const uint32_t at = positions_[piece];
        const auto update = [&](Update kind, const Region& bytes) {
            uses.updates.try_emplace(kind, nothing).first->second[at] |= bytes;
        };
        for (const uint32_t i : bindings) {
            const analysis::ArgumentFootprint& use = footprints_[piece].arguments[i];
            for (const analysis::AtomicUpdate& atomic : use.atomics)
                update({atomic.effect, atomic.width}, atomic.bytes);
            if (idiom.kind == Idiom::Kind::sum) update({Effect::add, idiom.width}, use.may_write);
            if (idiom.kind == Idiom::Kind::sum || is_joined(i)) continue;
            uses.reads[at] |= use.may_read;
            uses.stores[at] |= use.may_write;
            uses.certain[at] |= use.must_write;
        }
    }
    // A store to some lanes of a vector puts the others back as it has read them.
    for (size_t at = 0; at < members_.size(); ++at) uses.certain[at] = uses.certain[at] - uses.reads[at];
    return uses;
}

// Gaps are closed unless something else lies in them, as in a structure of counts and extremes.
void Overlaps::add_part(Merge& merge, Merge::Part part, const Regions& writes, const Region& others,
                        uint64_t end) const {
    const Region contested = part.join ? Region(union_of(writes).hull()) : contested_bytes(writes);
    if (contested.empty()) return;
    const bool small = contested.hull().size() <= largest_tree && union_of(writes).hull().size() <= largest_tree;
    const bool closes = small && !overlap(others, contested.hull());
    part.zones = zones_over(closes ? Region(contested.hull()) : contested, writes, part.width, end);
    if (part.zones.empty()) return;
    if (part.identity && part.zones.size() <= most_trees &&
        (small || bytes_of(part.zones).size() <= largest_scattered_tree)) {
        part.way = MergeWay::tree;
    } else if (part.join) {
        // An entry may be moved to where its member could not have put it.
        Regions anywhere = writes;
        for (Region& each : anywhere) each = each.empty() ? each : contested;
        part.zones = shared_out(part.zones, anywhere, groups_);
    } else {
        if (part.effect == Effect::write) part.identity.reset();
        part.zones = shared_out(part.zones, writes, groups_);
    }
    merge.parts.push_back(std::move(part));
}

// Each kind of write must be alone in its zones, and in all that it shares. Only stores may be read there.
bool Overlaps::add_parts(Merge& merge, const Uses& uses, std::span<const uint32_t> bindings) {
    std::vector<std::pair<Merge::Part, const Regions*>> kinds{{{.width = uses.flag_width}, &uses.stores}};
    if (uses.flag) kinds.front().first.identity = ~*uses.flag;
    for (const auto& [binding, writes] : uses.lists)
        kinds.emplace_back(Merge::Part{.join = joins_.at(binding)}, &writes);
    for (const auto& [update, writes] : uses.updates)
        kinds.emplace_back(
            Merge::Part{MergeWay::records, update.first, update.second, identity_of(update.first, update.second)},
            &writes);

    Regions all(members_.size());
    for (const auto& [part, writes] : kinds)
        for (size_t at = 0; at < all.size(); ++at) all[at] |= (*writes)[at];
    const Region contested = contested_bytes(all);
    for (const auto& [part, writes] : kinds) {
        Region others = writes == &uses.stores ? Region() : union_of(uses.reads);
        for (const auto& [other, more] : kinds)
            if (more != writes) others |= union_of(*more);
        const size_t known = merge.parts.size();
        add_part(merge, part, *writes, others, uses.end);
        const bool meets = merge.parts.size() > known;
        if (!overlap(others, (union_of(*writes) & contested) | (meets ? bytes_of(merge.parts.back().zones) : Region())))
            continue;
        if (!uses.lists.empty())
            return refuse(bindings, "appends cannot be joined, since the kernel does more than that with", false);
        return refuse(bindings, "atomics cannot be merged, since the kernel does more than that with the same bytes of",
                      true, false);
    }
    return true;
}

void Overlaps::add_copy(Merge& merge, const Uses& uses, const Region& overwritten, uint32_t position) {
    Merge::Copy& copy = merge.copies[position];
    copy.outputs = uses.stores[position];
    for (const auto& [update, writes] : uses.updates) copy.outputs |= writes[position];
    copy.in_place = overwritten.empty();
    for (const Region* touched : {&uses.reads[position], &std::as_const(copy.outputs), &overwritten})
        widen(copy.span, *touched);
    Region zones;
    Region prepared;
    for (const Merge::Part& part : merge.parts) {
        for (const Merge::Zone& zone : part.zones) {
            if (zone.owner == position) copy.owned |= zone.bytes;
            if (!zone.has_writer(position)) continue;
            zones |= zone.bytes;
            if (part.identity) prepared |= zone.bytes;
        }
    }
    widen(copy.span, zones);
    copy.in_place = copy.in_place && zones.empty();
    copy.outputs = copy.outputs - zones;
    copy.inputs = uses.reads[position] | (copy.outputs - uses.certain[position]);
    // Each block is a copy.
    if (copy.inputs.blocks().size() > most_trees + (copy.inputs.hull().size() - copy.inputs.size()) / worth_a_copy)
        copy.inputs = copy.inputs.hull();
    copy.inputs = copy.inputs - prepared;
}

void Overlaps::merge(std::span<const uint32_t> bindings) {
    if (!division_.mergeable) return;
    Uses uses = uses_of(bindings);
    const Region stored_twice = contested_bytes(uses.stores);
    if (std::ranges::any_of(bindings,
                            [&](uint32_t i) { return facts_[i].declared && !union_of(writes_through(i)).empty(); })) {
        division_.overlap = limit_of("it may write an argument that has no slice");
        division_.mergeable = false;
        division_.runs_whole = true;
        return;
    }
    if (!in_order_ && !uses.flag && !stored_twice.empty())
        return void(refuse(bindings, "the last work-group's store would not be the one that stays in", false));

    // What a later member stores for certain, no earlier one need keep.
    for (const auto& [update, writes] : uses.updates)
        if (overlap(union_of(writes), stored_twice)) uses.certain.assign(members_.size(), {});
    Regions overwritten(members_.size());
    Region later;
    for (size_t at = members_.size(); at-- > 0 && !stored_twice.empty(); later |= uses.certain[at] & stored_twice) {
        overwritten[at] = uses.stores[at] & later;
        uses.stores[at] = uses.stores[at] - later;
    }
    Merge merge{bindings.front(), members_};
    if (!add_parts(merge, uses, bindings)) return;
    for (uint32_t at = 0; at < members_.size(); ++at) add_copy(merge, uses, overwritten[at], at);
    if (std::ranges::all_of(merge.copies, &Merge::Copy::in_place)) return;
    blame_overlap(bindings);
    division_.merges.push_back(std::move(merge));
}

void Overlaps::finish() {
    for (const auto& [list, join] : joins_) {
        bool counted = false;
        for (Merge& merge : division_.merges) {
            for (Merge::Part& part : merge.parts) {
                if (bindings_[merge.binding].root != bindings_[join.counter_binding].root ||
                    part.way == MergeWay::records || !overlap(bytes_of(part.zones), Range::sized(join.counter_byte, 1)))
                    continue;
                part.way = MergeWay::counters;
                counted = true;
            }
        }
        if (!counted)
            refuse({&join.counter_binding, 1}, "appends cannot be joined, since it adds to too much else in", true);
    }
    if (division_.mergeable) division_.ledgers = lay_out_records(division_.merges);
}

void Overlaps::blame_overlap(std::span<const uint32_t> bindings) {
    const auto blame = [&](const analysis::Place* place, std::string_view deed, uint32_t binding) {
        if (!division_.overlap) division_.overlap = limit_of(text("{} {}", deed, facts_[binding].name), place);
    };
    for (const analysis::Footprint& piece : footprints_) {
        for (const uint32_t i : bindings) {
            const analysis::ArgumentFootprint& use = piece.arguments[i];
            if (!use.may_write.empty())
                blame(use.write,
                      is_joined(i)          ? "work-groups append to"
                      : use.unbounded_write ? "it may write anywhere in"
                                            : "work-groups may write the same bytes of",
                      i);
            if (!use.atomics.empty()) blame(use.atomics.front().place, "work-groups update the same bytes of", i);
        }
    }
}

// Gives false.
bool Overlaps::refuse(std::span<const uint32_t> bindings, std::string_view deed, bool of_atomics, bool runs_whole) {
    if (!std::exchange(division_.mergeable, false)) return false;
    division_.runs_whole = runs_whole;
    const analysis::Place* place = nullptr;
    uint32_t blamed = bindings.front();
    for (const analysis::Footprint& piece : footprints_) {
        for (const uint32_t i : bindings) {
            const analysis::ArgumentFootprint& use = piece.arguments[i];
            const analysis::Place* own = !of_atomics           ? use.write
                                         : use.atomics.empty() ? nullptr
                                                               : use.atomics.front().place;
            if (own != nullptr) std::tie(place, blamed) = std::pair(own, i);
        }
    }
    division_.overlap = limit_of(text("{} {}", deed, facts_[blamed].name), place);
    return false;
}

}  // namespace flotilla::partition
