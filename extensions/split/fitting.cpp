#include "extensions/split/fitting.hpp"

#include "host/planner/holder.hpp"

namespace flotilla::split {
namespace {

constexpr uint64_t most_pieces = 16384;
// A device that streams its pieces holds the one that runs, and those that are on their way in and out.
constexpr uint64_t pieces_at_once = 4;

struct Fit {
    bool fits = true;
    bool streams = true;
    bool roomy = true;  // see Storage::roomy_stretches
    uint64_t most = 0;
};

Fit measure(const Pieces& pieces, const Division& division, Layout layout) {
    Fit fit;
    for (size_t piece = 0; piece < division.pieces.size(); ++piece) {
        const PieceMemory memory = pieces.memory(division, piece);
        const PieceMemory::Room room = memory.room(layout);
        const uint64_t capacity = memory.device.capacity;
        fit.fits = fit.fits && room.total <= capacity && room.largest <= memory.device.max_allocation;
        fit.streams = fit.streams && room.common + (room.total - room.common) * pieces_at_once <= capacity;
        fit.roomy = fit.roomy && room.total + room.total / 5 <= capacity;
        fit.most = std::max(fit.most, room.total);
    }
    return fit;
}

std::optional<Plan> fit_along(const Pieces& pieces, uint32_t axis, const Shares& shares, bool cuts_further) {
    std::optional<Plan> cramped;
    uint64_t before = UINT64_MAX;
    for (uint64_t rounds = 1;; rounds *= 2) {
        const DivisionRef division = pieces.divide(Cut::of(axis, shares, rounds));
        if (!division->mergeable) return cramped;
        uint64_t most = 0;
        for (const Layout layout : {Layout::hulls, Layout::packed}) {
            // The check of accesses looks at whole arguments.
            if (layout == Layout::packed && api::session().checks_access()) break;
            const Fit fit = measure(pieces, *division, layout);
            most = fit.most;
            if (!fit.fits) continue;
            if (rounds == 1 || fit.streams) return Plan{division, layout, fit.roomy};
            if (!cramped) cramped = {division, layout, fit.roomy};
        }
        if (!cuts_further || most > before - before / 32 || division->pieces.size() * 2 > most_pieces) return cramped;
        before = most;
    }
}

std::optional<Plan> search(const Pieces& pieces, const Weights& weights, uint8_t axes) {
    if (axes == 0) {
        Shares shares(weights.size());
        shares[static_cast<size_t>(std::ranges::find_if(weights, [](double weight) { return weight > 0; }) -
                                   weights.begin())] = pieces.layers(0);
        return fit_along(pieces, 0, shares, false);
    }
    // Rounds cost the most, and then an idle participant or a merge.
    const auto rank = [&](const Plan& plan) {
        const size_t count = plan.division->pieces.size();
        return std::tuple(std::max(count, weights.size()),
                          weights.size() - std::min(count, weights.size()) + plan.division->merges.size(), plan.layout);
    };
    std::optional<Plan> best;
    for (uint32_t axis = 3; axis-- > 0;) {
        if ((axes >> axis & 1) == 0) continue;
        const std::optional<Plan> plan = fit_along(pieces, axis, apportion(pieces.layers(axis), weights), true);
        if (plan && (!best || rank(*plan) < rank(*best))) best = plan;
        if (best && rank(*best) == std::tuple(weights.size(), size_t{0}, Layout::hulls)) break;
    }
    return best;
}

struct LastFit {
    std::mutex mutex;
    std::vector<uint64_t> key;
    Weights weights;
    std::optional<Plan> plan;
};

}  // namespace

bool fits_whole(const std::vector<Binding>& bindings, const DeviceFacts& device) {
    uint64_t total = 0;
    for (const Binding& binding : bindings) {
        if (binding.view.size() > device.max_allocation) return false;
        total += binding.view.size();
    }
    if (total <= device.capacity) return true;
    // Arguments may overlap.
    std::map<RootId, std::vector<Range>> views;
    for (const Binding& binding : bindings) views[binding.root].push_back(binding.view);
    total = 0;
    for (const auto& [root, ranges] : views) total += size_of(joined(ranges));
    return total <= device.capacity;
}

std::optional<Plan> fit(const Pieces& pieces, const Weights& weights, uint8_t axes) {
    if (!pieces.is_shiftable()) return std::nullopt;
    api::Attachments* memory = pieces.remembered();
    if (memory == nullptr) return search(pieces, weights, axes);
    std::vector<uint64_t> key = pieces.given_words();
    key.push_back(axes);
    for (size_t i = 0; i < weights.size(); ++i) key.push_back(number(pieces.device(i).id()));
    for (const BoundRoot& root : pieces.roots()) key.insert(key.end(), {root.size, uint64_t{root.pointed_into}});
    auto& last = memory->attachment<LastFit>();
    const std::lock_guard lock(last.mutex);
    if (last.key != key || last.weights != weights) {
        last.plan = search(pieces, weights, axes);
        last.key = std::move(key);
        last.weights = weights;
    }
    return last.plan;
}

}  // namespace flotilla::split
