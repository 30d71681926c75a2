#include "extensions/split/pieces.hpp"

#include <algorithm>
#include <set>

#include "extensions/split/merging.hpp"
#include "extensions/split/slices.hpp"
#include "host/objects/narrowing.hpp"
#include "host/planner/planner.hpp"

namespace flotilla::split {
namespace {

constexpr size_t divisions_kept = 6;

struct RecentDivisions {
    std::mutex mutex;
    std::vector<std::pair<std::vector<uint64_t>, DivisionRef>> latest_first;
};

uint64_t largest_divisor(uint64_t number, uint64_t at_most) {
    uint64_t divisor = std::clamp<uint64_t>(at_most, 1, number);
    while (number % divisor != 0) --divisor;
    return divisor;
}

api::Addressing addressing_of(Layout layout) {
    return layout == Layout::packed ? api::Addressing::packed : api::Addressing::shifted;
}

void keep_within(analysis::ArgumentFootprint& use, const Region& promised) {
    for (Region* region : {&use.may_read, &use.may_write, &use.must_write}) *region = *region & promised;
    for (analysis::AtomicUpdate& update : use.atomics) update.bytes = update.bytes & promised;
}

// A region that shifts from launch to launch, as in a factorisation, leaves ever more parts in the directory. Taking
// the gaps between its rows along makes one of them, and pays unless much of the gaps has to move.
void take_gaps_along(Binding& binding, DeviceId device, const Planner& planner) {
    constexpr uint64_t bytes_as_dear_as_a_part = 16_KiB;
    Region& written = binding.accesses.may_write;
    if (written.empty() || written.contiguous()) return;
    uint64_t parts = 0;
    uint64_t elsewhere = 0;
    planner.visit_copies(binding.root, Region(written.hull()) - written,
                         [&](const Block& part, std::optional<DeviceId> holder) {
                             ++parts;
                             if (holder != device) elsewhere += part.size();
                         });
    if (elsewhere <= parts * bytes_as_dear_as_a_part) written = written.hull();
}

api::Packing packing_of(Range view, const std::vector<Range>& stretches) {
    api::Packing packing;
    uint64_t at = 0;
    for (const Range stretch : stretches) {
        if (const Range part = intersection(stretch, view); !part.empty())
            packing.push_back({{part.begin - view.begin, part.end - view.begin}, at + part.begin - stretch.begin});
        at += stretch.size();
    }
    return packing;
}

}  // namespace

Size3 dividing_group(const api::NdRange& range, Size3 most, uint64_t items) {
    Size3 local{};
    for (size_t axis = 0; axis < 3; ++axis) {
        local[axis] = largest_divisor(range.global[axis], std::min(most[axis], items));
        items /= local[axis];
    }
    return local;
}

Pieces::Pieces(std::vector<PieceCode> codes, task::Launch whole, const std::vector<std::shared_ptr<Root>>& roots,
               Slices slices)
    : codes_(std::move(codes)), whole_(std::move(whole)), slices_(std::move(slices)) {
    roots_.reserve(whole_.bindings.size());
    for (size_t i = 0; i < whole_.bindings.size(); ++i) {
        const RootShape& shape = roots[i]->shape();
        roots_.push_back(
            {shape.size,
             !shape.image && !std::get<arg::Memory>(whole_.call.arguments[whole_.bindings[i].argument]).buffer_image,
             shape.address != 0});
    }
    // Devices of different kinds may see different programs in one source.
    const analysis::KernelSummary* first = analysis_of(0).summary;
    alike_ = true;
    for (size_t i = 0; i < codes_.size(); ++i) {
        const analysis::KernelSummary* summary = analysis_of(i).summary;
        alike_ = alike_ && summary == first;
        if (summary != nullptr && summary->traced) continue;
        alike_ = false;
        return;
    }
    for (size_t i = 0; i < (alike_ ? 1 : codes_.size()); ++i)
        shapes_.push_back(api::LaunchShape::of(codes_[i].original, *analysis_of(i).summary, whole_));
}

Workload Pieces::workload() const {
    const KernelCall& call = whole_.call;
    const uint32_t axis = call.dimensions - 1;
    const auto depth = static_cast<double>(call.local[axis]);
    Workload workload{layers(axis), depth};
    for (uint32_t other = 0; other < axis; ++other) workload.items_per_layer *= static_cast<double>(call.global[other]);
    for (size_t i = 0; i < whole_.bindings.size(); ++i) {
        const Binding& binding = whole_.bindings[i];
        if (is_sliced(i) && slices_[i]->access != Access::overwrite)
            workload.bytes_per_layer += depth * static_cast<double>(slices_[i]->stride);
        if (!is_sliced(i) && !binding.accesses.may_write.empty())
            workload.bytes_per_layer += static_cast<double>(binding.view.size()) / static_cast<double>(workload.layers);
    }
    return workload;
}

// A variant would have program-scope variables of its own.
bool Pieces::is_shiftable() const {
    for (size_t i = 0; i < codes_.size(); ++i) {
        const api::KernelAnalysis& found = analysis_of(i);
        if (found.summary == nullptr || !found.summary->shiftable || !found.takes_shifts()) return false;
        if (found.summary->obstacle && found.summary->obstacle->kind == analysis::ObstacleKind::program_variable)
            return false;
    }
    return true;
}

// A promise to read holds for every piece, and so does `const` where it is being checked.
bool Pieces::is_analysed(size_t binding) const {
    if (shapes_.empty() || is_sliced(binding) || !roots_[binding].buffer) return false;
    const Binding& bound = whole_.bindings[binding];
    return !bound.accesses.may_write.empty() || (!bound.promised && !api::session().checks_access());
}

std::vector<uint64_t> Pieces::given_words() const {
    std::vector<uint64_t> words;
    for (size_t i = 0; i < whole_.bindings.size(); ++i) {
        const Accesses& given = whole_.bindings[i].accesses;
        if (is_sliced(i)) {
            const api::Slice& slice = *slices_[i];
            words.insert(words.end(),
                         {i, number(slice.access), slice.first, slice.stride, slice.halo_before, slice.halo_after});
        } else if (whole_.bindings[i].promised || api::session().checks_access()) {
            for (const Region* region : {&given.may_read, &given.may_write})
                words.insert(words.end(), {~i, region->empty() ? 0 : region->hull().begin, region->size()});
        }
    }
    return words;
}

analysis::Footprint Pieces::footprint(const Cut& cut, size_t piece) const {
    const auto& [participant, own_layers] = cut.pieces[piece];
    const std::vector<Binding>& bindings = whole_.bindings;
    bool analysed = slices_.empty() && !shapes_.empty();
    for (size_t i = 0; i < bindings.size(); ++i) analysed = analysed || is_analysed(i);
    analysis::Footprint found =
        analysed ? shapes_[alike_ ? 0 : participant]->footprint(cut.groups(piece)) : analysis::Footprint();
    found.arguments.resize(bindings.size());
    for (size_t i = 0; i < bindings.size(); ++i) {
        if (is_analysed(i)) {
            if (bindings[i].promised) keep_within(found.arguments[i], bindings[i].accesses.may_write);
            continue;
        }
        const Accesses given =
            is_sliced(i) ? accesses_of(*slices_[i], bindings[i].view, whole_.call, own_layers) : bindings[i].accesses;
        found.arguments[i] = {given.may_read, given.may_write, given.must_write};
    }
    return found;
}

DivisionRef Pieces::divide(const Cut& cut) const {
    const auto make = [&] {
        std::vector<analysis::Footprint> footprints;
        footprints.reserve(cut.pieces.size());
        for (size_t piece = 0; piece < cut.pieces.size(); ++piece) footprints.push_back(footprint(cut, piece));
        std::vector<ArgumentFacts> facts(whole_.bindings.size());
        for (size_t i = 0; i < facts.size(); ++i) {
            facts[i].sliced = is_sliced(i);
            if (!shapes_.empty()) facts[i].name = shapes_.back()->summary().arguments[whole_.bindings[i].argument].name;
        }
        return std::make_shared<const Division>(split::divide(cut, footprints, whole_.bindings, facts));
    };
    if (remembered() == nullptr) return make();

    std::vector<uint64_t> words = given_words();
    auto& recent = remembered()->attachment<RecentDivisions>();
    const std::lock_guard lock(recent.mutex);
    auto& kept = recent.latest_first;
    auto found =
        std::ranges::find_if(kept, [&](const auto& each) { return each.first == words && each.second->cut == cut; });
    if (found == kept.end()) {
        if (kept.size() == divisions_kept) kept.pop_back();
        found = kept.emplace(kept.end(), std::move(words), make());
    }
    std::rotate(kept.begin(), found, found + 1);
    return kept.front().second;
}

PieceMemory Pieces::memory(const Division& division, size_t piece) const {
    return {whole_.bindings, roots_, division, piece, device(division.cut.pieces[piece].participant).facts()};
}

void Pieces::check_slices(const Cut& cut) const {
    const api::KernelCode& code = codes_.front().original;
    const bool given = std::ranges::any_of(slices_, [](const auto& slice) { return slice.has_value(); }) ||
                       std::ranges::any_of(whole_.bindings, &Binding::promised);
    if (shapes_.empty() || !given || !api::wants_check(code)) return;
    // The first, the second and the last piece stand for all.
    for (const size_t piece : std::set<size_t>{0, std::min<size_t>(1, cut.pieces.size() - 1), cut.pieces.size() - 1}) {
        const api::LaunchShape& shape = *shapes_[alike_ ? 0 : cut.pieces[piece].participant];
        const analysis::Footprint seen = shape.footprint(cut.groups(piece));
        for (size_t i = 0; i < whole_.bindings.size(); ++i) {
            Binding word = whole_.bindings[i];
            if (is_sliced(i))
                word.accesses = accesses_of(*slices_[i], word.view, whole_.call, cut.pieces[piece].layers);
            if (is_sliced(i) || word.promised)
                api::check_word(code, shape.summary(), word, seen.arguments[i], is_sliced(i) ? "slice" : "promise");
        }
    }
}

std::vector<CommandRef> Pieces::prepare(const Plan& plan) {
    return prepare(plan.layout, 1U << plan.division->cut.axis, !plan.division->merges.empty());
}

std::vector<CommandRef> Pieces::prepare_any_cut(bool merges) { return prepare(Layout::whole, 7, merges); }

std::vector<CommandRef> Pieces::prepare(Layout layout, uint8_t axes, bool merges) {
    std::vector<CommandRef> events;
    std::vector<api::BuildRef> builds;
    const auto add = [&](const CommandRef& event) {
        if (events.empty() || events.back() != event) events.push_back(event);
    };
    for (const PieceCode& code : codes_) {
        if (code.variant) add(code.variant->ready);
        const bool wanted =
            layout != Layout::whole ||
            (!code.variant && api::needs_variant(*api::analysis_if_ready(code.original), whole_.call, axes));
        if (wanted && api::variant_if_ready(code.original, addressing_of(layout)) == nullptr)
            builds.push_back(code.original.build);
    }
    if (!builds.empty())
        for (const CommandRef& event : api::request_variants(builds, addressing_of(layout))) add(event);
    if (!merges) return events;
    for (size_t i = 0; i < codes_.size(); ++i)
        if (api::session().available(device(i).id())) mergers_[device(i).id()];
    provide_merger(mergers_);
    for (const auto& entry : mergers_)
        if (!entry.second->built) add(entry.second->ready);
    return events;
}

std::string Pieces::lacks(const Plan& plan) const {
    const Division& division = *plan.division;
    if (!division.mergeable) return division.overlap;
    for (size_t piece = 0; piece < division.pieces.size() && !division.merges.empty(); ++piece)
        if (const PieceMemory room = memory(division, piece); room.room(plan.layout).total > room.device.capacity)
            return text("{}, and the copies for merging do not fit a device", division.overlap);
    for (const Cut::Piece& piece : division.cut.pieces) {
        const PieceCode& code = codes_[piece.participant];
        const auto merger = mergers_.find(device(piece.participant).id());
        if (!division.merges.empty() && (merger == mergers_.end() || !merger->second->built))
            return "the kernel that merges was not built yet";
        if (plan.layout == Layout::whole && (code.variant || code.runs(whole_.call, division.cut.axis))) continue;
        const api::VariantCode* variant = api::variant_if_ready(code.original, addressing_of(plan.layout));
        if (variant == nullptr) return "its variant for pieces was not built yet";
        if (!variant->failure.empty()) return variant->failure;
    }
    return {};
}

task::Launch Pieces::launch_of(const Plan& plan, size_t piece, const Planner& planner) const {
    const Division& division = *plan.division;
    const PieceCode& code = codes_[division.cut.pieces[piece].participant];
    const PieceMemory room = memory(division, piece);
    const analysis::Groups groups = division.cut.groups(piece);
    task::Launch launch;
    launch.bindings.reserve(whole_.bindings.size());
    std::vector<int64_t> shifts(plan.layout == Layout::hulls ? whole_.call.arguments.size() : 0);
    std::vector<api::Packing> packings(plan.layout == Layout::packed ? whole_.call.arguments.size() : 0);
    for (size_t i = 0; i < whole_.bindings.size(); ++i) {
        const Binding& given = whole_.bindings[i];
        Binding& binding = launch.bindings.emplace_back(
            Binding{given.argument, given.root, given.view, division.pieces[piece].accesses[i]});
        if (plan.layout == Layout::whole || !roots_[i].divisible()) {
            if (division.apart[i] && !api::session().checks_access())
                take_gaps_along(binding, code.original.build->device().id(), planner);
            // Bytes that stay on their device cost nothing to keep.
            if (binding.accesses.may_write.contiguous() && !binding.accesses.must_write.contiguous())
                binding.accesses.must_write = {};
            continue;
        }
        binding.hull = true;
        if (plan.layout == Layout::hulls) {
            binding.view = room.hull_of(i);
            shifts[given.argument] = static_cast<int64_t>(binding.view.begin - given.view.begin);
            continue;
        }
        std::vector<Range> stretches = room.stretches_of(i);
        if (stretches.size() > 1 && plan.roomy)
            stretches = planner.storage().roomy_stretches(code.original.build->device().id(), given.root, stretches);
        packings[given.argument] = packing_of(given.view, stretches);
        binding.view = {stretches.front().begin, stretches.back().end};
        if (stretches.size() > 1) binding.stretches = std::move(stretches);
    }
    launch.call = plan.layout == Layout::whole   ? code.call_for(whole_.call, division.cut.axis, groups)
                  : plan.layout == Layout::hulls ? api::variant_piece_call(code.original, whole_.call, groups, shifts)
                                                 : api::packed_piece_call(code.original, whole_.call, groups, packings);
    return launch;
}

std::vector<Task> Pieces::tasks(const Plan& plan, Workspace& workspace) const {
    const Division& division = *plan.division;
    task::Split split;
    split.pieces.reserve(division.pieces.size());
    for (size_t piece = 0; piece < division.pieces.size(); ++piece)
        split.pieces.push_back(
            {device(division.cut.pieces[piece].participant).id(), launch_of(plan, piece, workspace.planner())});
    workspace.pieces = split.pieces.size();

    std::vector<Task> made;
    std::vector<Task> after;
    for (const Merge& merge : division.merges)
        merge_around(split, whole_.bindings[merge.binding].root, merge, mergers_, workspace, made, after);
    made.push_back({split.pieces.front().device, std::move(split)});
    std::ranges::move(after, std::back_inserter(made));
    return made;
}

std::vector<Task> Pieces::tasks(const Shares& shares, Workspace& workspace) const {
    const uint32_t axis = whole_.call.dimensions - 1;
    Plan plan{divide(Cut::of(axis, shares))};
    if ((!plan.division->merges.empty() || !plan.division->mergeable) && !lacks(plan).empty()) {
        workspace.why_whole = "its pieces' writes could not be merged";
        plan = {divide({axis, {{plan.division->cut.pieces.front().participant, {0, layers(axis)}}}})};
    }
    return tasks(plan, workspace);
}

}  // namespace flotilla::split
