// A launch, as far as its footprints depend on it: its range, the values that decide addresses, where its buffers lie
// and what the program has said of them. Loops repeat a few shapes, so all that is worked out for one is kept with it.
#pragma once
#include "host/partitioner/access_pattern.hpp"
#include "host/partitioner/layout.hpp"

namespace flotilla {
class Planner;
}

namespace flotilla::partition {

// How one launch runs.
struct Plan {
    DivisionRef division;  // null for a whole launch with the accesses that the program has declared
    uint32_t member = 0;   // of a whole launch
    Layout layout = Layout::whole;
    double room = 1;  // how many times each member could hold what its piece needs

    bool is_whole() const { return !division || (division->cut.axes == 0 && layout == Layout::whole); }
    size_t pieces() const { return division ? division->pieces.size() : 1; }
    uint32_t member_of(size_t piece) const { return is_whole() ? member : division->cut.pieces[piece].member; }
    Code::Needs needs() const {
        return {layout,
                division->cut.axes,
                division->cut.cyclic(),
                !division->merges.empty(),
                division->cut.pieces.front().groups.cycle.split > 1,
                !division->ledgers.empty()};
    }
    // Whether its tasks depend on arguments that its shape leaves open, as those of an append do on its capacity.
    bool depends_on_values() const {
        const auto joins = [](const Merge& merge) {
            return std::ranges::any_of(merge.parts, [](const Merge::Part& part) { return part.join.has_value(); });
        };
        return division && std::ranges::any_of(division->merges, joins);
    }
    bool operator==(const Plan&) const = default;
};

// As in "in 4 blocks along dimension 1".
std::string describe(const Plan& plan);

class Shape {
public:
    // Which arguments share a root counts, but not which root, so that a loop may swap its buffers.
    using Key = Few<uint64_t, 40>;
    static Key key_of(const Launch& launch, const Planner& planner);

    // Under --check-access, what the program has declared holds, since that is what is checked.
    Shape(const Launch& launch, const Planner& planner, bool checks_access, Key key, PatternRef pattern = nullptr);

    const Key& key() const { return key_; }
    // Of an inspection, or null. Its footprints keep within it.
    const PatternRef& pattern() const { return pattern_; }
    // A pattern says nothing of a block-cyclic piece.
    bool follows_cycles(uint32_t axis) const { return !pattern_ || pattern_->blocks.axis != axis; }
    // Weights for layers, so that each member has work by these.
    Weights by_work(const Weights& weights) const { return pattern_ ? pattern_->by_work(weights) : weights; }
    const Kernel& kernel() const { return *kernel_; }
    uint32_t dimensions() const { return launch_.dimensions; }
    const Size3& global() const { return launch_.global; }
    const Size3& local() const { return launch_.local; }
    // Ones without a local size.
    const Size3& layers() const { return layers_; }
    uint64_t groups() const { return layers_[0] * layers_[1] * layers_[2]; }
    // Their roots only tell which of them share one.
    const std::vector<Binding>& bindings() const { return bindings_; }
    const std::vector<BoundRoot>& roots() const { return roots_; }
    const std::vector<std::optional<Slice>>& slices() const { return slices_; }
    const Accesses& accesses(const Plan& plan, size_t piece, size_t binding) const {
        return plan.division ? plan.division->pieces[piece].accesses[binding] : bindings_[binding].accesses;
    }

    // What the analysis and the pattern say. Its arguments are the bindings, and its bytes count from the start of
    // their roots. The kernel must have summaries.
    analysis::Footprint footprint(uint32_t member, const analysis::Groups& groups, analysis::Detail detail = {}) const;
    // What the program has said of a binding: its slice for these groups, or else its promise or declaration.
    Accesses annotation(size_t binding, const analysis::Groups& groups) const;

    // The launch as one piece, with its large buffers narrowed to what it touches.
    const DivisionRef& whole(Rounding rounding = exactly);
    const analysis::Work& work() { return (whole_ ? whole_ : whole(roughly))->pieces.front().work; }
    // An argument is rounded only if that leaves the pieces' footprints nearly apart.
    // The cut may move a little, to suit the pattern.
    DivisionRef divide(const Cut& wanted, Rounding rounding = exactly);

    PieceMemory memory(const Division& division, size_t piece, const Planner& planner) const;

    // Where a binding's bytes lie for each layer of an axis, if they move along with it: at `first + layer * stride`.
    struct Track {
        size_t binding = 0;
        int64_t first = 0;
        int64_t stride = 0;
        std::vector<Landmark> landmarks;  // of an inspected binding, for which that is only a rough guide
    };
    // Of the bindings that have one, the most used first.
    const std::vector<Track>& tracks(uint32_t axis);

private:
    bool is_sliced(size_t binding) const { return !slices_.empty() && slices_[binding]; }
    bool is_analysed(size_t binding) const;
    bool widens() const;
    std::optional<Track> found_track(size_t binding) const;
    std::vector<analysis::Footprint> footprints(const Cut& cut, Rounding& rounding) const;
    Division make_division(const Cut& cut, Rounding rounding) const;

    const Key key_;
    const KernelRef kernel_;
    const PatternRef pattern_;
    const bool checks_access_;
    std::vector<Binding> bindings_;
    std::vector<BoundRoot> roots_;
    std::vector<std::optional<Slice>> slices_;
    Bytes values_;
    std::vector<analysis::LaunchArgument> arguments_;
    analysis::Launch launch_;
    Size3 layers_{1, 1, 1};
    analysis::Work all_work_;  // for the pattern to share out

    DivisionRef whole_;
    DivisionRef rough_whole_;
    std::vector<std::pair<Rounding, DivisionRef>> divisions_;  // the latest used first
    std::array<std::optional<std::vector<Track>>, 3> tracks_;
};

}  // namespace flotilla::partition
