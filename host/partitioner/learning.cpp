// The partitioner's part that has launches timed, holds later ones back for those times, and learns from them.
#include "host/partitioner/costs.hpp"
#include "host/partitioner/partitioner.hpp"
#include "host/planner/planner.hpp"

namespace flotilla::partition {
namespace {

using Target = Launch::Target;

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

uint64_t bytes_of(const std::vector<Binding>& bindings) {
    uint64_t bytes = 0;
    for (const Binding& binding : bindings) bytes += binding.view.size();
    return bytes;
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

}  // namespace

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
                   (site.varies() && site.last_choice.plan.division ? most_ahead_if_all_differ : gate_.most_ahead)
               ? command_of(gate_.ticket)
               : std::weak_ptr<Command>();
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

    const double guess = plan.division || (is_long && site.varies()) ? whole_guess(*ticket->shape, plan) : site.guess;
    ticket->one_member = 2 * empty_command + guess * site.timings.factor(Timings::whole);
    ticket->gathering =
        static_cast<double>(bytes_of(launch.whole.bindings)) / link_speed(planner_, launch.kernel().members);
    ticket->expected = site.expected;
    site.elapsed += site.expected;
    ticket->loop = history_.add(signature, std::move(occurrence), ticket->expected);
    ticket->loop_era = ticket->loop->era();

    // A trial on one member must not outlast its verdict either.
    if (!plan.division && !ticket->loop->audit.confined()) return;
    const TicketRef gate = gate_.ticket.lock();
    const uint64_t tried = site.launches_of_way * std::max<uint64_t>(ticket->loop->sites, 1);
    if (gate && gate->lane == ticket->lane) ++gate_.launches_since;
    else gate_ = {ticket, std::clamp(tried, least_ahead, most_ahead)};
    ticket->awaited = !gate;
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
    if (ticket.pass) {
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
        // A CPU's rank moves bytes with the cores that run its kernels, so nothing overlaps there.
        const bool awaits_halo =
            ticket.bytes_between_nodes > 0 && !ticket.plan.is_whole() && !ticket.kernel->members.front().cpu;
        if (ticket.replayed && ticket.site) ticket.site->awaits_halo = awaits_halo;
        if (Loop& loop = *ticket.loop; tells && ticket.loop_era == loop.era()) {
            loop.audit.record({taken, ticket.one_member, ticket.gathering, spread}, loop.commands);
            if (ticket.replayed && loop.id != 0) loop.edges.record(taken, awaits_halo, loop.commands);
        }
    }
    if (const uint64_t parts = ticket.plan.pieces() + ticket.transfers; done && ticket.site && parts > 1) {
        // A launch that was also weighed, that met a page fault or that fell between two replays must not count for
        // much.
        double& each = ticket.site->planning_a_piece;
        const double measured = static_cast<double>(ticket.planning) / static_cast<double>(parts);
        const double least = ticket.replayed ? replaying_a_piece(parts) : std::max(0.8 * each, 1.0 * 1_us);
        each = std::min(std::max(measured, least), 1.25 * each);
    }
    if (done && forecast_) forecast_->completed(ticket, kernels);
    if (options_.tally) report_.add(ticket, taken, kernels, situation(*speeds_));
    return done && ticket.check ? ticket.check->difference(*ticket.kernel) : std::string();
}

}  // namespace flotilla::partition
