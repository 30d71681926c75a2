#include "host/partitioner/measurements.hpp"

#include <fmt/ranges.h>
#include <cmath>

#include "runtime/base/clock.hpp"
#include "runtime/base/log.hpp"

namespace flotilla::partition {
namespace {

constexpr size_t timings_kept = 3;
// With only two launches to go by.
constexpr double least_early_gain = 0.25;
constexpr double least_difference = 1.35;
constexpr double cost_of_any_move = 200_us;

}  // namespace

void Timings::record(Way way, double longest, double summed) {
    const auto add = [&](Way to, double factor) {
        auto found = std::ranges::find_if(recent_, [&](const auto& entry) { return entry.first == to; });
        if (found == recent_.end()) found = recent_.insert(recent_.end(), {to, {}});
        if (found->second.size() == timings_kept) found->second.erase(found->second.begin());
        found->second.push_back(factor);
    };
    add(way, longest);
    if (way != whole) add(all_pieces, summed);
}

// Noise only ever slows a launch, and a way's first one may have waited for the driver's compiler.
double Timings::factor(Way way) const {
    double own = HUGE_VAL;
    double others = inherited_ && recent_.size() < 2 ? *inherited_ : HUGE_VAL;
    double summed = HUGE_VAL;
    for (const auto& [measured, factors] : recent_) {
        const double least = std::ranges::min(factors);
        if (measured == all_pieces) summed = least;
        else if (measured == way) own = least;
        else others = std::min(others, least);
    }
    if (own == HUGE_VAL) own = others;
    else if (samples(way) == 1) own = std::min(own, 1.5 * others);
    if (way == whole) own = std::min(own, summed);
    return own == HUGE_VAL ? 1 : own;
}

size_t Timings::samples(Way way) const {
    const auto found = std::ranges::find_if(recent_, [&](const auto& entry) { return entry.first == way; });
    return found == recent_.end() ? 0 : found->second.size();
}

// A device that had no piece keeps its standing among the others.
std::vector<double> Speeds::measured_factors() const {
    std::map<DeviceId, std::vector<double>> seen;
    for (const std::vector<Piece>& launch : recent_) {
        double known = 0;
        double measured = 0;
        for (const Piece& piece : launch) {
            known += of(piece.device);
            measured += piece.expected / piece.busy;
        }
        for (const Piece& piece : launch) seen[piece.device].push_back(piece.expected / piece.busy * known / measured);
    }
    std::vector<double> factors = factors_;
    factors.resize(std::max<size_t>(factors.size(), number(seen.rbegin()->first) + 1), 1);
    for (auto& [device, speeds] : seen) {
        std::ranges::sort(speeds);
        // Noise only ever slows a launch.
        factors[number(device)] = speeds[alike_ ? speeds.size() * 2 / 3 : speeds.size() / 2];
    }
    if (!alike_) return factors;
    std::vector<double> sorted = factors;
    std::ranges::sort(sorted);
    for (double& factor : factors) {
        factor /= sorted[sorted.size() / 2];
        if (factor > 1 / least_difference && factor < least_difference) factor = 1;
    }
    return factors;
}

void Speeds::record(std::vector<Piece> pieces, double moving_all, double ahead) {
    std::erase_if(pieces, [](const Piece& piece) { return piece.expected <= 0 || piece.busy <= 0; });
    if (pieces.size() < 2) return;
    if (recent_.size() == compared_) recent_.pop_front();
    recent_.push_back(std::move(pieces));

    std::vector<double> better = measured_factors();
    const double least = recent_.size() < compared_ ? std::max(least_early_gain, least_gain_) : least_gain_;
    const bool even = alike_ && std::ranges::count(better, 1.0) == std::ssize(better);
    bool pays = 3 * recent_.size() >= 2 * compared_;
    for (const std::vector<Piece>& launch : recent_) {
        const auto growth = [&](const Piece& piece) { return better[number(piece.device)] / of(piece.device); };
        double work = 0;
        double grown = 0;
        double rate = 0;
        for (const Piece& piece : launch) {
            work += piece.expected;
            grown += piece.expected * growth(piece);
            rate += piece.expected / piece.busy;
        }
        double taken = 0;
        double would_take = 0;
        double shift = 0;
        double moved = 0;
        for (const Piece& piece : launch) {
            taken = std::max(taken, piece.busy);
            would_take = std::max(would_take, piece.busy * growth(piece) * work / grown);
            shift += piece.expected * (growth(piece) / grown - 1 / work);
            moved += std::abs(shift);
        }
        const double gain = taken - would_take;
        // Going back to even shares must not wait for a gain that is as large.
        pays = pays && gain >= (even ? least / 3 : least) * taken &&
               gain * ahead >= cost_of_any_move + moving_all * std::min(moved, 1.0);
        doubted_ = work / rate < taken * (1 - 2 * least_gain_);
    }
    if (!pays) return;
    factors_ = std::move(better);
    log(LogLevel::debug, "the members' speeds are now taken as {:.2f}", fmt::join(factors_, " "));
    recent_.clear();
    doubted_ = false;
    ++era_;
}

}  // namespace flotilla::partition
