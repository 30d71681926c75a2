#include "host/partitioner/candidates.hpp"

#include <cmath>
#include <numeric>
#include <set>

#include "host/partitioner/costs.hpp"
#include "host/planner/planner.hpp"

namespace flotilla::partition {
namespace {

using enum Partition::Kind;

// A shorter launch gains nothing from a cut of its own, though it may from following its bytes.
constexpr double least_time_to_cut = 25_us;
constexpr size_t least_members_for_tiles = 16;

uint64_t count_of(const Weights& weights) {
    return static_cast<uint64_t>(std::ranges::count_if(weights, [](double weight) { return weight > 0; }));
}

// Weights that give each member work by its speed, if the work is spread evenly within each piece of `plan`.
Weights balanced(Shape& shape, const Plan& plan, uint32_t axis, Weights weights) {
    std::vector<double> work;
    for (size_t piece = 0; piece < plan.pieces(); ++piece) work.push_back(guess(shape, plan, piece) + 1);
    const double for_each_weight =
        std::accumulate(work.begin(), work.end(), 0.0) / std::accumulate(weights.begin(), weights.end(), 0.0);
    std::vector<double> left = work;
    size_t from = 0;
    for (double& weight : weights) {
        for (double wanted = std::exchange(weight, 0) * for_each_weight; wanted > 0 && from < left.size();) {
            const analysis::Groups& groups = plan.division->cut.pieces[from].groups;
            const double taken = std::min(wanted, left[from]);
            weight += taken / work[from] * static_cast<double>(groups.end[axis] - groups.begin[axis]);
            wanted -= taken;
            if ((left[from] -= taken) <= 0) ++from;
        }
    }
    return weights;
}

// Where the work is uneven, as in a triangle or behind a guard. Each round sees more closely where it lies.
std::optional<Partition> balanced_blocks(const Site& site, Shape& shape, uint32_t axis, const Weights& weights) {
    if (shape.pattern() && shape.pattern()->blocks.axis == axis)
        if (Weights even = shape.by_work(weights); even != weights) return Partition{blocks, axis, std::move(even)};
    std::optional<Partition> best;
    const auto members = static_cast<double>(count_of(weights));
    for (int round = 0; round < 3 && shape.layers()[axis] >= 2 * count_of(weights); ++round) {
        const Shares shares = apportion(shape.layers()[axis], best ? best->weights : weights);
        const Plan plan = plan_of(Cut::blocks(axis, shares), shape, site.rounding_for_trials());
        double longest = 0;
        double sum = 0;
        for (size_t piece = 0; piece < plan.pieces(); ++piece) {
            longest = std::max(longest, guess(shape, plan, piece));
            sum += guess(shape, plan, piece);
        }
        if (plan.is_whole() || longest * members <= 1.1 * sum) break;
        best = {blocks, axis, balanced(shape, plan, axis, weights)};
    }
    return best;
}

// With the fewest work-groups in the largest, and then with the shortest edges.
std::optional<Partition> best_tiles(const Shape& shape, uint32_t axis, uint32_t other, const Weights& weights) {
    const uint64_t members = count_of(weights);
    const auto size = [&](uint32_t along, uint64_t parts) { return (shape.layers()[along] - 1) / parts + 1; };
    const auto rank = [&](uint64_t rows) {
        const uint64_t high = size(axis, rows);
        const uint64_t wide = size(other, members / rows);
        const auto edges = static_cast<double>(high * shape.local()[axis] + wide * shape.local()[other]);
        return static_cast<double>(high * wide) * std::pow(edges, 0.125);
    };
    uint64_t best = 0;
    for (uint64_t rows = 2; rows <= members / 2; ++rows)
        if (members % rows == 0 && rows <= shape.layers()[axis] && members / rows <= shape.layers()[other] &&
            (best == 0 || rank(rows) < rank(best)))
            best = rows;
    if (best == 0) return std::nullopt;
    const bool evener = size(axis, best) * size(other, members / best) < size(axis, members) * shape.layers()[other];
    if (members < least_members_for_tiles && !evener) return std::nullopt;
    return Partition{tiles, axis, weights, other, best};
}

}  // namespace

LimitRef why_only_whole(const Shape& shape) {
    static const LimitRef one_group = limit_of("it has only one work-group");
    return shape.groups() == 1 ? one_group : shape.kernel().obstacle;
}

bool can_run(const Site& site, const Shape& shape, const Plan& plan, const Planner& planner) {
    if (plan.is_whole()) return true;
    const Division& division = *plan.division;
    if (!division.mergeable || (site.barred_ways >> Timings::way_of(plan) & 1) != 0) return false;
    for (size_t piece = 0; piece < division.pieces.size() && !division.merges.empty(); ++piece) {
        const PieceMemory memory = shape.memory(division, piece, planner);
        const PieceMemory::Room room = memory.room(plan.layout);
        if (site.merges_barred || room.total > memory.device.capacity || room.largest > memory.device.max_allocation)
            return false;
    }
    return true;
}

LimitRef why_it_cannot_run(const Site& site, const Plan& plan) {
    static const LimitRef alone = limit_of("only one member is left");
    if (plan.is_whole()) return alone;
    if (!plan.division->mergeable) return plan.division->overlap;
    return site.barrier ? site.barrier
                        : continued(*plan.division->overlap, "and the copies for merging do not fit a member");
}

std::vector<Partition> candidates_for(const Site& site, Shape& shape, const Situation& situation) {
    std::vector<Partition> all{{local}, {gathered}};
    const Weights weights = situation.weights(shape.kernel().members);
    const uint64_t members = count_of(weights);
    if (why_only_whole(shape) || members < 2) return all;
    Few<uint32_t, 3> axes;
    for (uint32_t axis = shape.dimensions(); axis-- > 0;)
        if (shape.layers()[axis] > 1) axes.push_back(axis);

    const double time = whole_guess(shape, {}) * site.timings.factor(Timings::whole);
    if (time >= least_time_to_cut) {
        // Fewer pieces do as well if the longest is no longer, and better where each costs more than it saves.
        const auto worth_having = static_cast<uint64_t>(std::sqrt(time / site.planning_a_piece));
        for (const uint32_t axis : axes) {
            const uint64_t layers = shape.layers()[axis];
            const uint64_t most = std::min(members, layers);
            all.push_back({blocks, axis, weights});
            for (const uint64_t count : std::set{(layers - 1) / ((layers - 1) / most + 1) + 1, worth_having})
                if (count >= 2 && count < most && (axis == axes.front() || count != worth_having))
                    all.push_back({blocks, axis, some_of(weights, count)});
            if (std::optional<Partition> uneven = balanced_blocks(site, shape, axis, weights))
                all.push_back(std::move(*uneven));
        }
        if (axes.size() > 1 && !site.varies())
            if (std::optional<Partition> tiled = best_tiles(shape, axes[0], axes[1], weights))
                all.push_back(std::move(*tiled));
    }
    for (const uint32_t axis : axes) all.push_back({following, axis});
    return all;
}

Partition widest_partition(Shape& shape, const Weights& weights, Rounding rounding) {
    Partition best;
    std::tuple<bool, bool, size_t> best_rank;
    for (uint32_t axis = shape.dimensions(); axis-- > 0 && best_rank != std::tuple(true, true, count_of(weights));) {
        if (shape.layers()[axis] < 2) continue;
        const DivisionRef division =
            shape.divide(Cut::blocks(axis, apportion(shape.layers()[axis], weights)), rounding);
        const std::tuple rank(division->mergeable, division->merges.empty(), division->pieces.size());
        if (rank <= best_rank) continue;
        best = {blocks, axis, weights};
        best_rank = rank;
    }
    return best;
}

}  // namespace flotilla::partition
