#include "host/partitioner/partitioner.hpp"

#include <bit>
#include <boost/container_hash/hash.hpp>

#include "host/partitioner/costs.hpp"
#include "host/partitioner/dealing.hpp"
#include "host/partitioner/fitting.hpp"
#include "host/partitioner/grid_strides.hpp"
#include "host/partitioner/pieces.hpp"
#include "host/planner/planner.hpp"

namespace flotilla::partition {
namespace {

using control::SplitPolicy;
using Target = Launch::Target;

constexpr size_t most_sites = 4096;

// What a command that runs no kernel is to the history.
struct Entry {
    Occurrence occurrence;
    size_t signature = 0;
    uint64_t bytes = 0;
};

Entry entry_of(const std::vector<Task>& tasks) {
    Entry entry;
    for (const Task& task : tasks) {
        const Transfer transfer = transfer_of(task.action);
        boost::hash_combine(entry.signature,
                            (task.action.index() << 8 | std::bit_width(transfer.bytes)) * 0x9E3779B97F4A7C15);
        entry.bytes += transfer.bytes;
        if (transfer.target != RootId::none)
            entry.occurrence = {{}, {}, {}, transfer.target, transfer.written, transfer.source};
    }
    return entry;
}

}  // namespace

Partitioner::KernelState& Partitioner::state_of(const Launch& launch) {
    if (site_count_ + kernels_.size() >= most_sites) forget_old_sites();
    KernelState& state = kernels_[&launch.kernel()];
    if (!state.kernel) state.kernel = launch.code->kernel();
    return state;
}

void Partitioner::forget_old_sites() {
    site_count_ = 0;
    for (auto& [kernel, state] : kernels_) {
        std::erase_if(state.sites,
                      [&](const auto& entry) { return entry.second->last_used + most_sites / 4 < launches_; });
        site_count_ += state.sites.size();
    }
    std::erase_if(kernels_, [](const auto& entry) { return entry.second.sites.empty(); });
}

const SiteRef& Partitioner::site_of(KernelState& state, const Launch& launch, uint64_t signature) {
    SiteRef& site = state.sites[signature];
    if (!site) {
        ++site_count_;
        site = std::make_shared<Site>();
        site->timings = Timings(state.factor);
        // A kernel that has gone from one size to the next without repeating a launch will not do so now.
        if (launch.target == Target::one_device && state.new_shapes >= 2) site->new_shapes = state.new_shapes + 1;
    }
    site->last_used = ++launches_;
    return site;
}

void Partitioner::choose_group(KernelState& state, Launch& launch) {
    KernelCall& call = launch.whole.call;
    if (call.local[0] != 0 || launch.target == Target::device) return;
    if (launch.target == Target::queues) return void(call.local = group_for_queues(launch.kernel(), call));
    const Kernel& kernel = launch.kernel();
    if (!state.rows_axis) state.rows_axis = rows_axis_of(launch, planner_);
    call.local = group_for_one_device(kernel, call, *state.rows_axis, [&] {
        if (kernel.summaries.empty()) return 0.0;
        return site_of(state, launch, Site::signature_of(launch))->shape_of(launch, planner_, false)->work().operations;
    });
}

bool Partitioner::splits_by_cost(const Members& members) const {
    return options_.policy == SplitPolicy::automatic && are_several(members);
}

Partitioner::Decision Partitioner::decide(Launch& launch, const Turn& turn) {
    const Kernel& kernel = launch.kernel();
    Decision decision;
    const auto ticket_for = [&](Choice choice) {
        ++in_flight_;
        return std::make_shared<Ticket>(Ticket{.kernel = launch.code->kernel(),
                                               .target = launch.target,
                                               .plan = std::move(choice.plan),
                                               .limit = std::move(choice.limit),
                                               .kind = choice.kind,
                                               .decided = turn.now,
                                               .lane = turn.lane});
    };
    const Precedent* precedent = turn.precedent;
    if (precedent != nullptr && (precedent->kernel.get() != &kernel || precedent->roots != roots_of(launch)))
        precedent = nullptr;
    // A device that has all of a launch's buffers needs no word on which bytes it touches.
    if (launch.target == Target::device &&
        (kernel.summaries.empty() || (options_.check_access && !launch.is_annotated()) ||
         (precedent != nullptr
              ? !precedent->shape
              : has_arguments(planner_, kernel.members.front().device, launch.whole.bindings, launch.alone)))) {
        if (options_.tally) decision.ticket = ticket_for({});
        return decision;
    }

    KernelState& state = state_of(launch);
    choose_group(state, launch);
    if (options_.policy != SplitPolicy::never && !launch.is_annotated() && (are_several(kernel.members) || forecast_))
        unroll_grid_stride(launch);
    const uint64_t signature = Site::signature_of(launch);
    Occurrence occurrence{site_of(state, launch, signature)};
    Site& site = *occurrence.site;
    const bool was_delayed = std::exchange(delayed_, &launch) == &launch;
    if (decision.after = to_learn_from(site, launch, turn.lane); !decision.after.expired()) return decision;
    WatchRef watch;
    if (await_inspection(launch, occurrence, turn, decision, watch)) return decision;
    occurrence.roots = roots_of(launch);
    site.queued = turn.queued;

    if (launch.target == Target::queues && !state.speeds)
        // A new kernel starts with the last one's shares, since that is where the data lie.
        state.speeds = std::make_shared<Speeds>(latest_explicit_speeds_->successor());
    if (launch.target == Target::queues) latest_explicit_speeds_ = state.speeds;
    const std::shared_ptr<Speeds>& speeds = launch.target == Target::queues ? state.speeds : speeds_;
    if (precedent != nullptr &&
        (precedent->shape != occurrence.shape || precedent->eras != eras_of(site, signature, *speeds)))
        precedent = nullptr;
    // Its loop may be weighed before any replay has completed.
    if (precedent != nullptr && !precedent->choice.plan.is_whole())
        site.planning_a_piece = std::min(site.planning_a_piece, replaying_a_piece(precedent->choice.plan.pieces()));
    auto [choice, fitted] = choose(launch, occurrence, signature, situation(*speeds), precedent);
    const Plan wanted = choice.plan;
    if (occurrence.shape->launches == 0 && launch.is_annotated())
        state.annotations.check(*occurrence.shape, choice.plan.is_whole() ? Cut::whole(0) : choice.plan.division->cut);
    if ((precedent == nullptr || precedent->choice.plan != wanted) &&
        await_builds(launch, occurrence, choice, decision))
        return decision;

    delayed_ = nullptr;
    site.unawaited = in_flight_ > 0 || was_delayed ? site.unawaited + 1 : 0;
    site.new_shapes = occurrence.shape->launches++ == 0 ? site.new_shapes + 1 : 0;
    state.new_shapes = site.new_shapes;
    site.last_choice = choice;
    const TicketRef& ticket = decision.ticket = ticket_for(std::move(choice));
    ticket->site = occurrence.site;
    ticket->shape = occurrence.shape;
    ticket->fitted = fitted;
    ticket->is_repeatable = ticket->plan == wanted;
    ticket->eras = eras_of(site, signature, *speeds);
    if (site.inspections) rest_on_pattern(launch, *ticket, std::move(watch));
    const uint32_t way = 1U << Timings::way_of(ticket->plan);
    ticket->first = (std::exchange(site.ways_launched, site.ways_launched | way) & way) == 0;
    if (ticket->plan.is_whole() && launch.target == Target::one_device)
        usual_ = kernel.members[ticket->plan.member].device;
    if (forecast_ && launch.target == Target::one_device) forecast_->add(signature, occurrence, &launch, ticket.get());
    const bool learns = launch.target == Target::queues
                            ? launch.weights.empty() && kernel.members.size() > 1
                            : launch.target == Target::one_device && splits_by_cost(kernel.members);
    if (learns && !fitted && !launch.whole.indirect) {
        ticket->speeds = speeds;
        ticket->speeds_era = speeds->era();
        enter(ticket, launch, std::move(occurrence), signature);
    }
    ticket->timed = ticket->timed || ticket->forecast_account;
    ++site.launches;
    return decision;
}

std::vector<Task> Partitioner::tasks_of(Launch& launch, Ticket* ticket, Workspace& workspace) {
    const auto take_whole = [&] {
        return ticket != nullptr && ticket->watch ? task::Launch(launch.whole) : std::move(launch.whole);
    };
    if (ticket == nullptr || ticket->plan.is_whole()) {
        std::vector<Task> tasks;
        tasks.push_back(whole_task(launch, take_whole(), ticket != nullptr ? ticket->plan : Plan()));
        return tasks;
    }
    std::vector<Task> tasks = split_tasks(launch, *ticket->shape, ticket->plan, workspace);
    if (!options_.check_split || launch.target != Target::one_device || ticket->plan.pieces() < 2) return tasks;
    const Members& members = launch.kernel().members;
    const uint32_t member = situation(*speeds_).usual_member(members);
    ticket->unchecked = !fits_whole(launch.whole.bindings, planner_.storage().device(members[member].device));
    if (ticket->unchecked) return tasks;
    ticket->check = std::make_unique<SplitCheck>(Leeway(launch, *ticket->shape));
    task::Launch whole = take_whole();
    if (launch.enqueued) std::tie(whole.call.global[0], whole.call.local[0]) = *launch.enqueued;
    return ticket->check->surround(std::move(tasks), whole_task(launch, std::move(whole), {nullptr, member}),
                                   workspace);
}

TicketRef Partitioner::deal(std::vector<Task>& tasks, const Members& members, Nanos now) {
    const bool spreads = are_several(members) && options_.policy != SplitPolicy::never &&
                         !(splits_by_cost(members) && history_.loop_of(entry_of(tasks).signature)->audit.confined());
    std::vector<Task> dealt = partition::deal(std::vector(tasks), members, situation(*speeds_), spreads);
    if (dealt.size() == 1) usual_ = dealt.front().device;
    return note(std::exchange(tasks, std::move(dealt)), members, now);
}

TicketRef Partitioner::note(const std::vector<Task>& tasks, const Members& members, Nanos now) {
    auto [occurrence, signature, bytes] = entry_of(tasks);
    if (forecast_ && bytes > 0) forecast_->add(signature, occurrence);
    if (!splits_by_cost(members) || bytes == 0) return nullptr;
    const double expected = 2 * empty_command + static_cast<double>(bytes) / link_speed(planner_, members);
    const LoopRef& loop = history_.add(signature, std::move(occurrence), expected);
    ++in_flight_;
    return std::make_shared<Ticket>(Ticket{.target = Target::one_device,
                                           .loop = loop,
                                           .loop_era = loop->era(),
                                           .expected = expected,
                                           .one_member = expected,
                                           .decided = now});
}

}  // namespace flotilla::partition
