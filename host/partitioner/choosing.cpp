// The partitioner's part that gives a launch its plan: by memory, by the program's queues, or by the costs.
#include "host/partitioner/candidates.hpp"
#include "host/partitioner/costs.hpp"
#include "host/partitioner/fitting.hpp"
#include "host/partitioner/partitioner.hpp"
#include "host/planner/planner.hpp"

namespace flotilla::partition {
namespace {

using control::SplitPolicy;
using Target = Launch::Target;

LimitRef why_never_split(const Launch& launch, const Shape* shape, SplitPolicy policy) {
    static const LimitRef never = limit_of("--split never");
    static const LimitRef indirect = limit_of("it may follow stored pointers into other allocations");
    if (policy == SplitPolicy::never) return never;
    if (launch.whole.indirect) return indirect;
    return shape != nullptr ? why_only_whole(*shape) : nullptr;
}

double bytes_fetched(const Occurrence& launch, const Plan& plan, const Planner& planner) {
    Traffic traffic(planner, launch.shape->kernel().members);
    for (size_t i = 0; i < launch.roots.size(); ++i) traffic.fetch(*launch.shape, plan, i, launch.roots[i]);
    return traffic.bytes_between_members();
}

// Under --split always. Even blocks of a region that moves would take their bytes from one member to the next at each
// launch, and never settle. A kernel gets them only until they have `wasted` so much.
std::optional<Choice> following_instead(const Occurrence& launch, const Plan& even, uint32_t axis, const Situation& now,
                                        double& wasted) {
    static const LimitRef one_holder =
        limit_of("each launch touches another part of its buffers, which lies on one member");
    constexpr double tolerated = 16_KiB;
    constexpr double most_wasted = 8_MiB;
    const Site& site = *launch.site;
    if (!site.varies() || even.is_whole()) return std::nullopt;
    const double moved = bytes_fetched(launch, even, now.planner);
    if (moved <= tolerated || (wasted += moved) <= most_wasted) return std::nullopt;
    const std::optional<Plan> plan =
        apply({Partition::Kind::following, axis}, *launch.shape, launch.roots, now, site.rounding);
    if (!plan || !can_run(site, *launch.shape, *plan, now.planner) ||
        2 * bytes_fetched(launch, *plan, now.planner) > moved)
        return std::nullopt;
    return Choice{Partition::Kind::following, *plan, plan->is_whole() ? one_holder : nullptr};
}

}  // namespace

// Where memory is short it decides the cut, whatever that costs.
std::optional<Choice> Partitioner::by_memory(const Launch& launch, const Occurrence& occurrence, const Situation& now) {
    const Members& members = launch.kernel().members;
    const Storage& storage = planner_.storage();
    const bool for_queues = launch.target == Target::queues;
    bool fits = true;
    for (size_t i = 0; i < (for_queues ? members.size() : 1); ++i)
        if (launch.weights.empty() || launch.weights[i] > 0)
            fits = fits && fits_whole(launch.whole.bindings, storage.device(members[i].device));
    const bool crowded = !for_queues && add_to_crowding(launch.whole.bindings, storage, members.front().device);
    // The planner tells whether all that such a launch may reach fits.
    if ((fits && !crowded) || launch.whole.indirect) return std::nullopt;

    KnownShape& shape = *occurrence.shape;
    Weights weights = launch.weights;
    for (size_t i = weights.size(); i < members.size(); ++i) {
        const bool takes = for_queues || planner_.available(members[i].device);
        weights.push_back(takes ? static_cast<double>(storage.device(members[i].device).capacity) : 0);
    }
    require(std::ranges::max(weights) > 0, status_lost, "every member of the device is lost");
    const LimitRef only_whole = for_queues ? nullptr : why_never_split(launch, &shape, options_.policy);
    uint8_t axes = 0;
    for (uint32_t axis = for_queues ? shape.dimensions() - 1 : 0; axis < shape.dimensions() && !only_whole; ++axis)
        if (for_queues || shape.layers()[axis] > 1) axes |= 1U << axis;
    if (axes == 0) {
        const uint32_t holder = apply({}, shape, occurrence.roots, now, exactly)->member;
        for (size_t i = 0; i < weights.size(); ++i) weights[i] = i == holder ? 1 : 0;
    }
    if (!shape.fitted || shape.fitted->first != weights)
        shape.fitted = {weights, fit(shape, weights, axes, planner_, options_.check_access)};
    if (const std::optional<Plan>& plan = shape.fitted->second)
        return Choice{Partition::Kind::blocks, *plan, plan->pieces() == 1 ? only_whole : nullptr};
    if (!fits && !for_queues)
        refuse_too_large(shape, shape.groups() > 1 ? only_whole : shape.kernel().obstacle, planner_);
    return std::nullopt;
}

Eras Partitioner::eras_of(const Site& site, uint64_t signature, const Speeds& speeds) const {
    return {site.era, history_.loop_of(signature)->era(), speeds.era()};
}

// Also gives whether memory has decided. A precedent is for the same shape, in the same eras.
std::pair<Choice, bool> Partitioner::choose(const Launch& launch, const Occurrence& occurrence, uint64_t signature,
                                            const Situation& now, const Precedent* precedent) {
    if (launch.target == Target::device) return {{.plan = {occurrence.shape->whole()}}, false};
    const bool by_cost = launch.target == Target::one_device && splits_by_cost(launch.kernel().members);
    // The program's own weights are no part of a shape.
    if (precedent != nullptr && launch.weights.empty() && (precedent->fitted || !by_cost))
        return {precedent->choice, precedent->fitted};
    if (std::optional<Choice> fitted = by_memory(launch, occurrence, now)) return {std::move(*fitted), true};
    if (launch.target == Target::queues) return {for_queues(launch, occurrence, now), false};
    return {for_one_device(launch, occurrence, signature, now, precedent != nullptr ? &precedent->choice : nullptr),
            false};
}

Choice Partitioner::for_queues(const Launch& launch, const Occurrence& occurrence, const Situation& now) {
    Site& site = *occurrence.site;
    KnownShape& shape = *occurrence.shape;
    const Members& members = launch.kernel().members;
    Weights weights = launch.weights;
    for (size_t i = weights.size(); i < members.size(); ++i)
        weights.push_back(members[i].nominal_speed() * now.speeds.of(members[i].device));
    const uint32_t axis = shape.dimensions() - 1;
    const Cut cut = Cut::blocks(axis, apportion(shape.layers()[axis], weights));
    const bool rounds = site.varies() && !launch.is_annotated() && !options_.check_access;
    const Plan plan{shape.divide(cut, rounds ? site.rounding : exactly)};
    if (rounds) site.rounding = plan.division->rounding;
    if (can_run(site, shape, plan, planner_)) return {Partition::Kind::blocks, plan};
    const Division& division = *plan.division;
    if (!division.mergeable && !division.runs_whole)
        fail(CL_INVALID_KERNEL_ARGS, "{} cannot be split: {}", launch.kernel().name, division.overlap->text);
    return {Partition::Kind::local, {shape.whole(), cut.pieces.front().member}, division.overlap};
}

Choice Partitioner::for_one_device(const Launch& launch, const Occurrence& occurrence, uint64_t signature,
                                   const Situation& now, const Choice* precedent) {
    static const LimitRef one_gpu = limit_of("the members share one device, so splitting gains nothing");
    static const LimitRef alone = limit_of("there is only one member");
    const Members& members = launch.kernel().members;
    const std::vector<Binding>& bindings = launch.whole.bindings;
    Site& site = *occurrence.site;
    // Changing the member would take all USM along.
    if (launch.whole.indirect && !launch.whole.indirect->sets.empty()) {
        const Situation first{planner_, now.speeds, members.front().device};
        Choice choice = whole_choice(Partition::Kind::gathered, occurrence, bindings, first);
        choice.limit = why_never_split(launch, nullptr, options_.policy);
        return choice;
    }
    if (splits_by_cost(members) && !launch.whole.indirect) {
        if (std::exchange(site.losses, planner_.graph().lost_count()) != site.losses) site.forget_choices();
        Loop& loop = *history_.loop_of(signature);
        Choice choice = chooser_.choose(occurrence, bindings, loop, now, precedent);
        if (loop.edges.has_edges() && site.awaits_halo && (precedent == nullptr || choice.plan != precedent->plan))
            choice.plan = with_edges(*occurrence.shape, choice.plan).value_or(choice.plan);
        return choice;
    }
    LimitRef limit = why_never_split(launch, occurrence.shape.get(), options_.policy);
    if (!limit && !are_several(members)) limit = members.size() == 1 ? alone : one_gpu;
    if (!limit) {
        Weights weights = now.weights(members);
        for (double& weight : weights) weight = weight > 0 ? 1 : 0;
        const Rounding rounding = site.varies() && !options_.check_access ? site.rounding : exactly;
        const Partition widest = widest_partition(*occurrence.shape, occurrence.shape->by_work(weights), rounding);
        const Plan plan = *apply(widest, *occurrence.shape, occurrence.roots, now, rounding);
        if (auto nearer = following_instead(occurrence, plan, widest.axis, now, state_of(launch).wasted))
            return *nearer;
        if (rounding != exactly && !plan.is_whole()) site.rounding = plan.division->rounding;
        if (!plan.is_whole() && can_run(site, *occurrence.shape, plan, planner_)) return {widest.kind, plan};
        limit = why_it_cannot_run(site, plan);
    }
    Choice choice = whole_choice(Partition::Kind::local, occurrence, bindings, now, !are_several(members));
    choice.limit = std::move(limit);
    return choice;
}

// Gives whether the launch is to be decided again. A plan that only the costs have chosen does not wait until running
// whole for want of its builds has lost as much time as they take, or would undo its buffers' distribution.
bool Partitioner::await_builds(const Launch& launch, const Occurrence& occurrence, Choice& choice, Decision& decision) {
    const Plan plan = choice.plan;
    if (plan.is_whole()) return false;
    Site& site = *occurrence.site;
    const Code::Needs needs = plan.needs();
    Code::Readiness readiness;
    for (size_t piece = 0; piece < plan.pieces() && readiness.built && readiness.failure.empty(); ++piece)
        readiness = launch.code->readiness(plan.member_of(piece), launch.whole.call, needs);
    if (readiness.built && readiness.failure.empty()) return false;

    const Members& members = launch.kernel().members;
    const Situation now = situation(*speeds_);
    const bool fitted = plan.layout != Layout::whole;
    if (!readiness.failure.empty()) {
        if (launch.target == Target::queues && !readiness.of_merger)
            fail(CL_INVALID_PROGRAM_EXECUTABLE, "{} cannot be split: {}", launch.kernel().name, readiness.failure);
        require(fits_whole(launch.whole.bindings, planner_.storage().device(members.front().device)),
                CL_MEM_OBJECT_ALLOCATION_FAILURE,
                "its arguments do not fit one member, and it cannot run in pieces: {}", readiness.failure);
        site.barrier = limit_of(readiness.failure);
        if (readiness.of_merger) site.merges_barred = true;
        else if (!fitted) site.barred_ways |= 1U << Timings::way_of(plan);
        site.forget_choices();
        choice = whole_choice(Partition::Kind::local, occurrence, launch.whole.bindings, now);
        choice.limit = site.barrier;
        return false;
    }
    if (launch.target == Target::one_device && splits_by_cost(members) && !fitted) {
        static const LimitRef building = limit_of("the driver was still compiling the copy of it that runs in pieces");
        Choice whole = whole_choice(Partition::Kind::local, occurrence, launch.whole.bindings, now);
        Traffic gathering(planner_, members);
        for (size_t i = 0; i < occurrence.roots.size(); ++i)
            gathering.fetch(*occurrence.shape, whole.plan, i, occurrence.roots[i]);
        site.lost_to_builds +=
            time_of(site, *occurrence.shape, whole.plan, now) + 2 * gathering.time(site) - site.expected;
        if (site.lost_to_builds < time_of_a_build && gathering.bytes_between_members() < most_gathered_for_a_build) {
            const uint32_t way = 1U << (Timings::way_of(plan) + (needs.merges ? 16 : 0));
            if ((std::exchange(site.ways_being_built, site.ways_being_built | way) & way) == 0)
                decision.build = launch.code->builder(launch.whole.call, needs);
            choice = std::move(whole);
            choice.limit = building;
            return false;
        }
    }
    decision.build = launch.code->builder(launch.whole.call, needs);
    return decision.after_build = true;
}

}  // namespace flotilla::partition
