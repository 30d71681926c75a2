#include "extensions/one_device/chooser.hpp"

#include <cmath>
#include <numeric>
#include <set>

namespace flotilla::one_device {
namespace {

// Below these a launch runs whole without a look: once the kernel has been measured, and before.
constexpr double least_time = 25_us;
constexpr double least_unmeasured_time = 3_us;
// A guess that is off by ten times still tells the same of a launch that is longer than this.
constexpr double surely_long = 5_ms;
constexpr double time_of_a_build = 100_ms;
// What a driver measures for a kernel that does nothing.
constexpr double empty_kernel = 10_us;

constexpr uint64_t learning_launches = 4;
constexpr uint64_t timing_interval = 61;  // a prime, so that loops of any period are seen whole
constexpr uint64_t longest_review_interval = 256;
constexpr uint64_t streak_interval = 16;
constexpr size_t factors_kept = 3;
constexpr double least_gain = 0.1;

uint64_t groups_of(const split::Pieces& pieces, const split::Cut& cut, size_t piece) {
    return pieces.groups() / pieces.layers(cut.axis) * cut.pieces[piece].layers.size();
}

double guess_for(const split::Pieces& pieces, const split::Division& division, size_t piece) {
    const DeviceFacts& device = pieces.device(division.cut.pieces[piece].participant).facts();
    return compute_time(division.pieces[piece].work, groups_of(pieces, division.cut, piece), device);
}

double longest_guess(const split::Pieces& pieces, const split::Division& division) {
    double longest = 0;
    for (size_t piece = 0; piece < division.pieces.size(); ++piece)
        longest = std::max(longest, guess_for(pieces, division, piece));
    return longest;
}

double traffic_of(const split::Pieces& pieces, const split::Division& division, const Planner& planner, bool steady) {
    Traffic traffic(planner);
    const std::vector<Binding>& bindings = pieces.whole().bindings;
    for (size_t i = 0; i < bindings.size(); ++i) {
        if (division.merge_of(bindings[i].root, bindings) != nullptr) continue;
        const bool shared = division.pieces.front().accesses[i].inputs() == division.pieces.back().accesses[i].inputs();
        for (size_t piece = 0; piece < division.pieces.size(); ++piece) {
            const DeviceId member = pieces.device(division.cut.pieces[piece].participant).id();
            const Accesses& accesses = division.pieces[piece].accesses[i];
            traffic.read(member, bindings[i].root, accesses.inputs(), shared);
            if (steady) traffic.write(member, bindings[i].root, accesses.may_write);
        }
    }
    return traffic.time();
}

bool interleaves(const split::Division& division) { return std::ranges::count(division.apart, false) > 0; }

// They are spread evenly, so that each has some of its bytes from a cut for all.
split::Weights some_of(split::Weights speeds, uint64_t count) {
    split::Weights present = speeds;
    for (double& weight : present) weight = weight > 0 ? 1 : 0;
    const split::Shares chosen = split::apportion_by_position(count, present);
    for (size_t i = 0; i < speeds.size(); ++i)
        if (chosen[i] == 0) speeds[i] = 0;
    return speeds;
}

// Weights that give each piece of an even cut the same work, if its work is spread evenly within each.
split::Weights balanced(const split::Pieces& pieces, const split::Division& even, split::Weights weights) {
    std::vector<double> left;
    for (size_t piece = 0; piece < even.pieces.size(); ++piece) left.push_back(guess_for(pieces, even, piece) + 1);
    const std::vector<double> work = left;
    const double share = std::accumulate(work.begin(), work.end(), 0.0) / static_cast<double>(work.size());
    size_t from = 0;
    for (const split::Cut::Piece& piece : even.cut.pieces) {
        double& layers = weights[piece.participant] = 0;
        for (double wanted = share; wanted > 0 && from < left.size();) {
            const double taken = std::min(wanted, left[from]);
            layers += taken / work[from] * static_cast<double>(even.cut.pieces[from].layers.size());
            wanted -= taken;
            if ((left[from] -= taken) <= 0) ++from;
        }
    }
    return weights;
}

}  // namespace

Chooser::Outlook Chooser::expect(uint64_t items, bool erratic, const std::function<double()>& guess) {
    const std::lock_guard lock(mutex_);
    ++enqueued_;
    Outlook outlook;
    if (short_streak_ >= streak_interval && items <= streak_items_ && ++short_streak_ % streak_interval != 0)
        return outlook;
    outlook.guess = guess();
    outlook.time = outlook.guess * factor_.value_or(1);
    outlook.may_gain = factor_ ? outlook.time >= least_time : erratic || outlook.time >= least_unmeasured_time;
    outlook.learns = outlook.may_gain && enqueued_ <= learning_launches && (erratic || outlook.time < surely_long);
    outlook.timed = enqueued_ <= learning_launches || enqueued_ % timing_interval == 0;
    if (outlook.may_gain) short_streak_ = 0;
    else if (short_streak_ < streak_interval) ++short_streak_;
    streak_items_ = items;
    return outlook;
}

bool Chooser::is_worth_waiting(const Outlook& outlook) {
    const std::lock_guard lock(mutex_);
    return (time_without_builds_ += outlook.time) >= time_of_a_build;
}

// Noise only ever slows a launch.
double Chooser::factor_of(Way way) const {
    const auto found = experience_.find(way);
    if (found == experience_.end() || found->second.factors.empty()) return factor_.value_or(1);
    return std::ranges::min(found->second.factors);
}

void Chooser::record(Way way, double guess, Nanos busy) {
    const std::lock_guard lock(mutex_);
    std::deque<double>& factors = experience_[way].factors;
    factors.push_back(std::max(static_cast<double>(busy) - empty_kernel, 1.0 * 1_us) / std::max(guess, 1.0 * 1_us));
    if (factors.size() > factors_kept) factors.pop_front();
    const double before = factor_.value_or(1);
    factor_ = factor_of(way);
    if (*factor_ > 2 * before || *factor_ < before / 2) next_review_ = short_streak_ = 0;
}

// What moves now moves once for all launches to come, of which as many are expected as there have been. What moves at
// each launch shows only when a way has been taken.
Chooser::Candidate Chooser::try_way(const Options& options, uint32_t axis, split::Weights weights,
                                    const Planner& planner) {
    const split::Pieces& pieces = options.pieces;
    const split::DivisionRef division =
        pieces.divide(split::Cut::of(axis, split::apportion_by_position(pieces.layers(axis), weights)));
    Candidate candidate{{axis, division->pieces.size()}, std::move(weights), division, HUGE_VAL};
    if (!division->mergeable || division->pieces.size() < 2) return candidate;
    const auto known = experience_.find(candidate.way);
    const double traffic = std::max(traffic_of(pieces, *division, planner, false) / static_cast<double>(enqueued_),
                                    known != experience_.end() ? known->second.traffic : 0);
    const Site& last = planner.storage().device(pieces.device(division->cut.pieces.back().participant).id()).site;
    const Site& first = planner.storage().device(pieces.device(0).id()).site;
    // Short rows waste cache lines, and cost more to keep track of.
    candidate.time = longest_guess(pieces, *division) * factor_of(candidate.way) * (interleaves(*division) ? 1.15 : 1) +
                     overhead_of(*division, planner.meter().speed(first.machine != last.machine)) + traffic;
    return candidate;
}

Chooser::Candidate Chooser::best_split(const Options& options, const Outlook& outlook, const Planner& planner) {
    const split::Pieces& pieces = options.pieces;
    const auto members =
        static_cast<uint64_t>(std::ranges::count_if(options.speeds, [](double speed) { return speed > 0; }));
    Candidate best{.time = HUGE_VAL};
    const auto consider = [&](uint32_t axis, split::Weights weights) {
        Candidate candidate = try_way(options, axis, std::move(weights), planner);
        if (!best.division || candidate.time < best.time) best = std::move(candidate);
    };
    for (uint32_t axis = pieces.whole().call.dimensions; axis-- > 0;)
        if (pieces.layers(axis) > 1) consider(axis, options.speeds);

    // Fewer pieces do as well if the longest is no longer, and better where each costs more than it saves.
    const uint32_t axis = best.way.first;
    const uint64_t layers = pieces.layers(axis);
    const uint64_t all = std::min(members, layers);
    const double each = overhead_of(*best.division, 1) / static_cast<double>(all);
    const auto thrifty = static_cast<uint64_t>(std::sqrt(outlook.guess * factor_of(whole) / each));
    for (const uint64_t count : std::set{(layers - 1) / ((layers - 1) / all + 1) + 1, std::max<uint64_t>(thrifty, 2)})
        if (count < all) consider(axis, some_of(options.speeds, count));

    const split::DivisionRef even = best.division;
    if (longest_guess(pieces, *even) * static_cast<double>(even->pieces.size()) > 1.25 * outlook.guess &&
        layers >= 2 * even->pieces.size())
        consider(axis, balanced(pieces, *even, best.weights));
    return best;
}

void Chooser::review(const Options& options, const Outlook& outlook, const Planner& planner) {
    const bool comparable = outlook.guess < 1.5 * reviewed_guess_ && reviewed_guess_ < 1.5 * outlook.guess &&
                            reviewed_speeds_ == options.speeds;
    // A way is tried again in the end, since its traffic may have been another kernel's doing.
    for (auto& [way, experience] : experience_) experience.traffic *= comparable ? 0.9 : 0.5;
    const bool has_way = decided_ > 0 && reviewed_speeds_ == options.speeds;
    Candidate present{.time = HUGE_VAL};
    if (has_way && way_ == whole) {
        experience_[whole].traffic = options.traffic_of_whole(true);
    } else if (has_way && options.pieces.layers(way_.first) > 1) {
        const split::DivisionRef division = try_way(options, way_.first, weights_, planner).division;
        experience_[{way_.first, division->pieces.size()}].traffic =
            traffic_of(options.pieces, *division, planner, true);
        present = try_way(options, way_.first, weights_, planner);
    }
    const double traffic =
        std::max(options.traffic_of_whole(false) / static_cast<double>(enqueued_), experience_[whole].traffic);
    const double breadth = sweep_.breadth(planner);
    Candidate best{.time = (outlook.guess * factor_of(whole) + traffic) / breadth};
    if (has_way && way_ == whole) present = best;

    Candidate split = best_split(options, outlook, planner);
    const std::string& overlap = split.division->overlap;
    why_whole_ = !split.division->mergeable ? overlap
                 : !overlap.empty()         ? text("{}, and merging would cost more than splitting gains", overlap)
                 : breadth > 1 ? "its launches run side by side instead, each on the member that has its bytes"
                 : outlook.time < 4 * least_time ? std::string(too_short)
                                                 : "moving its bytes would cost more than splitting gains";
    if (split.time < best.time) best = std::move(split);
    if (best.time > present.time * (1 - least_gain)) best = std::move(present);

    const bool changed = best.way != way_;
    way_ = best.way;
    weights_ = std::move(best.weights);
    reviewed_guess_ = outlook.guess;
    reviewed_speeds_ = options.speeds;
    next_review_ =
        decided_ + (changed || decided_ < learning_launches ? 1 : std::min(decided_, longest_review_interval));
}

Chooser::Decision Chooser::decide(const Options& options, const Outlook& outlook, const Planner& planner) {
    const std::lock_guard lock(mutex_);
    const split::Pieces& pieces = options.pieces;
    if (decided_ >= next_review_ || outlook.guess > 1.5 * reviewed_guess_ || reviewed_guess_ > 1.5 * outlook.guess ||
        reviewed_speeds_ != options.speeds || pieces.layers(way_.first) < std::min<uint64_t>(way_.second, 2))
        review(options, outlook, planner);
    ++decided_;
    if (way_ == whole) return {nullptr, why_whole_, whole, outlook.guess};

    const split::Plan plan{
        pieces.divide(split::Cut::of(way_.first, split::apportion_by_position(pieces.layers(way_.first), weights_)))};
    const split::Division& division = *plan.division;
    if (!division.merges.empty()) want_merger();
    if (std::string lack = pieces.lacks(plan); !lack.empty()) {
        next_review_ = std::min(next_review_, decided_ + streak_interval);
        return {nullptr, std::move(lack), whole, outlook.guess};
    }
    return {plan.division, {}, way_, outlook.timed ? longest_guess(pieces, division) : 0};
}

}  // namespace flotilla::one_device
