#include "host/partitioner/shape.hpp"

#include <bit>
#include <cstring>

#include "analysis/summary/deciders.hpp"
#include "host/partitioner/annotations.hpp"
#include "host/partitioner/images.hpp"
#include "host/planner/planner.hpp"

namespace flotilla::partition {
namespace {

constexpr size_t divisions_kept = 12;
constexpr uint64_t largest_unnarrowed = 4_KiB;

const arg::Value* deciding_value(const Launch& launch, size_t index, bool or_hinting = false) {
    const auto& summaries = launch.kernel().summaries;
    const analysis::KernelSummary* asked = nullptr;
    for (const auto& summary : summaries) {
        const analysis::ArgumentSummary& argument = summary->arguments[index];
        if (summary.get() != asked && (argument.decides || (or_hinting && argument.hints)))
            return std::get_if<arg::Value>(&launch.whole.call.arguments[index]);
        asked = summary.get();
    }
    return nullptr;
}

// So that a time step whose number only picks one of two arrays has two shapes.
void add_gists(const Launch& launch, Shape::Key& key) {
    const auto bytes_of = [&](uint32_t index) {
        const auto* value = std::get_if<arg::Value>(&launch.whole.call.arguments[index]);
        return value != nullptr ? ByteView(value->bytes.data(), value->bytes.size()) : ByteView();
    };
    const analysis::KernelSummary* asked = nullptr;
    for (const auto& summary : launch.kernel().summaries) {
        if (std::exchange(asked, summary.get()) == summary.get() || summary->outline.gist.empty()) continue;
        const auto gist = analysis::gist_of(*summary, bytes_of);
        key.insert(key.end(), gist.begin(), gist.end());
    }
}

const arg::Memory& memory_of(const Launch& launch, const Binding& binding) {
    return std::get<arg::Memory>(launch.whole.call.arguments[binding.argument]);
}

BoundRoot root_of(const Launch& launch, const Binding& binding, const Planner& planner) {
    const RootShape& shape = planner.storage().root(binding.root).shape;
    const ImageShape* image = image_of(launch, binding, planner);
    return {shape.size, image == nullptr, shape.address != 0, image != nullptr ? image->pixel_size : 0};
}

uint64_t first_with_root(const std::vector<Binding>& bindings, RootId root) {
    return static_cast<uint64_t>(std::ranges::find(bindings, root, &Binding::root) - bindings.begin());
}

void close_small_gaps(Accesses& accesses) {
    accesses.may_read = without_small_gaps(accesses.may_read);
    if (accesses.may_write.contiguous()) return;
    accesses.may_write = without_small_gaps(accesses.may_write);
    if (accesses.may_write.contiguous() && !accesses.must_write.contiguous()) accesses.must_write = {};
}

// Rounding gives a piece the gaps between its rows, which is harmless only where those are nobody else's.
bool stay_apart(const std::vector<analysis::Footprint>& footprints, const std::vector<Binding>& bindings, RootId root) {
    std::vector<Range> touched;
    std::vector<Range> written;
    uint64_t sum = 0;
    for (const analysis::Footprint& piece : footprints) {
        Range writes;
        for (size_t i = 0; i < bindings.size(); ++i) {
            if (bindings[i].root != root) continue;
            const analysis::ArgumentFootprint& use = piece.arguments[i];
            if (!use.atomics.empty()) return false;
            widen(writes, use.may_write);
            for (const Region* region : {&use.may_read, &use.may_write})
                for (const Block& block : region->blocks()) touched.push_back(block.extent());
            sum += std::max(use.may_read.size(), use.may_write.size());
        }
        written.push_back(writes);
    }
    return !any_overlap(std::move(written)) && sum <= size_of(joined(std::move(touched))) / 2 * 3;
}

// The middle of the largest block, since a footprint's edges are halos, which others have too.
int64_t middle_of(const Region& region) {
    const std::span<const Block> blocks = region.blocks();
    const Block* largest = &blocks[blocks.size() / 2];
    for (const Block& block : blocks)
        if (block.size() > largest->size()) largest = &block;
    return static_cast<int64_t>(largest->row(largest->rows / 2).begin + largest->width / 2);
}

}  // namespace

std::string describe(const Plan& plan) {
    if (plan.pieces() == 1) return "whole";
    const Division& division = *plan.division;
    const char* const merged = division.merges.empty() ? "" : ", merged";
    if (std::popcount(division.cut.axes) > 1) return text("in {} tiles{}", plan.pieces(), merged);
    if (const size_t members = division.cut.members(); members < plan.pieces() && plan.layout == Layout::whole)
        return text("in {} blocks along dimension {}, their edges last", members, std::countr_zero(division.cut.axes));
    return text("in {} {} along dimension {}{}", plan.pieces(),
                division.cut.cyclic() ? "block-cyclic pieces" : "blocks", std::countr_zero(division.cut.axes), merged);
}

Shape::Key Shape::key_of(const Launch& launch, const Planner& planner) {
    const KernelCall& call = launch.whole.call;
    const std::vector<Binding>& bindings = launch.whole.bindings;
    Key key{call.dimensions};
    for (uint32_t axis = 0; axis < call.dimensions; ++axis)
        key.insert(key.end(), {call.offset[axis], call.global[axis], call.local[axis]});
    for (size_t i = 0; i < call.arguments.size(); ++i) {
        if (const auto* sampler = std::get_if<arg::Sampler>(&call.arguments[i])) key.push_back(bits_of(*sampler));
        const arg::Value* value = deciding_value(launch, i);
        if (value == nullptr) continue;
        key.push_back(value->bytes.size());
        const size_t end = key.size();
        key.resize(end + round_up(value->bytes.size(), 8) / 8);
        std::memcpy(key.data() + end, value->bytes.data(), value->bytes.size());
    }
    add_gists(launch, key);
    key.push_back(launch.bounds.size());
    for (const auto& [argument, words] : launch.bounds)
        key.insert(key.end(), {argument, static_cast<uint32_t>(words.least), static_cast<uint32_t>(words.most)});
    for (size_t i = 0; i < bindings.size(); ++i) {
        const Binding& binding = bindings[i];
        const Accesses& given = binding.accesses;
        const BoundRoot root = root_of(launch, binding, planner);
        const Slice* slice = launch.slices.empty() || !launch.slices[i] ? nullptr : &*launch.slices[i];
        uint64_t marks = first_with_root(bindings, binding.root) << 24 | binding.argument;
        for (const bool mark : {binding.promised, slice != nullptr, root.buffer, root.pointed_into,
                                given.may_read.empty(), given.may_write.empty(), given.must_write.empty()})
            marks = marks << 1 | uint64_t{mark};
        key.insert(key.end(),
                   {marks, binding.view.begin, binding.view.end, memory_of(launch, binding).start, root.size});
        if (const ImageShape* image = root.buffer ? nullptr : image_of(launch, binding, planner))
            key.insert(key.end(), {image->type, image->extent[0], image->extent[1], image->extent[2]});
        if (binding.promised) {
            const Range range = (given.may_read.empty() ? given.may_write : given.may_read).hull();
            key.insert(key.end(), {range.begin, range.end});
        }
        if (slice != nullptr)
            key.insert(key.end(),
                       {number(slice->access), slice->first, slice->stride, slice->halo_before, slice->halo_after});
    }
    return key;
}

Shape::Shape(const Launch& launch, const Planner& planner, bool checks_access, Key key, PatternRef pattern)
    : key_(std::move(key)),
      kernel_(launch.code->kernel()),
      pattern_(std::move(pattern)),
      checks_access_(checks_access),
      bindings_(launch.whole.bindings),
      slices_(launch.slices),
      arguments_(launch.whole.call.arguments.size()) {
    const KernelCall& call = launch.whole.call;
    // The key has all other values, so this is room enough for them to stay where they are.
    size_t room = key_.size() * sizeof key_[0];
    for (size_t i = 0; i < arguments_.size(); ++i)
        if (const arg::Value* value = deciding_value(launch, i, true)) room += value->bytes.size();
    values_.reserve(room);
    const auto keep = [&](size_t argument, const arg::Value& value) {
        values_.insert(values_.end(), value.bytes.begin(), value.bytes.end());
        arguments_[argument].value = ByteView(values_).last(value.bytes.size());
    };
    for (size_t i = 0; i < arguments_.size(); ++i) {
        if (const arg::Value* value = deciding_value(launch, i, true)) keep(i, *value);
        else if (const auto* sampler = std::get_if<arg::Sampler>(&call.arguments[i]))
            keep(i, arg::Value::copy_of(bits_of(*sampler)));
    }
    for (const auto& [argument, words] : launch.bounds) arguments_[argument].words = words;
    roots_.reserve(bindings_.size());
    for (Binding& binding : bindings_) {
        roots_.push_back(root_of(launch, binding, planner));
        arguments_[binding.argument].size = binding.view.size();
        if (const ImageShape* image = image_of(launch, binding, planner)) {
            keep(binding.argument, sides_of(*image, *kernel_, binding.argument));
            arguments_[binding.argument].size /= image->pixel_size;
        }
        arguments_[binding.argument].start = memory_of(launch, binding).start;
        binding.root = RootId{first_with_root(launch.whole.bindings, binding.root) + 1};
    }
    keep_images_whole(bindings_, roots_);
    launch_ = {call.dimensions, call.offset, call.global, call.local, arguments_};
    for (uint32_t axis = 0; axis < call.dimensions; ++axis)
        if (call.local[axis] != 0) layers_[axis] = (call.global[axis] - 1) / call.local[axis] + 1;
    if (pattern_ && !pattern_->work_before.empty())
        all_work_ = analysis::evaluate(*kernel_->summaries.front(), launch_, {}, {.rounded = roughly}).work;
}

analysis::Footprint Shape::footprint(uint32_t member, const analysis::Groups& groups, analysis::Detail detail) const {
    analysis::Footprint found = analysis::evaluate(*kernel_->summaries[member], launch_, groups, detail);
    if (pattern_) pattern_->narrow(found, groups, all_work_);
    // The bindings are in the order of their arguments.
    for (size_t i = 0; i < bindings_.size(); ++i) {
        if (bindings_[i].argument != i) found.arguments[i] = std::move(found.arguments[bindings_[i].argument]);
        if (roots_[i].pixel_size > 1) count_in_bytes(found.arguments[i], roots_[i].pixel_size);
        if (bindings_[i].view.begin != 0) found.arguments[i].shift(bindings_[i].view.begin);
    }
    found.arguments.resize(bindings_.size());
    return found;
}

Accesses Shape::annotation(size_t binding, const analysis::Groups& groups) const {
    if (!is_sliced(binding)) return bindings_[binding].accesses;
    const uint32_t axis = launch_.dimensions - 1;
    const auto index = [&](uint64_t layer) { return layer >= layers_[axis] ? global()[axis] : layer * local()[axis]; };
    return accesses_of(*slices_[binding], bindings_[binding].view,
                       {index(groups.begin[axis]), index(groups.end[axis])});
}

// A promise to read holds for every piece, and so does `const` where it is being checked.
bool Shape::is_analysed(size_t binding) const {
    if (kernel_->summaries.empty() || is_sliced(binding)) return false;
    return !bindings_[binding].accesses.may_write.empty() || (!bindings_[binding].promised && !checks_access_);
}

bool Shape::widens() const {
    return !kernel_->summaries.empty() && !checks_access_ &&
           (std::ranges::any_of(bindings_, &Binding::promised) ||
            std::ranges::any_of(slices_, [](const auto& slice) { return slice.has_value(); }));
}

const DivisionRef& Shape::whole(Rounding rounding) {
    if (whole_ && (rounding == exactly || !rough_whole_)) return whole_;
    if (rounding != exactly && rough_whole_) return rough_whole_;
    Division division{Cut::whole(0), {{}}};
    Division::Piece& piece = division.pieces.front();
    piece.groups = groups();
    const bool narrows = !kernel_->summaries.empty() && !checks_access_;
    const analysis::Footprint all = narrows ? footprint(0, {}, {.rounded = rounding}) : analysis::Footprint();
    const analysis::Footprint certain = widens() ? footprint(0, {}, {.only_certain = true}) : analysis::Footprint();
    piece.work = all.work;
    piece.accesses.reserve(bindings_.size());
    for (size_t i = 0; i < bindings_.size(); ++i) {
        const Binding& binding = bindings_[i];
        Accesses& accesses = piece.accesses.emplace_back(binding.accesses);
        if (!narrows) continue;
        if (binding.promised) {
            accesses.widen(accesses_of(certain.arguments[i]));
        } else if (binding.view.size() > largest_unnarrowed) {
            close_small_gaps(accesses = accesses_of(all.arguments[i]));
            division.rounded |= all.arguments[i].rounded;
            division.count_blocks(accesses);
        }
    }
    return (division.rounded ? rough_whole_ : whole_) = std::make_shared<const Division>(std::move(division));
}

// Takes the arguments that cannot be rounded out of `rounding`.
std::vector<analysis::Footprint> Shape::footprints(const Cut& cut, Rounding& rounding) const {
    std::vector<analysis::Footprint> all(cut.pieces.size());
    if (kernel_->summaries.empty()) return all;
    for (size_t piece = 0; piece < all.size(); ++piece)
        all[piece] = footprint(cut.pieces[piece].member, cut.pieces[piece].groups, {.rounded = rounding});
    const Rounding tried = rounding;
    for (size_t i = 0; i < bindings_.size() && tried != exactly; ++i) {
        const auto is_rounded = [&](const analysis::Footprint& piece) { return piece.arguments[i].rounded; };
        if (std::ranges::any_of(all, is_rounded) && !stay_apart(all, bindings_, bindings_[i].root))
            rounding &= ~(Rounding{1} << bindings_[i].argument);
    }
    if (rounding != tried) return footprints(cut, rounding);
    return all;
}

Division Shape::make_division(const Cut& cut, Rounding rounding) const {
    std::vector<analysis::Footprint> all = footprints(cut, rounding);
    std::vector<analysis::Footprint> certain;
    for (size_t piece = 0; piece < all.size() && widens(); ++piece)
        certain.push_back(footprint(cut.pieces[piece].member, cut.pieces[piece].groups, {.only_certain = true}));
    for (analysis::Footprint& piece : all) piece.arguments.resize(bindings_.size());

    std::vector<ArgumentFacts> facts(bindings_.size());
    for (size_t i = 0; i < bindings_.size(); ++i) {
        facts[i].name = kernel_->argument_name(bindings_[i].argument);
        facts[i].inspected = pattern_ && pattern_->tells_of(bindings_[i].argument);
        facts[i].origin = bindings_[i].view.begin + arguments_[bindings_[i].argument].start;
        if (!kernel_->summaries.empty())
            facts[i].idiom = kernel_->summaries.front()->arguments[bindings_[i].argument].idiom;
        const auto sure = [&](size_t piece) {
            return certain.empty() ? Accesses() : accesses_of(certain[piece].arguments[i]);
        };
        if (is_analysed(i)) {
            for (size_t piece = 0; piece < all.size() && bindings_[i].promised; ++piece)
                keep_within(all[piece].arguments[i],
                            bindings_[i].accesses.may_write | sure(piece).may_read | sure(piece).may_write);
            continue;
        }
        // Pieces that surely write past what the program gave them cannot be taken to write apart on its word.
        bool contradicted = false;
        for (size_t piece = 0; piece < certain.size(); ++piece)
            contradicted |= !annotation(i, cut.pieces[piece].groups).may_write.contains(sure(piece).may_write);
        if (contradicted) continue;
        facts[i].sliced = is_sliced(i);
        facts[i].declared = true;
        for (size_t piece = 0; piece < all.size(); ++piece) {
            Accesses given = annotation(i, cut.pieces[piece].groups);
            given.widen(sure(piece));
            all[piece].arguments[i] = {given.may_read, given.may_write, given.must_write};
        }
    }
    Division division = partition::divide(cut, all, bindings_, facts, layers_);
    division.rounding = rounding;
    refuse_to_merge_images(division, all, *this);
    if (kernel_->obstacle && (!division.merges.empty() || !division.mergeable)) {
        division.mergeable = false;
        division.runs_whole = true;
        division.overlap = kernel_->obstacle;
    }
    return division;
}

DivisionRef Shape::divide(const Cut& wanted, Rounding rounding) {
    const std::optional<Cut> snapped = pattern_ ? std::optional(pattern_->snapped(wanted)) : std::nullopt;
    const Cut& cut = snapped ? *snapped : wanted;
    auto found = std::ranges::find_if(divisions_, [&](const auto& kept) {
        return (kept.first == rounding || kept.second->rounding == rounding) && kept.second->cut == cut;
    });
    if (found == divisions_.end()) {
        if (divisions_.size() == divisions_kept) divisions_.pop_back();
        found = divisions_.emplace(divisions_.end(), rounding,
                                   std::make_shared<const Division>(make_division(cut, rounding)));
    }
    std::rotate(divisions_.begin(), found, found + 1);
    return divisions_.front().second;
}

PieceMemory Shape::memory(const Division& division, size_t piece, const Planner& planner) const {
    const DeviceId device = kernel_->members[division.cut.pieces[piece].member].device;
    return {bindings_, roots_, division, piece, planner.storage().device(device)};
}

std::optional<Shape::Track> Shape::found_track(size_t binding) const {
    std::vector<Landmark> landmarks = pattern_->landmarks(bindings_[binding].argument);
    if (landmarks.empty()) return std::nullopt;
    for (Landmark& landmark : landmarks) landmark.byte += static_cast<int64_t>(bindings_[binding].view.begin);
    const int64_t first = landmarks.front().byte;
    const auto stride = (landmarks.back().byte - first) / static_cast<int64_t>(landmarks.back().layer) + 1;
    return Track{binding, first, stride, std::move(landmarks)};
}

const std::vector<Shape::Track>& Shape::tracks(uint32_t axis) {
    if (tracks_[axis]) return *tracks_[axis];
    std::vector<Track>& found = tracks_[axis].emplace();
    if (layers_[axis] < 2 || kernel_->summaries.empty()) return found;
    const auto layer_at = [&](uint64_t layer) {
        analysis::Groups groups;
        groups.begin[axis] = layer;
        groups.end[axis] = layer + 1;
        return footprint(0, groups);
    };
    const auto used = [](const analysis::ArgumentFootprint& use) -> const Region& {
        return use.may_write.empty() ? use.may_read : use.may_write;
    };
    // Guards clip the first layer, and may leave nothing of those at either end.
    for (const uint64_t layer : {std::min<uint64_t>(1, layers_[axis] - 2), (layers_[axis] - 1) / 2,
                                 layers_[axis] - std::min<uint64_t>(layers_[axis], 3)}) {
        const analysis::Footprint one = layer_at(layer);
        const analysis::Footprint next = layer_at(layer + 1);
        for (size_t i = 0; i < bindings_.size(); ++i) {
            const Region& here = used(one.arguments[i]);
            const Region& there = used(next.arguments[i]);
            if (here.empty() || there.empty()) continue;
            if (pattern_ && pattern_->blocks.axis == axis && pattern_->tells_of(bindings_[i].argument)) {
                if (std::optional<Track> track = found_track(i)) found.push_back(std::move(*track));
                continue;
            }
            const auto stride = static_cast<int64_t>(there.hull().begin - here.hull().begin);
            if (stride != 0) found.push_back({i, middle_of(here) - static_cast<int64_t>(layer) * stride, stride});
        }
        std::ranges::stable_sort(found, std::greater(), [&](const Track& track) {
            const analysis::ArgumentFootprint& use = one.arguments[track.binding];
            return use.may_read.size() + use.may_write.size();
        });
        if (!found.empty()) break;
    }
    return found;
}

}  // namespace flotilla::partition
