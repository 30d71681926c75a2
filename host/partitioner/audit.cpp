#include "host/partitioner/audit.hpp"

#include <algorithm>
#include <utility>

#include "runtime/base/clock.hpp"
#include "runtime/base/log.hpp"

namespace flotilla::partition {
namespace {

constexpr double shortest_window = 1_ms;
constexpr size_t windows_compared = 3;
constexpr double noise = 1.05;
constexpr double share_for_trials = 0.02;
// Pieces that share a machine's memory bus can add up to twice the time of one member.
constexpr double surely_quicker = 0.5;

}  // namespace

void Audit::record(const Command& command, size_t commands_in_a_round) {
    if (command.spread && !was_judged(command.one_member)) {
        ratio_when_confined_.reset();
        if (confined_) change_sides(command.taken / command.one_member);
    }
    window_.taken += command.taken;
    window_.one_member += command.one_member;
    window_.gathering = std::max(window_.gathering, command.gathering);
    window_.spread = window_.spread || command.spread;
    longest_ = std::max(longest_, command.one_member);
    if (++commands_ % commands_in_a_round != 0 || std::max(window_.taken, window_.one_member) < shortest_window) return;
    if (latest_.size() == windows_compared) latest_.erase(latest_.begin());
    latest_.push_back({window_.taken / window_.one_member, std::exchange(longest_, 0)});
    credit_ += share_for_trials * window_.taken;
    if (!confined_ && !window_.spread) latest_.clear();
    if (latest_.size() == windows_compared) judge();
    window_ = {};
    commands_ = 0;
}

// Noise only ever slows a window. What a plan loses counts towards a trial in full, so that a loop never loses much
// more than gathering it costs.
void Audit::judge() {
    const double ratio = std::ranges::min(latest_, {}, &Window::ratio).ratio;
    longest_judged_ = std::ranges::max(latest_, {}, &Window::longest).longest;
    const auto trial_at = [&](double other) {
        return window_.gathering * (other > ratio ? 2 : 1) +
               (windows_compared + 1) * window_.one_member * std::max(other - ratio, 0.0);
    };
    if (confined_) {
        ratio_when_confined_ = ratio;
        const double doubling = static_cast<double>(uint64_t{1} << std::min<uint64_t>(era_ / 2, 20));
        if (ratio > noise * ratio_when_spread_ ||
            credit_ >= doubling * (shortest_window + trial_at(ratio_when_spread_)))
            change_sides(ratio);
        return;
    }
    ratio_when_spread_ = ratio;
    const double confined = ratio_when_confined_.value_or(1);
    if (ratio <= (ratio_when_confined_ ? noise * confined : surely_quicker)) return;
    credit_ += window_.one_member * std::max(ratio - confined, 0.0);
    if (credit_ >= trial_at(confined)) change_sides(ratio);
}

void Audit::change_sides(double ratio) {
    confined_ = !confined_;
    log(LogLevel::debug, "a loop that took {:.2f} of one member's time goes to {}", ratio,
        confined_ ? "one member" : "all members");
    ++era_;
    latest_.clear();
    credit_ = 0;
}

}  // namespace flotilla::partition
