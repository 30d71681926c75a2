#include "host/partitioner/distribution.hpp"

#include <numeric>

#include "analysis/summary/arithmetic.hpp"
#include "host/planner/planner.hpp"

namespace flotilla::partition {
namespace {

using Runs = std::vector<Cut::Run>;

// The first layer whose place is not before the byte.
uint64_t layer_at(const std::vector<Landmark>& landmarks, uint64_t count, int64_t byte) {
    const auto next = std::ranges::lower_bound(landmarks, byte, {}, &Landmark::byte);
    if (next == landmarks.begin() || next == landmarks.end()) return next == landmarks.end() ? count : 0;
    const Landmark& last = next[-1];
    const analysis::Wide layers = next->layer - last.layer;
    return last.layer +
           static_cast<uint64_t>(analysis::ceil_divide((byte - last.byte) * layers, next->byte - last.byte));
}

// Of the first `count` layers, those whose place on the track lies in the bytes.
Range layers_in(const Shape::Track& track, uint64_t count, int64_t begin, int64_t end) {
    if (!track.landmarks.empty())
        return {layer_at(track.landmarks, count, begin), layer_at(track.landmarks, count, end)};
    const auto bounded = [&](analysis::Wide layer) {
        return static_cast<uint64_t>(std::clamp<analysis::Wide>(layer, 0, count));
    };
    if (track.stride > 0)
        return {bounded(analysis::ceil_divide(begin - track.first, track.stride)),
                bounded(analysis::ceil_divide(end - track.first, track.stride))};
    return {bounded(analysis::ceil_divide(track.first - end + 1, -track.stride)),
            bounded(analysis::ceil_divide(track.first - begin + 1, -track.stride))};
}

// A member that has gathered a buffer has not taken it from the others, so it keeps only what none of them has.
void leave_to_others(Runs& runs, uint64_t count) {
    const auto has_all = [&](const Cut::Run& run) { return run.layers.size() >= count - count / 8; };
    if (std::ranges::none_of(runs, has_all)) return;
    std::vector<Range> shares;
    for (const Cut::Run& run : runs)
        if (!has_all(run)) shares.push_back(run.layers);
    shares = joined(std::move(shares));
    if (2 * size_of(shares) < count) return;
    const uint32_t gatherer = std::ranges::find_if(runs, has_all)->member;
    std::erase_if(runs, has_all);
    uint64_t end = 0;
    shares.push_back({count, count});
    for (const Range share : shares) {
        if (end < share.begin) runs.push_back({gatherer, {end, share.begin}});
        end = share.end;
    }
}

// Gives each of the layers to one member. Neighbours share their halos, so they meet in the middle of those.
Runs settled(Runs held, uint64_t count) {
    std::ranges::sort(held, {}, [](const Cut::Run& run) { return std::pair(run.member, run.layers.begin); });
    Runs runs;
    for (const Cut::Run& run : held) {
        if (run.layers.empty()) continue;
        if (runs.empty() || runs.back().member != run.member || runs.back().layers.end < run.layers.begin)
            runs.push_back(run);
        else runs.back().layers.end = std::max(runs.back().layers.end, run.layers.end);
    }
    leave_to_others(runs, count);
    std::ranges::stable_sort(runs, {},
                             [](const Cut::Run& run) { return std::pair(run.layers.begin, ~run.layers.end); });

    held.clear();
    for (Cut::Run run : runs) {
        if (held.empty()) {
            held.push_back({run.member, {0, run.layers.end}});
            continue;
        }
        Cut::Run& last = held.back();
        if (run.layers.end <= last.layers.end) continue;
        if (run.member == last.member) {
            last.layers.end = run.layers.end;
            continue;
        }
        run.layers.begin = last.layers.end =
            std::max(std::midpoint(run.layers.begin, last.layers.end), last.layers.begin + 1);
        held.push_back(run);
    }
    if (!held.empty()) held.back().layers.end = count;
    return held;
}

// The pitch with which several members take turns all over the reach, or zero.
uint64_t period_of(const Distribution& bytes, Range reach) {
    const Holding* first = nullptr;
    for (const Holding& holding : bytes) {
        if (holding.bytes.rows < 2 || 2 * holding.bytes.extent().size() <= reach.size()) continue;
        if (first == nullptr) first = &holding;
        else if (first->member != holding.member && first->bytes.pitch == holding.bytes.pitch)
            return first->bytes.pitch;
    }
    return 0;
}

// Into how many each work-group is split, so that none lies with two members. They must still fill a device's lanes.
uint64_t split_for(const Shape& shape, uint32_t axis, uint64_t stride, const Distribution& bytes, uint64_t pitch) {
    uint64_t unit = std::gcd(stride, pitch);
    for (const Holding& holding : bytes)
        if (holding.bytes.rows > 1 && holding.bytes.pitch == pitch) unit = std::gcd(unit, holding.bytes.width);
    const uint64_t split = stride / unit;
    const uint64_t items = shape.local()[axis];
    return shape.kernel().regroupable && items % split == 0 &&
                   items / split >= (shape.kernel().members.front().cpu ? 8 : 32)
               ? split
               : 1;
}

std::optional<Cut> cyclic_cut(const Shape& shape, uint32_t axis, Shape::Track track, const Distribution& bytes,
                              uint64_t pitch) {
    if (track.stride < 0 || !shape.follows_cycles(axis)) return std::nullopt;
    const uint64_t split = split_for(shape, axis, static_cast<uint64_t>(track.stride), bytes, pitch);
    track.first -= track.stride / 2;
    track.stride /= static_cast<int64_t>(split);
    track.first += track.stride / 2;
    const auto period = static_cast<int64_t>(pitch);
    const uint64_t layers = shape.layers()[axis] * split;
    if (period % track.stride != 0 || shape.global()[axis] % shape.local()[axis] != 0 ||
        layers > analysis::Cycle::most_layers)
        return std::nullopt;
    const auto count = static_cast<uint64_t>(period / track.stride);
    if (count > std::min(layers, analysis::Cycle::longest_period)) return std::nullopt;
    Runs held;
    for (const auto& [member, block] : bytes) {
        if (block.rows < 2 || block.pitch != pitch) continue;
        const auto phase =
            static_cast<int64_t>(analysis::floor_remainder(static_cast<int64_t>(block.offset) - track.first, period));
        for (const int64_t begin : {track.first + phase - period, track.first + phase})
            held.push_back({member, layers_in(track, count, begin, begin + static_cast<int64_t>(block.width))});
    }
    const Runs runs = settled(std::move(held), count);
    return runs.size() < 2 ? std::nullopt : std::optional(Cut::of_runs(axis, runs, count, split));
}

}  // namespace

Distribution distribution_of(const Planner& planner, const Members& members, RootId root, const Region& region) {
    Distribution found;
    planner.visit_copies(root, region, [&](const Block& part, std::optional<DeviceId> device) {
        if (!device) return;
        // Members are mostly the devices in their order.
        auto member = members.begin() + static_cast<ptrdiff_t>(std::min<size_t>(number(*device), members.size() - 1));
        if (member->device != *device) member = std::ranges::find(members, *device, &Member::device);
        if (member != members.end()) found.push_back({static_cast<uint32_t>(member - members.begin()), part});
    });
    return found;
}

Distribution distribution_of(const Shape& shape, const Plan& plan, size_t binding, Range range) {
    Distribution found;
    for (size_t piece = 0; piece < plan.pieces(); ++piece) {
        const Accesses& accesses = shape.accesses(plan, piece, binding);
        const Region part = (accesses.may_write.empty() ? accesses.may_read : accesses.may_write) & range;
        for (const Block& block : part.blocks()) found.push_back({plan.member_of(piece), block});
    }
    return found;
}

Range reach_of(const Shape& shape, uint32_t axis, const Shape::Track& track) {
    const Range view = shape.bindings()[track.binding].view;
    const analysis::Wide last = track.first + analysis::Wide{track.stride} * (shape.layers()[axis] - 1);
    const auto within = [&](analysis::Wide byte) {
        return static_cast<uint64_t>(std::clamp<analysis::Wide>(byte, view.begin, view.end));
    };
    return {within(std::min<analysis::Wide>(track.first, last)),
            within(std::max<analysis::Wide>(track.first, last) + 1)};
}

std::optional<Cut> follow(const Shape& shape, uint32_t axis, const Shape::Track& track, const Distribution& bytes) {
    const size_t most_pieces = shape.kernel().members.size() + 2;
    std::optional<Cut> cut;
    if (const uint64_t pitch = period_of(bytes, reach_of(shape, axis, track)); pitch != 0) {
        cut = cyclic_cut(shape, axis, track, bytes, pitch);
    } else {
        const uint64_t count = shape.layers()[axis];
        Runs held;
        for (const auto& [member, block] : bytes) {
            // A wall's column says nothing of who has the rows.
            if (block.rows > 1 && 2 * block.width < block.pitch) continue;
            held.push_back({member, layers_in(track, count, static_cast<int64_t>(block.offset),
                                              static_cast<int64_t>(block.end()))});
        }
        if (const Runs runs = settled(std::move(held), count); !runs.empty()) cut = Cut::of_runs(axis, runs);
    }
    return cut && cut->pieces.size() <= most_pieces ? cut : std::nullopt;
}

}  // namespace flotilla::partition
