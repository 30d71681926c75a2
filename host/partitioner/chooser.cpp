#include "host/partitioner/chooser.hpp"

#include "host/partitioner/candidates.hpp"
#include "host/partitioner/search.hpp"
#include "host/partitioner/sweep.hpp"
#include "host/planner/planner.hpp"

namespace flotilla::partition {
namespace {

using enum Partition::Kind;

// Choosing again takes at most a part in so many of the time, or in fewer while nothing has been chosen well yet.
constexpr double patience = 40;
constexpr double early_patience = 4;
constexpr double first_guess_of_a_search = 40_us;  // for each site and member
// Launches that are too short to be looked at each time still are now and then, since their scalars may change that.
constexpr uint64_t look_interval = 16;
// Commands before a round that may have produced its inputs, at least.
constexpr size_t least_look_back = 16;

bool differ(double a, double b, double factor) { return a > factor * b + 1_us || b > factor * a + 1_us; }

bool has_learnt(const Site& site, const Situation& situation, const Choice& last) {
    const double factor = site.timings.factor(Timings::way_of(last.plan));
    return site.speeds_era != situation.speeds.era() || differ(site.guess * factor, site.guess * site.factor, 1.5);
}

}  // namespace

Choice whole_choice(Partition::Kind kind, const Occurrence& launch, const std::vector<Binding>& bindings,
                    const Situation& situation, bool alone) {
    const Kernel& kernel = launch.shape->kernel();
    const uint32_t usual = situation.stays_home(kernel) ? 0 : situation.usual_member(kernel.members);
    if (kind == local && has_arguments(situation.planner, kernel.members[usual].device, bindings, alone))
        return {kind, {nullptr, usual}};
    return {kind, *apply({kind}, *launch.shape, launch.roots, situation, launch.site->rounding_for_trials())};
}

std::optional<Plan> apply_again(const Partition& partition, const Occurrence& launch, const Situation& situation) {
    Site& site = *launch.site;
    const std::optional<Plan> plan =
        apply(partition, *launch.shape, launch.roots, situation, site.varies() ? site.rounding : exactly);
    if (plan && !plan->is_whole() && site.varies()) site.rounding = plan->division->rounding;
    return plan;
}

void Chooser::plan_loop(Loop& loop, const Situation& situation, size_t members) {
    const double cost =
        loop.planned_at > 0 ? loop.planning_cost : first_guess_of_a_search * static_cast<double>(loop.sites * members);
    const double since = loop.elapsed - loop.planned_at;
    // The longer it runs, the more a move can pay.
    const bool due = loop.planned_at == 0 || loop.stale
                         ? since >= early_patience * cost
                         : since >= patience * cost && (loop.varies || since >= 2 * loop.planned_at);
    if (!due) return;
    const std::vector<const Occurrence*> latest =
        history_.latest(loop.commands + std::max(loop.commands, least_look_back));
    if (latest.size() < 2 * loop.commands) return;

    const double rounds = static_cast<double>(loop.seen) / static_cast<double>(loop.commands);
    loop.varies = std::ranges::any_of(std::span(latest).last(loop.commands),
                                      [](const Occurrence* each) { return each->site && each->site->varies(); });
    // Launches that change will soon want another cut.
    const double ahead = loop.varies ? rounds : 2 * rounds;
    Search search(situation, latest, loop.commands, ahead);
    search.commit(search.best(std::max(cost, loop.elapsed / patience)), loop.id);
    for (const Occurrence* each : std::span(latest).last(loop.commands))
        if (each->site) each->site->speeds_era = situation.speeds.era();
    loop.roams = search.roams();
    loop.planning_cost = std::max<double>(search.effort(), 20_us);
    loop.planned_at = loop.elapsed;
    loop.stale = false;
}

Choice Chooser::review(const Occurrence& launch, const Situation& situation) {
    Site& site = *launch.site;
    const Occurrence* before = history_.latest_of(site);
    site.sweep = before != nullptr && site.varies() ? sweep_breadth(launch, *before, situation.planner) : std::nullopt;
    const Occurrence* const alone = &launch;
    Search search(situation, {&alone, 1}, 1, 1);
    search.commit(search.best(0), 0);
    site.speeds_era = situation.speeds.era();
    site.reviewed_at = site.elapsed;
    site.review_cost = search.effort();
    return launch.shape->choice;
}

Choice Chooser::choose(const Occurrence& launch, const std::vector<Binding>& bindings, Loop& loop,
                       const Situation& situation, const Choice* precedent) {
    Site& site = *launch.site;
    KnownShape& shape = *launch.shape;
    if (!site.has_partition) return review(launch, situation);
    if (site.launches == 0 && shape.era == site.era) return shape.choice;
    // Whether it is a sweep must be known before its loop is planned.
    if (site.varies() && (site.new_shapes == 2 || site.launches == 1)) return review(launch, situation);
    const uint64_t era = site.era;
    if (loop.id != 0) plan_loop(loop, situation, shape.kernel().members.size());
    if (site.era != era) precedent = nullptr;
    if (loop.confines(site)) {
        if (precedent != nullptr && precedent->kind == gathered) return *precedent;
        static const LimitRef slower = limit_of("its loop was measured to be no quicker split than on one member");
        Choice choice = whole_choice(gathered, launch, bindings, situation);
        choice.limit = why_only_whole(shape) ? why_only_whole(shape) : slower;
        return choice;
    }

    const bool in_plan = loop.id != 0 && site.loop != 0 && !site.sweep;
    const double since = site.elapsed - site.reviewed_at;
    const bool known = shape.era == site.era;
    if (has_learnt(site, situation, known ? shape.choice : site.last_choice)) {
        if (in_plan) loop.stale = true;
        else if (since >= site.review_cost || site.launches <= 3) return review(launch, situation);
    }
    if (!in_plan && since >= (site.sweep ? early_patience : patience) * site.review_cost &&
        since >= site.reviewed_at / 2)
        return review(launch, situation);

    if (precedent != nullptr) return *precedent;
    const Partition::Kind kind = known ? shape.choice.kind : site.partition.kind;
    if (known && kind > gathered && (in_plan || kind != following)) return shape.choice;
    if (known && in_plan && kind == local && shape.choice.plan.division) return shape.choice;
    Choice choice{kind};
    if (kind <= gathered) {
        choice = whole_choice(kind, launch, bindings, situation);
        choice.limit = known ? shape.choice.limit : site.limit;
        if (known || (!choice.plan.division && site.launches % look_interval != 0)) return choice;
    } else {
        const std::optional<Plan> plan =
            why_only_whole(shape) ? std::nullopt : apply_again(site.partition, launch, situation);
        if (!plan || !can_run(site, shape, *plan, situation.planner)) return review(launch, situation);
        static const LimitRef one_holder =
            limit_of("its bytes lie on one member, and moving them would cost more than it gains");
        choice = {site.partition.kind, *plan, plan->is_whole() ? one_holder : nullptr};
    }
    if (differ(whole_guess(shape, choice.plan), site.guess, 2.5) && since >= site.review_cost)
        return review(launch, situation);
    shape.era = site.era;
    return shape.choice = choice;
}

}  // namespace flotilla::partition
