#include "host/partitioner/partitioner.hpp"

#include <bit>
#include <boost/container_hash/hash.hpp>

#include "host/partitioner/candidates.hpp"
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

// So many launches of each way are timed. Timing costs a report from each rank, so after that only one in so many is.
// Those numbers are primes, so that launches which take turns are all seen.
constexpr size_t first_timed = 3;
constexpr size_t first_timed_of_queues = 5;
constexpr uint64_t timing_interval = 61;
constexpr uint64_t timing_interval_of_long = 7;
constexpr double long_launch = 1_ms;
// A guess that is off by ten times still tells the same of a launch that is outside these.
constexpr double surely_short = 3_us;
constexpr double surely_long = 5_ms;
// Shorter pieces tell more of the noise than of a device.
constexpr double least_telling_time = 200_us;

// A program may enqueue all of its loop at once. Only so many launches are planned ahead of what has been measured.
constexpr uint64_t least_ahead = 8;
constexpr uint64_t most_ahead = 1024;
// Each unfinished one leaves slivers of bytes that the planner must tell apart.
constexpr uint64_t most_ahead_if_all_differ = 4;

constexpr uint64_t most_between_splits = 64;

uint64_t bytes_of(const std::vector<Binding>& bindings) {
    uint64_t bytes = 0;
    for (const Binding& binding : bindings) bytes += binding.view.size();
    return bytes;
}

Roots roots_of(const Launch& launch) {
    Roots roots;
    for (const Binding& binding : launch.whole.bindings) roots.push_back(binding.root);
    return roots;
}

bool is_annotated(const Launch& launch) {
    return std::ranges::any_of(launch.whole.bindings, &Binding::promised) ||
           std::ranges::any_of(launch.slices, [](const auto& slice) { return slice.has_value(); });
}

// A piece whose work-groups have more or less to do than the others' tells of the summary's errors, not of its member.
bool is_typical(const Plan& plan, size_t piece) {
    if (!plan.division) return false;
    const auto density = [&](size_t each) {
        const Division::Piece& part = plan.division->pieces[each];
        return part.work.operations / static_cast<double>(part.groups);
    };
    return std::abs(density(piece) / density(plan.pieces() / 2) - 1) < 0.15;
}

LimitRef why_never_split(const Launch& launch, const Shape* shape, SplitPolicy policy) {
    static const LimitRef never = limit_of("--split never");
    static const LimitRef indirect = limit_of("it may follow stored pointers into other allocations");
    if (policy == SplitPolicy::never) return never;
    if (launch.whole.indirect) return indirect;
    return shape != nullptr ? why_only_whole(*shape) : nullptr;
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

// It is in the same in-order queue, so the launch could not have completed before it anyway.
std::weak_ptr<Command> Partitioner::to_learn_from(const Site& site, const Launch& launch, LaneId lane) const {
    const auto command_of = [&](const std::weak_ptr<Ticket>& open) {
        const TicketRef ticket = open.lock();
        return ticket && lane != LaneId::none && ticket->lane == lane ? ticket->command : std::weak_ptr<Command>();
    };
    const Kernel& kernel = launch.kernel();
    if (launch.target == Target::queues)
        return launch.weights.empty() && site.launches < first_timed_of_queues ? command_of(site.last_timed)
                                                                               : std::weak_ptr<Command>();
    if (launch.target != Target::one_device || !splits_by_cost(kernel.members)) return {};
    const double time = site.guess * site.timings.factor(Timings::whole);
    if (site.launches < first_timed && site.timings.is_doubtful() && !kernel.obstacle &&
        (kernel.erratic || (time >= surely_short && time < surely_long)))
        if (auto command = command_of(site.last_timed); !command.expired()) return command;
    // A sweep's later launches are for other members.
    if (site.sweep.value_or(1) > 1) return {};
    return gate_.launches_since >=
                   (site.varies() ? most_ahead_if_all_differ : std::clamp(2 * site.launches, least_ahead, most_ahead))
               ? command_of(gate_.ticket)
               : std::weak_ptr<Command>();
}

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

Choice Partitioner::for_queues(const Launch& launch, const Occurrence& occurrence, const Situation& now) {
    Site& site = *occurrence.site;
    KnownShape& shape = *occurrence.shape;
    const Members& members = launch.kernel().members;
    Weights weights = launch.weights;
    for (size_t i = weights.size(); i < members.size(); ++i)
        weights.push_back(members[i].nominal_speed() * now.speeds.of(members[i].device));
    const uint32_t axis = shape.dimensions() - 1;
    const Cut cut = Cut::blocks(axis, apportion(shape.layers()[axis], weights));
    const bool rounds = site.varies() && !is_annotated(launch) && !options_.check_access;
    const Plan plan{shape.divide(cut, rounds ? site.rounding : exactly)};
    if (rounds) site.rounding = plan.division->rounding;
    if (can_run(site, shape, plan, planner_)) return {Partition::Kind::blocks, plan};
    const Division& division = *plan.division;
    if (!division.mergeable && !division.runs_whole)
        fail(CL_INVALID_KERNEL_ARGS, "{} cannot be split: {}", launch.kernel().name, division.overlap->text);
    return {Partition::Kind::local, {shape.whole(), cut.pieces.front().member}, division.overlap};
}

Choice Partitioner::for_one_device(const Launch& launch, const Occurrence& occurrence, uint64_t signature,
                                   const Situation& now) {
    static const LimitRef one_gpu = limit_of("the members share one device, so splitting gains nothing");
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
        return chooser_.choose(occurrence, bindings, *history_.loop_of(signature), now);
    }
    LimitRef limit = why_never_split(launch, occurrence.shape.get(), options_.policy);
    if (!limit && !are_several(members)) limit = one_gpu;
    if (!limit) {
        Weights weights = now.weights(members);
        for (double& weight : weights) weight = weight > 0 ? 1 : 0;
        const Rounding rounding = site.varies() && !options_.check_access ? site.rounding : exactly;
        const Partition widest = widest_partition(*occurrence.shape, occurrence.shape->by_work(weights), rounding);
        const Plan plan = *apply(widest, *occurrence.shape, occurrence.roots, now, rounding);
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

Partitioner::Decision Partitioner::decide(Launch& launch, const Turn& turn) {
    const Kernel& kernel = launch.kernel();
    Decision decision;
    const auto ticket_for = [&](Choice choice) {
        ++in_flight_;
        return std::make_shared<Ticket>(Ticket{.kernel = launch.code->kernel(),
                                               .target = launch.target,
                                               .plan = std::move(choice.plan),
                                               .limit = std::move(choice.limit),
                                               .decided = turn.now,
                                               .lane = turn.lane});
    };
    // A device that has all of a launch's buffers needs no word on which bytes it touches.
    if (launch.target == Target::device &&
        (kernel.summaries.empty() || (options_.check_access && !is_annotated(launch)) ||
         has_arguments(planner_, kernel.members.front().device, launch.whole.bindings, launch.alone))) {
        if (options_.tally) decision.ticket = ticket_for({});
        return decision;
    }

    KernelState& state = state_of(launch);
    choose_group(state, launch);
    if (options_.policy != SplitPolicy::never && !is_annotated(launch)) unroll_grid_stride(launch);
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
    const Situation present = situation(*speeds);
    std::optional<Choice> fitted =
        launch.target == Target::device ? std::nullopt : by_memory(launch, occurrence, present);
    Choice choice = fitted                            ? *fitted
                    : launch.target == Target::device ? Choice{.plan = {occurrence.shape->whole()}}
                    : launch.target == Target::queues ? for_queues(launch, occurrence, present)
                                                      : for_one_device(launch, occurrence, signature, present);
    if (occurrence.shape->launches == 0 && is_annotated(launch))
        state.annotations.check(*occurrence.shape, choice.plan.is_whole() ? Cut::whole(0) : choice.plan.division->cut);
    if (await_builds(launch, occurrence, choice, decision)) return decision;

    delayed_ = nullptr;
    site.unawaited = in_flight_ > 0 || was_delayed ? site.unawaited + 1 : 0;
    site.new_shapes = occurrence.shape->launches++ == 0 ? site.new_shapes + 1 : 0;
    state.new_shapes = site.new_shapes;
    site.last_choice = choice;
    const TicketRef& ticket = decision.ticket = ticket_for(std::move(choice));
    ticket->site = occurrence.site;
    ticket->shape = occurrence.shape;
    if (site.inspections) rest_on_pattern(launch, *ticket, std::move(watch));
    const uint32_t way = 1U << Timings::way_of(ticket->plan);
    ticket->first = (std::exchange(site.ways_launched, site.ways_launched | way) & way) == 0;
    if (ticket->plan.is_whole() && launch.target == Target::one_device)
        usual_ = kernel.members[ticket->plan.member].device;
    const bool learns = launch.target == Target::queues
                            ? launch.weights.empty() && kernel.members.size() > 1
                            : launch.target == Target::one_device && splits_by_cost(kernel.members);
    if (learns && !fitted && !launch.whole.indirect) {
        ticket->speeds = speeds;
        ticket->speeds_era = speeds->era();
        enter(ticket, launch, std::move(occurrence), signature);
    }
    ++site.launches;
    return decision;
}

// Says whether the launch is timed, and puts one of the one device into the history.
void Partitioner::enter(const TicketRef& ticket, const Launch& launch, Occurrence&& occurrence, uint64_t signature) {
    Site& site = *occurrence.site;
    const bool for_queues = launch.target == Target::queues;
    const Plan& plan = ticket->plan;
    const bool tells_speeds = for_queues || (!plan.is_whole() && site.expected >= least_telling_time);
    const bool is_long = for_queues || site.expected >= long_launch;
    const Timings::Way way = Timings::way_of(plan);
    site.launches_of_way = std::exchange(site.way, way) == way ? site.launches_of_way + 1 : 0;
    const bool learning = for_queues ? site.launches < first_timed_of_queues
                                     : site.launches_of_way < first_timed && site.timings.samples(way) < first_timed;
    ticket->timed =
        learning || site.launches % (is_long ? timing_interval_of_long : timing_interval) == 0 ||
        (tells_speeds && ticket->speeds->wants_times() && site.last_timed.expired() && site.launches % 2 == 0);
    if (ticket->timed) site.last_timed = ticket;
    if (for_queues) return;

    const double guess = plan.division ? whole_guess(*ticket->shape, plan) : site.guess;
    ticket->one_member = 2 * empty_command + guess * site.timings.factor(Timings::whole);
    ticket->gathering =
        static_cast<double>(bytes_of(launch.whole.bindings)) / link_speed(planner_, launch.kernel().members);
    ticket->expected = site.expected;
    site.elapsed += site.expected;
    ticket->loop = history_.add(signature, std::move(occurrence), ticket->expected);
    ticket->audit_era = ticket->loop->audit.era();

    if (!plan.division) return;
    const TicketRef gate = gate_.ticket.lock();
    if (gate && gate->lane == ticket->lane) ++gate_.launches_since;
    else gate_ = {ticket};
    ticket->awaited = !gate;
}

std::vector<Task> Partitioner::tasks_of(Launch& launch, Ticket* ticket, Workspace& workspace) {
    const auto take_whole = [&] {
        return ticket != nullptr && ticket->watch ? task::Launch(launch.whole) : std::move(launch.whole);
    };
    if (ticket == nullptr || ticket->plan.is_whole()) {
        std::vector<Task> tasks;
        Task& task = tasks.emplace_back(whole_task(launch, take_whole(), ticket != nullptr ? ticket->plan : Plan()));
        auto& whole = std::get<task::Launch>(task.action);
        // Among split launches it is one of a single piece, so that the planner can repeat it with them.
        if (ticket != nullptr && launch.target == Target::one_device && launches_ < splits_until_ &&
            !ticket->site->varies() && !launch.kernel().obstacle && !whole.indirect) {
            task::Split one;
            one.pieces.push_back({task.device, std::move(whole)});
            task.action = std::move(one);
        }
        return tasks;
    }
    splits_until_ = launches_ + most_between_splits;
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
    Occurrence occurrence;
    size_t signature = 0;
    uint64_t bytes = 0;
    for (const Task& task : tasks) {
        const Transfer transfer = transfer_of(task.action);
        boost::hash_combine(signature,
                            (task.action.index() << 8 | std::bit_width(transfer.bytes)) * 0x9E3779B97F4A7C15);
        bytes += transfer.bytes;
        if (transfer.target != RootId::none)
            occurrence = {{}, {}, {}, transfer.target, transfer.written, transfer.source};
    }
    const bool by_cost = splits_by_cost(members);
    const bool spreads = are_several(members) && options_.policy != SplitPolicy::never &&
                         !(by_cost && history_.loop_of(signature)->audit.confined());
    tasks = partition::deal(std::move(tasks), members, situation(*speeds_), spreads);
    if (tasks.size() == 1) usual_ = tasks.front().device;
    if (!by_cost || bytes == 0) return nullptr;

    const double expected = 2 * empty_command + static_cast<double>(bytes) / link_speed(planner_, members);
    const LoopRef& loop = history_.add(signature, std::move(occurrence), expected);
    ++in_flight_;
    return std::make_shared<Ticket>(Ticket{.target = Target::one_device,
                                           .loop = loop,
                                           .audit_era = loop->audit.era(),
                                           .expected = expected,
                                           .one_member = expected,
                                           .decided = now});
}

void Partitioner::learn(const Ticket& ticket, std::span<const KernelTime> kernels) {
    Site& site = *ticket.site;
    Shape& shape = *ticket.shape;
    const Plan& plan = ticket.plan;
    const Members& members = ticket.kernel->members;
    // The pieces come first, and those of a check or a merge after or before them.
    if (kernels.size() < plan.pieces() || ticket.check) return;
    std::vector<KernelTime> times(kernels.begin(), kernels.end());
    std::ranges::sort(times, {}, &KernelTime::step);

    std::vector<Speeds::Piece> pieces;
    double longest_guess = 0;
    double longest = 0;
    double guessed = 0;
    double summed = 0;
    for (size_t piece = 0; piece < plan.pieces(); ++piece) {
        const Member& member = members[plan.member_of(piece)];
        const auto busy = static_cast<double>(times[piece].busy);
        if (ticket.target == Target::queues) {
            const uint64_t groups = plan.division ? plan.division->pieces[piece].groups : 0;
            pieces.push_back({member.device, static_cast<double>(groups) / member.nominal_speed(), busy});
            continue;
        }
        const double expected = std::max<double>(guess(shape, plan, piece), 100);
        const double taken = std::max(busy - empty_command, busy / 4) * ticket.speeds->of(member.device);
        if (busy >= least_telling_time && is_typical(plan, piece)) pieces.push_back({member.device, expected, busy});
        longest_guess = std::max(longest_guess, expected);
        longest = std::max(longest, taken);
        guessed += expected;
        summed += taken;
    }
    if (ticket.target == Target::one_device) {
        site.timings.record(Timings::way_of(plan), longest / longest_guess, summed / guessed);
        if (const auto state = kernels_.find(ticket.kernel.get());
            state != kernels_.end() && longest >= 10 * empty_command && site.launches > 1)
            state->second.factor = site.timings.factor(Timings::whole);
    }
    if (ticket.speeds_era != ticket.speeds->era() || 4 * pieces.size() < 3 * plan.pieces()) return;
    uint64_t written = 0;
    for (const Binding& binding : shape.bindings()) written += binding.accesses.may_write.size();
    const auto ahead = static_cast<double>(std::max<uint64_t>(site.launches, least_ahead));
    ticket.speeds->record(std::move(pieces), static_cast<double>(written) / link_speed(planner_, members), ahead);
}

std::string Partitioner::completed(Ticket& ticket, bool done, std::span<const KernelTime> kernels, Nanos now) {
    --in_flight_;
    if (ticket.inspection) {
        end_pass(ticket, done, now);
        return {};
    }
    // The time in which this command was the oldest that the devices had.
    const auto taken = static_cast<double>(now - std::max(ticket.decided, std::exchange(last_completion_, now)));
    if (!ticket.planned) return {};
    if (done && ticket.speeds && ticket.timed) learn(ticket, kernels);
    if (done && ticket.loop) {
        // Neither the compiler's time nor the check's says anything of the plan.
        const bool tells = !ticket.first && !ticket.check;
        const double surprise = tells ? std::max(taken - ticket.expected, 0.0) : 0;
        ticket.loop->elapsed += surprise;
        if (ticket.site) ticket.site->elapsed += surprise;
        const bool spread = ticket.bytes_between_nodes > 0 || !ticket.plan.is_whole();
        if (tells && ticket.audit_era == ticket.loop->audit.era())
            ticket.loop->audit.record({taken, ticket.one_member, ticket.gathering, spread}, ticket.loop->commands);
    }
    if (done && ticket.site && !ticket.plan.is_whole()) {
        // A launch that was also weighed, or that met a page fault, must not count for much.
        double& each = ticket.site->planning_a_piece;
        const double measured =
            static_cast<double>(ticket.planning) / static_cast<double>(ticket.plan.pieces() + ticket.transfers);
        each = std::max<double>(std::clamp(measured, 0.8 * each, 1.25 * each), 1_us);
    }
    if (options_.tally) report_.add(ticket, taken, kernels, situation(*speeds_));
    return done && ticket.check ? ticket.check->difference(*ticket.kernel) : std::string();
}

}  // namespace flotilla::partition
