#include "host/partitioner/fitting.hpp"

#include <cmath>

#include "analysis/summary/describe.hpp"
#include "host/planner/planner.hpp"
#include "runtime/base/log.hpp"

namespace flotilla::partition {
namespace {

constexpr uint64_t most_streamed_pieces = 16384;
// A device that streams its pieces holds the one that runs, and those that are on their way in and out.
constexpr uint64_t pieces_at_once = 4;

struct Fit {
    bool fits = true;
    bool streams = true;
    double room = HUGE_VAL;  // see Plan
    uint64_t most = 0;
};

Fit measure(const Shape& shape, const Division& division, Layout layout, const Planner& planner) {
    Fit fit;
    for (size_t piece = 0; piece < division.pieces.size(); ++piece) {
        const PieceMemory memory = shape.memory(division, piece, planner);
        if (layout == Layout::paged && memory.device.page == 0) return {.fits = false};
        const PieceMemory::Room room = memory.room(layout);
        const uint64_t capacity = memory.device.capacity;
        fit.fits = fit.fits && room.total <= capacity && room.largest <= memory.device.max_allocation;
        fit.streams = fit.streams && room.common + (room.total - room.common) * pieces_at_once <= capacity;
        fit.room = std::min(fit.room, static_cast<double>(capacity) / static_cast<double>(room.total + 1));
        fit.most = std::max(fit.most, room.total);
    }
    return fit;
}

// `cut_into` gives a cut with so many pieces for each member.
std::optional<Plan> fit_cut(Shape& shape, const std::function<Cut(uint64_t)>& cut_into, const Planner& planner,
                            bool packs) {
    std::optional<Plan> cramped;
    uint64_t before = UINT64_MAX;
    for (uint64_t rounds = 1;; rounds *= 2) {
        const DivisionRef division = shape.divide(cut_into(rounds));
        if (!division->mergeable) return cramped;
        uint64_t most = 0;
        for (const Layout layout : {Layout::hulls, Layout::paged, Layout::packed}) {
            if (layout != Layout::hulls && !packs) break;
            const Fit fit = measure(shape, *division, layout, planner);
            most = fit.most;
            if (!fit.fits) continue;
            if (rounds == 1 || fit.streams)
                return Plan{division, 0, layout, rounds == 1 ? fit.room : std::min(fit.room, Storage::least_growth)};
            if (!cramped) cramped = {division, 0, layout, std::min(fit.room, Storage::least_growth)};
        }
        if (most > before - before / 32 || division->pieces.size() * 2 > most_streamed_pieces) return cramped;
        before = most;
    }
}

// Of a kernel that can be split: why even its thinnest piece needs too much of the argument.
std::string why_no_piece_fits(const Shape& shape, size_t binding) {
    const Kernel& kernel = shape.kernel();
    if (!kernel.shiftable) return "the kernel cannot be given a part of a buffer";
    if (shape.groups() == 1) return "the launch has only one work-group";
    const analysis::ArgumentFootprint use = shape.footprint(0, {.end = {1, 1, 1}}).arguments[binding];
    if (use.unbounded_write) return text("{}: it may write anywhere in it", analysis::describe(*use.write));
    if (use.unbounded_read != nullptr)
        return text("{}: it may read anywhere in it", analysis::describe(*use.unbounded_read));
    if (!use.atomics.empty())
        return text("{}: each member needs copies of it for its atomics",
                    analysis::describe(*use.atomics.front().place));
    return text("{}: even one layer of its work-groups touches too much",
                analysis::describe(use.write != nullptr ? *use.write : kernel.summaries.front()->place));
}

}  // namespace

bool fits_whole(const std::vector<Binding>& bindings, const DeviceShape& device) {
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

bool add_to_crowding(const std::vector<Binding>& bindings, const Storage& storage, DeviceId member) {
    uint64_t bytes = 0;
    for (const Binding& binding : bindings) bytes += binding.view.size();
    return storage.crowded(member) && bytes > storage.device(member).capacity / 16;
}

std::optional<Plan> fit(Shape& shape, const Weights& weights, uint8_t axes, const Planner& planner,
                        bool checks_access) {
    if (!shape.kernel().shiftable) return std::nullopt;
    if (axes == 0) {
        const auto member = std::ranges::find_if(weights, [](double weight) { return weight > 0; }) - weights.begin();
        return fit_cut(
            shape, [&](uint64_t) { return Cut::whole(static_cast<uint32_t>(member)); }, planner, !checks_access);
    }
    // Rounds cost the most, and then an idle member or a merge.
    const auto rank = [&](const Plan& plan) {
        const size_t count = plan.pieces();
        return std::tuple(std::max(count, weights.size()),
                          weights.size() - std::min(count, weights.size()) + plan.division->merges.size(), plan.layout);
    };
    std::optional<Plan> best;
    for (uint32_t axis = 3; axis-- > 0;) {
        if ((axes >> axis & 1) == 0) continue;
        const Shares shares = apportion(shape.layers()[axis], shape.by_work(weights));
        const std::optional<Plan> plan = fit_cut(
            shape, [&](uint64_t rounds) { return Cut::blocks(axis, shares, rounds); }, planner, !checks_access);
        if (plan && (!best || rank(*plan) < rank(*best))) best = plan;
        if (best && rank(*best) <= std::tuple(weights.size(), size_t{0}, Layout::paged)) break;
    }
    return best;
}

void refuse_too_large(Shape& shape, const LimitRef& only_whole, const Planner& planner) {
    const Kernel& kernel = shape.kernel();
    const std::vector<Binding>& bindings = shape.bindings();
    std::vector<uint64_t> needs;
    for (const Binding& binding : bindings) needs.push_back(binding.view.size());
    const uint64_t total = std::accumulate(needs.begin(), needs.end(), uint64_t{0});
    if (!only_whole) {
        // The argument that the first layer needs the most of.
        const DivisionRef thin = shape.divide(Cut::blocks(shape.dimensions() - 1, {1}));
        for (size_t i = 0; i < bindings.size(); ++i)
            needs[i] = size_of(shape.memory(*thin, 0, planner).intervals_of(i));
    }
    const auto largest = static_cast<size_t>(std::ranges::max_element(needs) - needs.begin());
    const uint32_t index = bindings[largest].argument;
    const std::string_view name = kernel.argument_name(index);
    const DeviceShape& member = planner.storage().device(kernel.members.front().device);
    const std::string message = text(
        "{} does not fit: its argument {}{} has {} bytes and all its arguments have {}, but a member holds {}, and {} "
        "in one allocation. It cannot run in smaller pieces: {}",
        kernel.name, index, name.empty() ? "" : text(" ({})", name), bindings[largest].view.size(), total,
        member.capacity, member.max_allocation, only_whole ? only_whole->text : why_no_piece_fits(shape, largest));
    log(LogLevel::notice, "{}", message);
    throw Error(CL_MEM_OBJECT_ALLOCATION_FAILURE, message);
}

}  // namespace flotilla::partition
