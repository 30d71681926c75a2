// A launch, as far as its kernel's accesses depend on it: its range, the values that decide addresses, and where its
// buffers lie. Loops repeat a few shapes, so each kernel keeps its latest, with what was worked out for them. Any
// thread may use it, under the session's lock too.
#pragma once
#include "analysis/summary/evaluate.hpp"
#include "host/objects/kernel.hpp"

namespace flotilla::api {

class LaunchShape : public Attachments {
public:
    // One that the kernel has had lately, or a new one. It is of use as long as the code lives.
    static std::shared_ptr<LaunchShape> of(const KernelCode& code, const analysis::KernelSummary& summary,
                                           const task::Launch& launch);

    using Key = Few<uint64_t, 32>;
    LaunchShape(const analysis::KernelSummary& summary, const task::Launch& launch, Key key);

    const analysis::KernelSummary& summary() const { return summary_; }
    // Its arguments are the launch's bindings, and its bytes count from the start of their roots.
    analysis::Footprint footprint(const analysis::Groups& groups) const;

    struct Whole {
        analysis::Work work;
        std::vector<Accesses> accesses;  // for each binding
    };
    const Whole& whole();

private:
    struct View {
        uint32_t argument = 0;
        Range bytes;
    };

    const analysis::KernelSummary& summary_;
    const Key key_;
    analysis::Launch launch_;
    std::vector<Bytes> values_;
    std::vector<analysis::LaunchArgument> arguments_;
    std::vector<View> views_;

    std::once_flag evaluated_;
    Whole whole_;
};

// An atomic reads and writes.
Accesses accesses_of(const analysis::ArgumentFootprint& footprint);

// Its hull, if that is little more: one range is cheaper to track and to move than many rows.
Region without_small_gaps(const Region& region);

}  // namespace flotilla::api
