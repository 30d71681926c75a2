// The partitioner's part that has a launch's tables read or the launch inspected, and holds it back meanwhile.
#include "host/partitioner/fitting.hpp"
#include "host/partitioner/inspections.hpp"
#include "host/partitioner/partitioner.hpp"
#include "host/partitioner/tables.hpp"
#include "host/planner/planner.hpp"

namespace flotilla::partition {
namespace {

using Urgency = Inspections::Urgency;

// Nothing if the launch will run whole in any case.
std::optional<Urgency> urgency_of(const Launch& launch, const Storage& storage, const Options& options) {
    const control::SplitPolicy policy = options.policy;
    using enum Inspections::Urgency;
    if (policy == control::SplitPolicy::never || !is_inspectable(launch)) return std::nullopt;
    const Members& members = launch.kernel().members;
    const std::vector<Binding>& bindings = launch.whole.bindings;
    const DeviceId first = members.front().device;
    if (!fits_whole(bindings, storage.device(first))) return for_room;
    // A forecast needs the pattern too.
    if (!are_several(members)) return options.forecast.members.empty() ? std::nullopt : std::optional(always);
    return policy == control::SplitPolicy::always || add_to_crowding(bindings, storage, first) ? always : by_cost;
}

}  // namespace

// Gives whether the launch is to be decided again. Or else the occurrence has its shape.
bool Partitioner::await_inspection(Launch& launch, Occurrence& occurrence, const Turn& turn, Decision& decision,
                                   WatchRef& watch) {
    Site& site = *occurrence.site;
    const auto begin = [&](std::shared_ptr<Pass> pass) {
        ++in_flight_;
        if (launch.passes == 1) launch.first_pass = turn.now;
        return decision.pass = std::make_shared<Ticket>(
                   Ticket{.site = occurrence.site, .awaited = true, .pass = std::move(pass), .decided = turn.now});
    };
    launch.bounds.clear();
    Inspections::Answer answer;
    std::optional<Urgency> urgency = urgency_of(launch, planner_.storage(), options_);
    Loop* const loop = urgency || site.inspections ? history_.loop_of(Site::signature_of(launch)).get() : nullptr;
    if (urgency == Urgency::by_cost && loop->confines(site)) urgency.reset();
    if (urgency) {
        if (!site.inspections) {
            site.tables = std::make_shared<Tables>();
            site.inspections = std::make_shared<Inspections>();
        }
        const Situation now = situation(*speeds_);
        Tables::Answer bounded;
        if (urgency != Urgency::for_room)
            bounded = site.tables->ask({launch, site, now, urgency == Urgency::by_cost, options_.check_access});
        if (bounded.pass) site.tables->begun(begin(std::move(bounded.pass)));
        if (decision.pass || bounded.watch || !bounded.after.expired())
            answer = {.watch = std::move(bounded.watch), .after = bounded.after};
        else answer = site.inspections->ask({launch, site, now, *urgency, options_.check_access});
    }
    decision.inspector_build = std::move(answer.build);
    decision.after_build = answer.awaits_build;
    decision.after = answer.after;
    if (answer.pass) site.inspections->begun(begin(std::move(answer.pass)));
    if (decision.pass || decision.after_build || !decision.after.expired()) return true;

    occurrence.shape = site.shape_of(launch, planner_, options_.check_access, answer.pattern);
    watch = std::move(answer.watch);
    if (!site.inspections) return false;
    if (site.inspections->changes_sides(watch != nullptr, site.launches)) site.forget_choices();
    if (site.inspections->outdates_loop(site.launches, loop->commands)) loop->stale = true;
    return false;
}

void Partitioner::rest_on_pattern(const Launch& launch, Ticket& ticket, WatchRef&& watch) {
    Inspections& inspections = *ticket.site->inspections;
    ticket.inspected = inspections.take_tally();
    if (launch.passes > 0 && (inspections.are_brief() || !launch.bounds.empty())) ticket.decided = launch.first_pass;
    if (!watch) return;
    ticket.watch = std::move(watch);
    if (launch.bounds.empty()) inspections.used_for(ticket.plan, splits_by_cost(launch.kernel().members));
    else ticket.site->tables->used_for(ticket.plan, *ticket.site);
}

std::vector<Task> Partitioner::tasks_of_pass(Ticket& ticket, Workspace& workspace) {
    return ticket.pass->tasks(workspace);
}

bool Partitioner::confirm(Ticket& ticket) const {
    if (ticket.pass) ticket.pass->planned(planner_);
    return !ticket.is_outdated();
}

void Partitioner::end_pass(Ticket& ticket, bool done, Nanos now) {
    ticket.pass->end_pass(done && ticket.planned);
    ticket.site->inspections->ended(ticket, static_cast<double>(now - std::max(ticket.decided, last_completion_)));
}

}  // namespace flotilla::partition
