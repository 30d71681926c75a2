#include "host/partitioner/report.hpp"

#include <bit>

#include "host/partitioner/costs.hpp"
#include "host/partitioner/explanation.hpp"
#include "runtime/base/limits.hpp"

namespace flotilla::partition {
namespace {

constexpr size_t most_quotes = 4096;
constexpr size_t most_counted_plans = 16384;
constexpr size_t named_parts = 4;

LimitRef limit_of(const Ticket& ticket) {
    if (ticket.limit || ticket.plan.is_whole()) return ticket.limit;
    return limit_of_split(*ticket.plan.division);
}

// A program that counts its work-groups by the compute units has fewer than the members could use.
bool is_sized_by_units(const Ticket& ticket) {
    const Members& members = ticket.kernel->members;
    return ticket.shape && !ticket.kernel->obstacle &&
           ticket.shape->groups() < members.size() * members.front().units &&
           ticket.shape->groups() % members.front().units == 0;
}

}  // namespace

const Report::Way& Report::Part::usual() const {
    return std::ranges::max_element(ways, {}, [](const auto& entry) { return entry.second.taken; })->second;
}

std::string Report::quote(const Kernel& kernel, const Limit& limit) {
    if (limit.place.line == 0 || !kernel.quote) return {};
    if (quotes_.size() == most_quotes) quotes_.clear();
    const auto [found, is_new] = quotes_.try_emplace(text("{} {}", kernel.name, limit.text));
    if (is_new) found->second = kernel.quote(limit.place);
    return found->second;
}

// An explanation costs more than a launch, so only the first launch and those at the powers of eight get one.
control::PlanTally Report::plan_of(const Ticket& ticket, double taken, const Situation& situation) {
    control::PlanTally plan{plan_id_of(ticket), 1, static_cast<Nanos>(taken), ticket.bytes_between_nodes};
    if (launches_.size() == most_counted_plans) launches_.clear();
    const uint64_t count = ++launches_[plan.id];
    if (std::has_single_bit(count) && std::countr_zero(count) % 3 == 0) plan.example = explain(ticket, situation);
    return plan;
}

void Report::add(const Ticket& ticket, double taken, std::span<const KernelTime> kernels, const Situation& situation) {
    if (!ticket.kernel) return add_to_loop(ticket, nullptr, taken, taken, 0);
    // The pieces come before the kernels that merge them.
    std::vector<KernelTime> pieces(kernels.begin(), kernels.end());
    std::ranges::sort(pieces, {}, &KernelTime::step);
    if (ticket.check && !pieces.empty()) pieces.erase(pieces.begin());
    pieces.resize(std::min(pieces.size(), ticket.plan.pieces()));
    double summed = 0;
    double longest = 0;
    for (const KernelTime& piece : pieces) {
        summed += static_cast<double>(piece.busy);
        longest = std::max(longest, static_cast<double>(piece.busy));
    }
    // Starting each piece is no work that one member would have had.
    const double starts = empty_command * static_cast<double>(ticket.plan.pieces() - 1);
    double one_member = pieces.empty() ? ticket.one_member : std::max(summed - starts, longest);
    // Pieces slow each other down, so the quickest that the kernel has been lately is the better guide.
    if (ticket.loop && !ticket.first && !ticket.kernel->erratic)
        one_member = std::min(one_member, std::max(ticket.one_member, longest));

    // One member would wait for the compiler too. What a first launch's bytes take to arrive is told apart by their
    // amount.
    const double moving = static_cast<double>(ticket.bytes_between_nodes);
    const double compiling = ticket.first && !pieces.empty() ? std::max(taken - longest - moving, 0.0) : 0;
    taken -= compiling;

    const bool split = ticket.plan.pieces() > 1;
    const bool of_one_device = ticket.target == Launch::Target::one_device;
    control::KernelTally& tally = kernels_.emplace_back(control::KernelTally{
        .name = ticket.kernel->name,
        .launches = 1,
        .split_launches = split ? 1U : 0U,
        .merged_launches = split && !ticket.plan.division->merges.empty() ? 1U : 0U,
        .inspections = ticket.inspected.finished,
        .most_pieces = ticket.plan.pieces(),
        .bytes_between_nodes = ticket.bytes_between_nodes + ticket.inspected.bytes_between_nodes,
        .checked_launches = ticket.check ? 1U : 0U,
        .unchecked_launches = ticket.unchecked ? 1U : 0U,
        .time = of_one_device ? static_cast<Nanos>(taken) : 0,
        .one_member = of_one_device ? static_cast<Nanos>(one_member) : 0,
        .starting = of_one_device ? static_cast<Nanos>(compiling) : 0,
        .short_of_groups = of_one_device && is_sized_by_units(ticket)
                               ? static_cast<Nanos>(std::min(taken, longest > 0 ? longest : one_member))
                               : 0,
        .may_wait = ticket.kernel->may_wait,
    });
    if (ticket.shape && ticket.target != Launch::Target::device)
        tally.plans.push_back(plan_of(ticket, taken, situation));
    const LimitRef limit = limit_of(ticket);
    if (limit)
        tally.reasons.push_back(
            {limit->text, quote(*ticket.kernel, *limit), std::max<Nanos>(static_cast<Nanos>(taken), 1)});
    add_to_loop(ticket, limit, taken, one_member, longest);
}

void Report::add_to_loop(const Ticket& ticket, const LimitRef& limit, double taken, double one_member, double longest) {
    if (!ticket.loop || ticket.loop->id == 0) return;
    const Loop& loop = *ticket.loop;
    if (loops_.size() == limits::tallied_loops && !loops_.contains(loop.family)) return;
    Account& account = loops_[loop.family];
    // The command that a loop was found by is counted twice.
    if (account.latest < loop.id) account.unmeasured += loop.found_by - 1;
    account.latest = std::max(account.latest, loop.id);
    control::LoopTally& tally = account.tally;
    tally.time += static_cast<Nanos>(taken);
    tally.one_member += static_cast<Nanos>(one_member);
    tally.in_kernels += static_cast<Nanos>(longest);
    tally.planning += ticket.planning;
    tally.bytes_between_nodes += ticket.bytes_between_nodes;
    account.replays = account.replays && (ticket.replayed || !ticket.kernel);
    if (ticket.kernel) {
        const Members& members = ticket.kernel->members;
        tally.members = std::max<uint64_t>(tally.members, std::min(ticket.plan.pieces(), members.size()));
        Part& part = account.parts[ticket.kernel.get()];
        part.kernel = ticket.kernel;
        part.taken += taken;
        part.lost += taken - one_member / static_cast<double>(members.size());
        Way& way = part.ways[Timings::way_of(ticket.plan)];
        if (way.taken == 0 || ticket.plan.pieces() > way.pieces || (limit != way.limit && taken > way.taken / 64))
            way = {describe(ticket.plan), limit, ticket.plan.pieces(), way.taken};
        way.taken += taken;
    }
    if (account.commands++ % loop.commands != 0) return;
    tally.id = loop.family;
    tally.commands = loop.commands;
    tally.measured_commands = account.commands;
    tally.rounds = (account.unmeasured + account.commands) / loop.commands;
    if (std::exchange(account.replays, true) && account.commands > 1) ++tally.replayed_rounds;
    changed_.insert(loop.family);
}

std::vector<control::LoopTally> Report::take_loops() {
    std::vector<control::LoopTally> changed;
    for (const uint64_t id : std::exchange(changed_, {})) {
        const Account& account = loops_[id];
        if (account.parts.empty()) continue;
        control::LoopTally& tally = changed.emplace_back(account.tally);
        std::vector<const Part*> parts;
        for (const auto& [kernel, part] : account.parts) parts.push_back(&part);
        const Part& worst = **std::ranges::max_element(parts, {}, &Part::lost);
        tally.limiting_kernel = worst.kernel->name;
        if (const LimitRef& limit = worst.usual().limit) tally.limit = {limit->text, quote(*worst.kernel, *limit)};
        tally.limit.time = static_cast<Nanos>(worst.lost);
        std::ranges::sort(parts, std::greater(), &Part::taken);
        for (size_t i = 0; i < std::min(parts.size(), named_parts); ++i)
            tally.plan += text("{}{} {}", i > 0 ? "; " : "", parts[i]->kernel->name, parts[i]->usual().plan);
        if (parts.size() > named_parts) tally.plan += text("; and {} more", parts.size() - named_parts);
    }
    return changed;
}

}  // namespace flotilla::partition
