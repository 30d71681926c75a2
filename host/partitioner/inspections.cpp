#include "host/partitioner/inspections.hpp"

#include "host/partitioner/candidates.hpp"
#include "host/partitioner/costs.hpp"
#include "host/planner/planner.hpp"

namespace flotilla::partition {
namespace {

using Urgency = Inspections::Urgency;

constexpr size_t inspections_kept = 16;
constexpr uint64_t brief_blocks = 8;
constexpr uint64_t longest_estimate_interval = 64;
constexpr uint64_t most_inspected_layers = uint64_t{1} << 40;

// Those that only find the windows are short.
constexpr double usual_passes = 3;
constexpr double usual_full_passes = 2;
// In additions. Until a kernel has been timed these tell more than its summary, which guesses at the rounds of its
// loops.
constexpr double inspecting_a_byte = 3;
constexpr double inspecting_an_item = 40;
constexpr double latency_of_a_pass = 60_us;
constexpr double tasks_of_a_run = 3;
// For any inspection: about what its build has cost.
constexpr double least_allowance = time_of_a_build;
// A byte that several pieces may write is handed out, compared and brought back.
constexpr uint64_t weight_of_a_write = 6;

const analysis::Inspector& inspector_of(const Launch& launch) { return *launch.kernel().summaries.front()->inspector; }

Weights weights_for(const Inspections::Request& request) {
    const Members& members = request.launch.kernel().members;
    const Planner& planner = request.situation.planner;
    Weights weights = request.situation.weights(members);
    for (size_t i = 0; i < members.size() && request.urgency != Urgency::by_cost; ++i) {
        if (request.urgency == Urgency::always) weights[i] = weights[i] > 0 ? 1 : 0;
        else if (planner.available(members[i].device))
            weights[i] = static_cast<double>(planner.storage().device(members[i].device).capacity);
    }
    return weights;
}

// The one whose pieces need the fewest bytes, among those that have a layer for each member or else the most.
uint32_t axis_to_inspect(Shape& shape, const Weights& weights) {
    const uint64_t enough = std::min<uint64_t>(std::max<size_t>(weights.size(), 2), std::ranges::max(shape.layers()));
    std::optional<std::pair<uint64_t, uint32_t>> best;
    for (uint32_t axis = shape.dimensions(); axis-- > 0;) {
        if (shape.layers()[axis] < enough) continue;
        uint64_t bytes = 0;
        for (const Division::Piece& piece : shape.divide(first_cut(axis, shape.layers()[axis], weights))->pieces)
            for (const Accesses& accesses : piece.accesses)
                bytes += accesses.may_read.size() + accesses.may_write.size();
        if (!best || bytes < best->first - best->first / 8) best = {bytes, axis};
    }
    return best->second;
}

// The launch must not write an index array, through any argument.
bool is_written(const Launch& launch, uint64_t arrays) {
    const std::vector<Binding>& bindings = launch.whole.bindings;
    const analysis::KernelSummary& summary = *launch.kernel().summaries.front();
    for (size_t array = 0; array < summary.inspector->index_arrays.size(); ++array) {
        const Binding* indices = binding_of(bindings, summary.inspector->index_arrays[array]);
        if (indices != nullptr && (arrays >> array & 1) != 0 && writes_to(launch, *indices)) return true;
    }
    return false;
}

// The probes whose pieces overlap by the summary. One that matters little must not bring along an index array that
// changes more often than the others.
Inquiry inquiry_for(const Launch& launch, const Division& division, uint32_t axis) {
    const analysis::Inspector& inspector = inspector_of(launch);
    const std::vector<Binding>& bindings = launch.whole.bindings;
    const auto weight = [&](const Inquiry::Wanted& wanted) {
        return wanted.excess * (inspector.probes[wanted.probe].writes ? weight_of_a_write : 1);
    };
    Inquiry inquiry{.axis = axis};
    uint64_t heaviest = 0;
    for (size_t index = 0; index < inspector.probes.size(); ++index) {
        const analysis::Inspector::Probe& probe = inspector.probes[index];
        const Binding* binding = binding_of(bindings, probe.argument);
        if (binding == nullptr || is_written(launch, probe.arrays)) continue;
        Inquiry::Wanted wanted{index, static_cast<size_t>(binding - bindings.data())};
        std::vector<Block> blocks;
        for (const Division::Piece& piece : division.pieces) {
            const Accesses& accesses = piece.accesses[wanted.binding];
            const Region& bytes = probe.writes ? accesses.may_write : accesses.may_read;
            wanted.bytes += bytes.size();
            blocks.insert(blocks.end(), bytes.blocks().begin(), bytes.blocks().end());
        }
        wanted.excess = wanted.bytes - Region::union_of(blocks).size();
        if (wanted.excess <= (probe.writes ? 0 : wanted.bytes / 8)) continue;
        heaviest = std::max(heaviest, weight(inquiry.probes.emplace_back(wanted)));
    }
    const auto matters = [&](const Inquiry::Wanted& wanted) { return weight(wanted) >= heaviest / 64; };
    for (const Inquiry::Wanted& wanted : inquiry.probes)
        if (matters(wanted)) inquiry.arrays |= inspector.probes[wanted.probe].arrays;
    std::erase_if(inquiry.probes, [&](const Inquiry::Wanted& wanted) {
        return (inspector.probes[wanted.probe].arrays & ~inquiry.arrays) != 0;
    });
    return inquiry;
}

}  // namespace

// NVIDIA's driver cuts an offset to 32 bits, and others do not.
bool is_inspectable(const Launch& launch) {
    const KernelCall& call = launch.whole.call;
    if (!launch.kernel().inspectable || launch.target != Launch::Target::one_device || launch.whole.indirect ||
        call.local[0] == 0 || std::ranges::any_of(launch.whole.bindings, &Binding::promised))
        return false;
    bool several = false;
    for (uint32_t axis = 0; axis < call.dimensions; ++axis) {
        if (call.offset[axis] > UINT32_MAX || call.global[axis] > most_inspected_layers) return false;
        several = several || call.global[axis] > call.local[axis];
    }
    return several;
}

// All that the pattern depends on, but for the index arrays' bytes.
Inspections::Key Inspections::key_of(const Launch& launch) {
    const analysis::Inspector& inspector = inspector_of(launch);
    const KernelCall& call = launch.whole.call;
    std::vector<analysis::LaunchArgument> arguments;
    const analysis::Launch given = with_all_values(launch.whole, arguments);
    Key key{call.dimensions};
    for (uint32_t axis = 0; axis < call.dimensions; ++axis)
        key.insert(key.end(), {call.global[axis], call.local[axis]});
    for (const auto& [value, unknown] : analysis::inputs_of(inspector, given)) key.insert(key.end(), {value, unknown});
    for (const analysis::Inspector::Probe& probe : inspector.probes)
        key.insert(key.end(), {given.arguments[probe.argument].start, given.arguments[probe.argument].size});
    for (const uint32_t argument : inspector.index_arrays) {
        const Binding* binding = binding_of(launch.whole.bindings, argument);
        if (binding == nullptr) key.insert(key.end(), {0, 0, 0, 0});
        else
            key.insert(key.end(), {number(binding->root), binding->view.begin, binding->view.end,
                                   given.arguments[argument].start});
    }
    return key;
}

// Without a pattern, the launch either runs on one member or has its buffers copied and merged.
void Inspections::estimate(const Request& request) {
    const auto& [launch, site, situation, urgency, checks_access] = request;
    Shape& shape = *site.shape_of(launch, situation.planner, checks_access);
    const Weights weights = weights_for(request);
    const uint32_t axis = axis_to_inspect(shape, weights);
    const Plan spread{shape.divide(first_cut(axis, shape.layers()[axis], weights))};
    estimate_ = {inquiry_for(launch, *spread.division, axis)};
    estimated_at_ = site.launches;
    next_estimate_ = site.launches + std::clamp<uint64_t>(site.launches, 1, longest_estimate_interval);
    if (urgency != Urgency::by_cost || estimate_.inquiry.probes.empty()) return;

    const Members& members = launch.kernel().members;
    const Plan alone{shape.whole(), situation.usual_member(members)};
    Traffic spreading(situation.planner, members);
    Traffic gathering(situation.planner, members);
    analysis::Work least{inspecting_an_item *
                         static_cast<double>(shape.groups() * shape.local()[0] * shape.local()[1] * shape.local()[2])};
    for (const Inquiry::Wanted& wanted : estimate_.inquiry.probes) {
        spreading.fetch(shape, spread, wanted.binding, launch.whole.bindings[wanted.binding].root);
        gathering.fetch(shape, alone, wanted.binding, launch.whole.bindings[wanted.binding].root);
        least.operations += inspecting_a_byte * static_cast<double>(wanted.bytes - wanted.excess);
    }
    const double whole = whole_guess(shape, {}) * site.timings.factor(Timings::whole);
    // What is gathered must be spread again, and what is copied takes room.
    double without = whole + 2 * gathering.time(site);
    if (can_run(site, shape, spread, situation.planner))
        without = std::min(without, time_of(site, shape, spread, situation) + 2 * spreading.time(site));
    const auto pieces = static_cast<double>(spread.pieces());
    const double planning = pieces * site.planning_a_piece;
    estimate_.loss = without - (whole / pieces + planning + 4 * empty_command);
    estimate_.moved = std::min(spreading.bytes_between_members(), gathering.bytes_between_members());
    double pass = inspector_of(launch).effort * whole;
    if (site.launches == 0 && inspector_of(launch).weighs)
        pass = std::min(pass, guess(least, shape.groups(), members.front()));
    estimate_.cost = usual_passes * (latency_of_a_pass + tasks_of_a_run * planning) + usual_full_passes * pass / pieces;
}

Inspections::Entry& Inspections::entry_for(const Request& request) {
    const Planner& planner = request.situation.planner;
    Key key = key_of(request.launch);
    if (const Entry* latest = entries_.empty() ? nullptr : &entries_.front();
        latest != nullptr && latest->launches == 1 && latest->inspection->is_sparse() &&
        (latest->key != key || latest->inspection->watch()->tripped))
        pause(request.site);
    const auto retire = [&](const Entry& entry) {
        if (entry.inspection) brief_in_a_row_ = entry.launches <= 2 ? brief_in_a_row_ + 1 : 0;
    };
    std::erase_if(entries_, [&](const Entry& entry) {
        const bool lapsed = (entry.inspection ? entry.inspection->watch() : entry.watch)->tripped;
        if (lapsed) retire(entry);
        return lapsed;
    });
    auto found = std::ranges::find(entries_, key, &Entry::key);
    if (found == entries_.end()) {
        if (entries_.size() == inspections_kept) {
            retire(entries_.back());
            entries_.pop_back();
        }
        const WatchRef watch = watch_arrays(inspector_of(request.launch), estimate_.inquiry.arrays,
                                            request.launch.whole.bindings, planner);
        found = entries_.insert(entries_.end(), {std::move(key), watch});
    }
    std::rotate(entries_.begin(), found, found + 1);
    return entries_.front();
}

void Inspections::pause(const Site& site) {
    paused_until_ = site.launches + (uint64_t{4} << std::min(2 * disappointments_++, 20U));
}

// It waits for the build only once that has paid too, or if the launch would undo its buffers' distribution.
bool Inspections::pays(Entry& entry, const Request& request, Answer& answer) {
    const auto& [launch, site, situation, urgency, checks_access] = request;
    if (urgency != Urgency::for_room && site.launches < paused_until_) return false;
    if (urgency == Urgency::by_cost) {
        const double cost = are_brief() ? measured_cost_.value_or(estimate_.cost) : estimate_.cost;
        const double loss = std::exchange(counted_, site.launches) != site.launches ? std::max(estimate_.loss, 0.0) : 0;
        if ((entry.lost += loss) < cost) return false;
        lost_to_build_ += loss;
    }
    if (estimated_at_ != site.launches && !are_brief()) estimate(request);
    if (estimate_.inquiry.probes.empty()) return false;

    const Weights weights = weights_for(request);
    const Code::Needs needs{.inspects = true};
    Code::Readiness readiness;
    for (uint32_t member = 0; member < weights.size() && readiness.built && readiness.failure.empty(); ++member)
        if (weights[member] > 0) readiness = launch.code->readiness(member, launch.whole.call, needs);
    if (readiness.built) {
        if (!readiness.failure.empty()) pause(site);
        return readiness.failure.empty();
    }
    answer.awaits_build = urgency != Urgency::by_cost || lost_to_build_ >= time_of_a_build ||
                          estimate_.moved >= most_gathered_for_a_build;
    if (!std::exchange(building_, true) || answer.awaits_build)
        answer.build = launch.code->builder(launch.whole.call, needs);
    return false;
}

// An inspection that turns out dearer than was thought goes on only as running without it loses as much.
bool Inspections::can_afford_pass(Entry& entry, const Site& site) {
    if (std::exchange(counted_, site.launches) != site.launches) entry.lost += std::max(estimate_.loss, 0.0);
    return entry.pattern || spent_ <= least_allowance + 2 * entry.lost;
}

Inspections::Answer Inspections::answer_of(Entry& entry, const Request& request) {
    Inspection& inspection = *entry.inspection;
    switch (inspection.state()) {
        case Inspection::State::wants_pass:
            if (request.urgency == Urgency::by_cost && !can_afford_pass(entry, request.site)) return {};
            if (request.launch.passes++ >= most_passes_for_a_launch) return {};
            inspection.begin_pass(request.launch);
            return inspection.state() == Inspection::State::failed ? answer_of(entry, request)
                                                                   : Answer{.pass = entry.inspection};
        case Inspection::State::in_pass: {
            const TicketRef pass = entry.pass.lock();
            return {.after = pass ? pass->command : std::weak_ptr<Command>()};
        }
        case Inspection::State::failed:
            request.launch.passes = most_passes_for_a_launch;
            pause(request.site);
            entries_.erase(entries_.begin());
            return {};
        case Inspection::State::finished:
            break;
    }
    if (entry.launches++ == 0) {
        // The same pattern again keeps the plans that were made for it.
        const PatternRef& found = inspection.pattern();
        entry.pattern = found && latest_pattern_ && *found == *latest_pattern_ ? latest_pattern_ : found;
        latest_pattern_ = entry.pattern;
        if (!found) pause(request.site);
    }
    if (entry.pattern && entry.launches == (inspection.is_sparse() ? 2 : 1)) disappointments_ = 0;
    if (!entry.pattern || is_written(request.launch, inspection.arrays())) return {};
    return {entry.pattern, inspection.watch()};
}

Inspections::Answer Inspections::ask(const Request& request) {
    const Site& site = request.site;
    const auto is_inspected = [](const Entry& entry) { return entry.inspection != nullptr; };
    const bool due = request.urgency != Urgency::by_cost || site.launches >= next_estimate_;
    if (request.urgency == Urgency::by_cost && std::ranges::none_of(entries_, is_inspected)) {
        if (due) estimate(request);
        if (estimate_.loss <= 0) return {};
    }
    Entry& entry = entry_for(request);
    if (entry.inspection) return answer_of(entry, request);
    if (due && estimated_at_ != site.launches) estimate(request);
    Answer answer;
    if (estimate_.inquiry.probes.empty() || request.launch.passes >= most_passes_for_a_launch ||
        !pays(entry, request, answer))
        return answer;
    const ShapeRef& shape = request.site.shape_of(request.launch, request.situation.planner, request.checks_access);
    entry.inspection = std::make_shared<Inspection>(
        shape, request.launch, estimate_.inquiry, weights_for(request),
        are_brief() && request.urgency != Urgency::for_room ? brief_blocks : thorough_blocks);
    running_ = spent_ = 0;
    return answer_of(entry, request);
}

// The first has waited for the driver's compiler, and for the index arrays.
void Inspections::ended(const Ticket& pass, double taken) {
    const auto* inspection = dynamic_cast<const Inspection*>(pass.pass.get());
    if (inspection == nullptr) return;
    running_ += taken;
    spent_ += std::exchange(has_had_a_pass_, true) ? taken : 0;
    untold_.bytes_between_nodes += pass.bytes_between_nodes;
    if (inspection->state() != Inspection::State::finished) return;
    ++untold_.finished;
    if (std::exchange(has_finished_one_, true))
        measured_cost_ = std::min(running_, 1.25 * measured_cost_.value_or(running_));
}

void Inspections::used_for(const Plan& plan, bool by_cost) {
    Entry& entry = entries_.front();
    if (plan.is_whole() || !entry.inspection->differs(plan.division->cut)) return void(entry.other_cut.reset());
    if (entry.other_cut != plan.division->cut) {
        entry.other_cut = plan.division->cut;
        entry.launches_of_other_cut = 0;
    }
    // Each time it waits longer, in case the cut keeps changing.
    if (++entry.launches_of_other_cut < uint64_t{by_cost ? 8U : 2U} << std::min<uint64_t>(2 * entry.recuts, 40)) return;
    ++entry.recuts;
    entry.launches = 0;
    entry.inspection->restart(*std::exchange(entry.other_cut, {}));
}

bool Inspections::changes_sides(bool has_pattern, uint64_t launches) {
    const uint64_t patience = changes_of_sides_ < 2 ? 0 : uint64_t{1} << std::min(changes_of_sides_, 6U);
    if (has_pattern == chosen_with_pattern_ || launches < changed_sides_at_ + patience) return false;
    chosen_with_pattern_ = has_pattern;
    changed_sides_at_ = launches;
    ++changes_of_sides_;
    return true;
}

bool Inspections::outdates_loop(uint64_t launches, uint64_t commands_in_a_round) const {
    const uint64_t since = launches - changed_sides_at_;
    return changed_sides_at_ > 0 && std::has_single_bit(since) && since < 2 * commands_in_a_round;
}

}  // namespace flotilla::partition
