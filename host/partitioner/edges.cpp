#include "host/partitioner/edges.hpp"

#include <bit>

#include "runtime/base/log.hpp"

namespace flotilla::partition {
namespace {

constexpr uint64_t widest_edge = 8;
constexpr size_t least_rounds_in_a_window = 8;
constexpr double shortest_trial_window = 1_ms;
constexpr size_t windows_in_a_trial = 5;
constexpr double least_gain = 0.04;

// Whether they read some of the same bytes of an argument that they do not both read all of.
bool share_a_halo(const Division::Piece& some, const Division::Piece& other) {
    for (size_t i = 0; i < some.accesses.size(); ++i) {
        const Region& own = some.accesses[i].may_read;
        if (own != other.accesses[i].may_read && overlap(own, other.accesses[i].may_read)) return true;
    }
    return false;
}

// The interiors come first, and then all edges of one side, so that the planner takes each of those together.
Cut cut_of(const Division& blocks, uint32_t axis, const Size3& layers, uint64_t width) {
    std::array<std::vector<Cut::Piece>, 3> kinds;
    for (Cut::Piece inner : blocks.cut.pieces) {
        uint64_t& begin = inner.groups.begin[axis];
        uint64_t& end = inner.groups.end[axis];
        if (begin > 0) kinds[1].emplace_back(inner).groups.end[axis] = begin + width;
        if (end < layers[axis]) kinds[2].emplace_back(inner).groups.begin[axis] = end - width;
        if (begin > 0) begin += width;
        if (end < layers[axis]) end -= width;
        kinds[0].push_back(inner);
    }
    Cut cut{blocks.cut.axes};
    for (const std::vector<Cut::Piece>& pieces : kinds)
        cut.pieces.insert(cut.pieces.end(), pieces.begin(), pieces.end());
    return cut;
}

}  // namespace

std::optional<Plan> with_edges(Shape& shape, const Plan& plan) {
    if (plan.is_whole() || plan.layout != Layout::whole || plan.pieces() < 2 || shape.pattern()) return std::nullopt;
    const Division& blocks = *plan.division;
    if (!std::has_single_bit(blocks.cut.axes) || blocks.cut.cyclic() || !blocks.merges.empty() ||
        !share_a_halo(blocks.pieces[0], blocks.pieces[1]))
        return std::nullopt;
    const auto axis = static_cast<uint32_t>(std::countr_zero(blocks.cut.axes));
    uint64_t thinnest = UINT64_MAX;
    for (const auto& [member, groups] : blocks.cut.pieces)
        thinnest = std::min(thinnest, std::min(groups.end[axis], shape.layers()[axis]) - groups.begin[axis]);
    for (uint64_t width = 1; width <= std::min(widest_edge, thinnest / 4); width *= 2) {
        DivisionRef edged = shape.divide(cut_of(blocks, axis, shape.layers(), width), blocks.rounding);
        if (!edged->mergeable || !edged->merges.empty()) break;
        if (!share_a_halo(edged->pieces[0], blocks.pieces[1]) && !share_a_halo(edged->pieces[1], blocks.pieces[0]))
            return Plan{std::move(edged)};
    }
    return std::nullopt;
}

// The median counts, since completions that have piled up make a window seem short, and noise makes it long.
void EdgeTrial::record(double taken, bool waits, size_t commands_in_a_round) {
    if (settled_) return;
    taken_ += taken;
    waits_ = waits_ || waits;
    if (++commands_ % (least_rounds_in_a_window * commands_in_a_round) != 0 || taken_ < shortest_trial_window) return;
    windows_.push_back(std::exchange(taken_, 0) / static_cast<double>(std::exchange(commands_, 0)));
    if (windows_.size() < windows_in_a_trial) return;
    std::sort(windows_.begin(), windows_.end());
    const double time = std::exchange(windows_, {})[windows_in_a_trial / 2];
    const bool wanted = without_ ? time < (1 - least_gain) * *without_ : waits_;
    if (without_)
        log(LogLevel::debug, "a loop takes {:.2f} of its time if the edges of its blocks run apart", time / *without_);
    settled_ = without_.has_value();
    if (wanted && !settled_) without_ = time;
    if (std::exchange(has_edges_, wanted) != wanted) ++era_;
}

}  // namespace flotilla::partition
