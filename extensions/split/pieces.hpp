// Cuts a launch into tasks, for explicit split launches and for the one device.
#pragma once
#include "extensions/common/own_program.hpp"
#include "extensions/split/layout.hpp"
#include "extensions/split/variants.hpp"
#include "host/objects/launch_shape.hpp"

namespace flotilla::split {

// A work-group size that divides the range, has at most `items` and no more than `most` along any axis.
Size3 dividing_group(const api::NdRange& range, Size3 most, uint64_t items);

struct Plan {
    DivisionRef division;
    Layout layout = Layout::whole;
    bool roomy = false;  // packed storage may be a little larger than the piece needs
};

// All that a launch needs, taken when it is enqueued. Its tasks can be made later, on any thread.
class Pieces {
public:
    using Slices = std::vector<std::optional<api::Slice>>;

    // The launch has a work-group size, and `codes` has an entry for each participant, whose analyses have ended.
    // `roots` are those of the bindings; `slices` is empty, or has an entry for each.
    Pieces(std::vector<PieceCode> codes, task::Launch whole, const std::vector<std::shared_ptr<Root>>& roots,
           Slices slices = {});

    const task::Launch& whole() const { return whole_; }
    const std::vector<BoundRoot>& roots() const { return roots_; }
    const api::Device& device(size_t participant) const { return codes_[participant].original.build->device(); }
    uint64_t layers(uint32_t axis) const { return (whole_.call.global[axis] - 1) / whole_.call.local[axis] + 1; }
    uint64_t groups() const { return layers(0) * layers(1) * layers(2); }
    // Of the last axis.
    Workload workload() const;
    // Whether its pieces can be given less than whole buffers.
    bool is_shiftable() const;

    DivisionRef divide(const Cut& cut) const;
    PieceMemory memory(const Division& division, size_t piece) const;
    // Warns of each slice that the analysis contradicts.
    void check_slices(const Cut& cut) const;

    // What may be kept for later launches of this shape, if they have the same slices and promises. May be null.
    api::Attachments* remembered() const { return alike_ ? shapes_.front().get() : nullptr; }
    std::vector<uint64_t> given_words() const;

    // Starts to build what the plan needs, and gives the events to wait for. Not under the session's lock.
    std::vector<CommandRef> prepare(const Plan& plan);
    // The same for a plan with whole arguments that is yet to be chosen.
    std::vector<CommandRef> prepare_any_cut(bool merges);
    // Why the plan cannot run, for want of a build or of room to merge; empty if it can.
    std::string lacks(const Plan& plan) const;
    std::vector<Task> tasks(const Plan& plan, Workspace& workspace) const;
    // Along the last axis. It runs whole if it cannot run with these shares.
    std::vector<Task> tasks(const Shares& shares, Workspace& workspace) const;

private:
    const api::KernelAnalysis& analysis_of(size_t participant) const {
        return *api::analysis_if_ready(codes_[participant].original);
    }
    bool is_sliced(size_t binding) const { return !slices_.empty() && slices_[binding]; }
    bool is_analysed(size_t binding) const;
    std::vector<CommandRef> prepare(Layout layout, uint8_t axes, bool merges);
    analysis::Footprint footprint(const Cut& cut, size_t piece) const;
    task::Launch launch_of(const Plan& plan, size_t piece, const Planner& planner) const;

    std::vector<PieceCode> codes_;
    task::Launch whole_;
    std::vector<BoundRoot> roots_;
    Slices slices_;
    std::vector<std::shared_ptr<api::LaunchShape>> shapes_;  // one for each participant, or one if all are alike
    bool alike_ = false;
    api::OwnProgram::Builds mergers_;
};

}  // namespace flotilla::split
