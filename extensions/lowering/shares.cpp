#include "extensions/lowering/shares.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>
#include <utility>

namespace flotilla::split {
namespace {

constexpr size_t launches_compared = 3;
// Smaller gains than these are taken for noise: with two launches to go by, and with all.
constexpr double least_early_gain = 0.25;
constexpr double least_gain = 0.06;
// A cautious price for a move between ranks.
constexpr double nanos_per_byte = 1;
constexpr double nanos_per_move = 200_us;
// A kernel is expected to be launched as often again as it has been, and this often at least.
constexpr uint64_t least_launches_ahead = 8;

double sum_of(const Weights& weights) { return std::accumulate(weights.begin(), weights.end(), 0.0); }

double time_of(const Shares& shares, const Weights& speeds, const Workload& workload) {
    double longest = 0;
    for (size_t i = 0; i < shares.size(); ++i)
        longest = std::max(longest, static_cast<double>(shares[i]) * workload.items_per_layer / speeds[i]);
    return longest;
}

uint64_t layers_changing_hands(const Shares& before, const Shares& after) {
    uint64_t kept = 0;
    uint64_t old_end = 0;
    uint64_t new_end = 0;
    for (size_t i = 0; i < before.size(); ++i) {
        const uint64_t begin = std::max(old_end, new_end);
        old_end += before[i];
        new_end += after[i];
        kept += std::max(begin, std::min(old_end, new_end)) - begin;
    }
    return old_end - kept;
}

// Of two speeds it takes the higher, since noise only ever slows a launch.
Weights median_speeds(const std::deque<Weights>& launches) {
    Weights medians;
    for (size_t i = 0; i < launches.front().size(); ++i) {
        Weights seen;
        for (const Weights& launch : launches) seen.push_back(launch[i]);
        std::sort(seen.begin(), seen.end());
        medians.push_back(seen[seen.size() / 2]);
    }
    return medians;
}

}  // namespace

Shares apportion(uint64_t layers, const Weights& weights) {
    const long double total = std::accumulate(weights.begin(), weights.end(), 0.0L);
    Shares shares;
    shares.reserve(weights.size());
    uint64_t left = layers;
    for (const double weight : weights) {
        shares.push_back(std::min(left, static_cast<uint64_t>(weight / total * layers)));
        left -= shares.back();
    }
    const auto end_with_one_more = [&](size_t i) {
        return weights[i] > 0 ? static_cast<double>(shares[i] + 1) / weights[i] : HUGE_VAL;
    };
    using Bid = std::pair<double, size_t>;
    std::priority_queue<Bid, std::vector<Bid>, std::greater<>> bids;
    for (size_t i = 0; left > 0 && i < shares.size(); ++i) bids.emplace(end_with_one_more(i), i);
    for (; left > 0; --left) {
        const size_t best = bids.top().second;
        bids.pop();
        ++shares[best];
        bids.emplace(end_with_one_more(best), best);
    }
    return shares;
}

Shares apportion_by_position(uint64_t layers, const Weights& weights) {
    const long double total = std::accumulate(weights.begin(), weights.end(), 0.0L);
    Shares shares;
    shares.reserve(weights.size());
    long double so_far = 0;
    uint64_t cut = 0;
    for (const double weight : weights) {
        so_far += weight;
        const auto next = std::min(layers, static_cast<uint64_t>(std::roundl(so_far / total * layers)));
        shares.push_back(next - std::exchange(cut, next));
    }
    return shares;
}

Shares Balancer::next(const Workload& workload, Ticket& ticket) {
    ++launches_;
    if (std::exchange(has_new_speeds_, false) && speeds_.size() >= 2) reconsider(workload);
    Shares shares = apportion(workload.layers, weights_);
    ticket = {era_};
    ticket.items.reserve(shares.size());
    for (const uint64_t share : shares) ticket.items.push_back(static_cast<double>(share) * workload.items_per_layer);
    return shares;
}

void Balancer::reconsider(const Workload& workload) {
    Weights measured = median_speeds(speeds_);
    const Shares current = apportion(workload.layers, weights_);
    const Shares better = apportion(workload.layers, measured);
    const double least = speeds_.size() < launches_compared ? least_early_gain : least_gain;
    const double price = nanos_per_move + nanos_per_byte * workload.bytes_per_layer *
                                              static_cast<double>(layers_changing_hands(current, better));
    const auto ahead = static_cast<double>(std::max(launches_, least_launches_ahead));
    for (const Weights& speeds : speeds_) {
        const double taken = time_of(current, speeds, workload);
        const double gain = taken - time_of(better, speeds, workload);
        if (gain < least * taken || gain * ahead < price) return;
    }
    weights_ = std::move(measured);
    speeds_.clear();
    ++era_;
}

void Balancer::record(const Ticket& ticket, const std::vector<Nanos>& busy) {
    if (ticket.era != era_ || ticket.items.size() != weights_.size()) return;
    Weights speeds(weights_.size());
    double weight_that_ran = 0;
    for (size_t i = 0; i < speeds.size(); ++i) {
        if (ticket.items[i] == 0) continue;
        if (busy[i] <= 0) return;
        speeds[i] = ticket.items[i] / static_cast<double>(busy[i]);
        weight_that_ran += weights_[i];
    }
    // One that had no share keeps its standing among the others.
    const double speed_per_weight = sum_of(speeds) / weight_that_ran;
    for (size_t i = 0; i < speeds.size(); ++i)
        if (ticket.items[i] == 0) speeds[i] = weights_[i] * speed_per_weight;

    if (speeds_.size() == launches_compared) speeds_.pop_front();
    speeds_.push_back(std::move(speeds));
    has_new_speeds_ = true;
}

bool Balancer::wants_times() const { return speeds_.size() < launches_compared; }

}  // namespace flotilla::split
