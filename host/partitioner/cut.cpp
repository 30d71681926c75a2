#include "host/partitioner/cut.hpp"

#include <cmath>
#include <numeric>
#include <set>

namespace flotilla::partition {

Shares apportion(uint64_t layers, const Weights& weights) {
    const long double total = std::accumulate(weights.begin(), weights.end(), 0.0L);
    Shares shares;
    shares.reserve(weights.size());
    long double so_far = 0;
    uint64_t boundary = 0;
    for (const double weight : weights) {
        so_far += weight;
        const auto next = std::min(layers, static_cast<uint64_t>(std::roundl(so_far / total * layers)));
        shares.push_back(next - std::exchange(boundary, next));
    }
    return shares;
}

Weights some_of(Weights weights, uint64_t count) {
    Weights present = weights;
    for (double& weight : present) weight = weight > 0 ? 1 : 0;
    const Shares chosen = apportion(count, present);
    for (size_t i = 0; i < weights.size(); ++i)
        if (chosen[i] == 0) weights[i] = 0;
    return weights;
}

size_t Cut::members() const {
    std::set<uint32_t> all;
    for (const Piece& piece : pieces) all.insert(piece.member);
    return all.size();
}

Cut Cut::blocks(uint32_t axis, const Shares& shares, uint64_t rounds) {
    Few<Run, 16> runs;
    for (uint64_t round = 0; round < rounds; ++round) {
        uint64_t first = 0;
        for (uint32_t i = 0; i < shares.size(); first += shares[i++]) {
            const auto start = [&](uint64_t part) {
                return first + shares[i] / rounds * part + std::min(part, shares[i] % rounds);
            };
            if (start(round) < start(round + 1)) runs.push_back({i, {start(round), start(round + 1)}});
        }
    }
    return of_runs(axis, {runs.data(), runs.size()});
}

Cut Cut::of_runs(uint32_t axis, std::span<const Run> runs, uint64_t period, uint64_t split) {
    Cut cut{static_cast<uint8_t>(1U << axis)};
    cut.pieces.reserve(runs.size());
    for (const auto& [member, layers] : runs) {
        analysis::Groups& groups = cut.pieces.emplace_back(Piece{member}).groups;
        groups.begin[axis] = layers.begin;
        if (period == 0) groups.end[axis] = layers.end;
        else groups.cycle = {axis, layers.size(), period, split};
    }
    return cut;
}

Cut Cut::tiles(const Size3& layers, uint32_t row_axis, uint32_t column_axis, uint64_t rows,
               std::span<const uint32_t> members) {
    const Cut down = blocks(row_axis, apportion(layers[row_axis], Weights(rows, 1)));
    const Cut across = blocks(column_axis, apportion(layers[column_axis], Weights(members.size() / rows, 1)));
    Cut cut{static_cast<uint8_t>(down.axes | across.axes)};
    for (const Piece& row : down.pieces) {
        for (const Piece& column : across.pieces) {
            Piece tile{members[cut.pieces.size()], row.groups};
            tile.groups.begin[column_axis] = column.groups.begin[column_axis];
            tile.groups.end[column_axis] = column.groups.end[column_axis];
            cut.pieces.push_back(tile);
        }
    }
    return cut;
}

}  // namespace flotilla::partition
