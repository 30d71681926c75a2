// The partitioner's part that has a launch inspected, and holds it back meanwhile.
#include "host/partitioner/fitting.hpp"
#include "host/partitioner/inspections.hpp"
#include "host/partitioner/partitioner.hpp"
#include "host/planner/planner.hpp"

namespace flotilla::partition {
namespace {

// Nothing if the launch will run whole in any case.
std::optional<Inspections::Urgency> urgency_of(const Launch& launch, const Storage& storage,
                                               control::SplitPolicy policy) {
    using enum Inspections::Urgency;
    if (policy == control::SplitPolicy::never || !is_inspectable(launch)) return std::nullopt;
    const Members& members = launch.kernel().members;
    const std::vector<Binding>& bindings = launch.whole.bindings;
    const DeviceId first = members.front().device;
    if (!fits_whole(bindings, storage.device(first))) return for_room;
    if (!are_several(members)) return std::nullopt;
    return policy == control::SplitPolicy::always || add_to_crowding(bindings, storage, first) ? always : by_cost;
}

}  // namespace

// Gives whether the launch is to be decided again. Or else the occurrence has its shape.
bool Partitioner::await_inspection(Launch& launch, Occurrence& occurrence, const Turn& turn, Decision& decision,
                                   WatchRef& watch) {
    Site& site = *occurrence.site;
    Inspections::Answer answer;
    if (const auto urgency = urgency_of(launch, planner_.storage(), options_.policy)) {
        if (!site.inspections) site.inspections = std::make_shared<Inspections>();
        answer = site.inspections->ask({launch, site, situation(*speeds_), *urgency, options_.check_access});
    }
    decision.inspector_build = std::move(answer.build);
    decision.after_build = answer.awaits_build;
    decision.after = answer.after;
    if (answer.pass) {
        ++in_flight_;
        if (launch.passes == 1) launch.first_pass = turn.now;
        decision.pass = std::make_shared<Ticket>(Ticket{
            .site = occurrence.site, .awaited = true, .inspection = std::move(answer.pass), .decided = turn.now});
        site.inspections->begun(decision.pass);
    }
    if (decision.pass || decision.after_build || !decision.after.expired()) return true;

    occurrence.shape = site.shape_of(launch, planner_, options_.check_access, answer.pattern);
    watch = std::move(answer.watch);
    if (!site.inspections) return false;
    if (site.inspections->changes_sides(answer.pattern != nullptr, site.launches)) site.forget_choices();
    Loop& loop = *history_.loop_of(Site::signature_of(launch));
    if (site.inspections->outdates_loop(site.launches, loop.commands)) loop.stale = true;
    return false;
}

void Partitioner::rest_on_pattern(const Launch& launch, Ticket& ticket, WatchRef&& watch) {
    Inspections& inspections = *ticket.site->inspections;
    ticket.inspected = inspections.take_tally();
    if (launch.passes > 0 && inspections.are_brief()) ticket.decided = launch.first_pass;
    if (!watch) return;
    ticket.watch = std::move(watch);
    inspections.used_for(ticket.plan, splits_by_cost(launch.kernel().members));
}

std::vector<Task> Partitioner::tasks_of_pass(Ticket& ticket, Workspace& workspace) {
    return ticket.inspection->tasks(workspace);
}

bool Partitioner::confirm(Ticket& ticket) const {
    if (ticket.inspection) ticket.inspection->planned(planner_);
    return !ticket.is_outdated();
}

void Partitioner::end_pass(Ticket& ticket, bool done, Nanos now) {
    ticket.inspection->end_pass(done && ticket.planned);
    ticket.site->inspections->ended(ticket, static_cast<double>(now - std::max(ticket.decided, last_completion_)));
}

}  // namespace flotilla::partition
