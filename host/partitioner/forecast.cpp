#include "host/partitioner/forecast.hpp"

#include "host/partitioner/costs.hpp"
#include "host/partitioner/imagined_cluster.hpp"
#include "host/planner/period.hpp"
#include "host/planner/planner.hpp"
#include "runtime/base/limits.hpp"

namespace flotilla::partition {
namespace {

constexpr size_t samples_outside_loops = 16;
constexpr size_t most_timed_sites = 4096;
// Weighing is slow, so it is done again only once the time has grown by so much.
constexpr double growth_of_a_loop = 4;
constexpr double growth_of_the_rest = 1.25;

}  // namespace

void Forecast::add(uint64_t signature, const Occurrence& command, const Launch* launch, Ticket* ticket) {
    Sample sample{command};
    if (launch != nullptr) {
        sample.kernel = launch->code->kernel();
        sample.launch = *launch;
        sample.launch.code = nullptr;
        for (const RootId root : command.roots) sample.roots.push_back(planner_.storage().root(root).shape);
    }
    latest_.push_back(std::make_shared<const Sample>(std::move(sample)));
    if (latest_.size() > 2 * longest_period) latest_.pop_front();

    const Loop& loop = *history_.add(signature, command, 0);
    const uint64_t id = accounts_.size() < limits::tallied_loops || accounts_.contains(loop.id) ? loop.id : 0;
    Account& account = accounts_[id];
    if (ticket != nullptr) ticket->forecast_account = id;
    if (id != 0 && account.samples.empty()) {
        account.round = std::min(loop.commands, latest_.size());
        account.samples.assign(latest_.end() - static_cast<ptrdiff_t>(std::min(2 * account.round, latest_.size())),
                               latest_.end());
    } else if (id == 0 && ticket != nullptr) {
        ticket->sample = latest_.back();
    }
}

void Forecast::completed(const Ticket& ticket, std::span<const KernelTime> kernels) {
    if (!ticket.forecast_account || kernels.size() < ticket.plan.pieces()) return;
    // The pieces come before the kernels that merge them.
    std::vector<KernelTime> pieces(kernels.begin(), kernels.end());
    std::ranges::sort(pieces, {}, &KernelTime::step);
    double busy = 0;
    for (const KernelTime& piece : std::span(pieces).first(ticket.plan.pieces()))
        busy += static_cast<double>(piece.busy);

    if (times_.size() == most_timed_sites) times_.clear();
    Times& times = times_[ticket.site.get()];
    // A site's first launch may have waited for the driver's compiler.
    if (std::exchange(times.site, ticket.site) && times.launches == 1) times.guessed = times.measured = 0;
    ++times.launches;
    times.guessed += std::max(whole_guess(*ticket.shape, ticket.plan), 1.0);
    times.measured += std::max(busy - empty_command * static_cast<double>(ticket.plan.pieces()), busy / 4);

    const bool is_loop = *ticket.forecast_account != 0;
    Account& account = accounts_.at(*ticket.forecast_account);
    if (ticket.sample) {
        if (account.samples.size() == samples_outside_loops) account.samples.erase(account.samples.begin());
        account.samples.push_back(std::static_pointer_cast<const Sample>(ticket.sample));
        account.round = account.samples.size();
    }
    account.one_member += busy;
    changed_ = true;
    if (account.one_member >= account.weighed_at * (is_loop ? growth_of_a_loop : growth_of_the_rest))
        weigh(account, is_loop);
}

void Forecast::weigh(Account& account, bool is_loop) const {
    account.weighed_at = account.one_member;
    account.verdicts.clear();
    for (const uint32_t members : request_.members)
        account.verdicts.push_back(
            weigh_on(members, request_, {account.samples, account.round, is_loop, times_, planner_.storage()}));
}

std::vector<control::ForecastTally> Forecast::take() {
    std::vector<control::ForecastTally> tallies;
    for (size_t i = 0; changed_ && i < request_.members.size(); ++i) {
        control::ForecastTally& tally = tallies.emplace_back(control::ForecastTally{request_.members[i]});
        for (const auto& [id, account] : accounts_) {
            if (account.verdicts.empty()) continue;
            const Verdict& verdict = account.verdicts[i];
            const auto time = static_cast<Nanos>(verdict.ratio * account.one_member);
            control::ForecastTally part{tally.members, static_cast<Nanos>(account.one_member), time,
                                        verdict.limiting_kernel, verdict.limit};
            part.limit.time = time;
            tally.add(part);
        }
    }
    changed_ = false;
    return tallies;
}

}  // namespace flotilla::partition
