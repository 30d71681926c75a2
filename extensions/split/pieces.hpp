// Cuts a launch into a task for each queue.
#pragma once
#include "extensions/common/arguments.hpp"
#include "extensions/lowering/shares.hpp"
#include "extensions/split/variants.hpp"

namespace flotilla::split {

// A work-group size that divides the range, suits every device and leaves enough layers to share out. Drivers would
// each choose their own, and anew for each share.
Size3 choose_group(const api::Kernel& kernel, const api::Group& group, const api::NdRange& range);

// Throws CL_INVALID_KERNEL_ARGS if an argument with no slice may be written, and CL_INVALID_VALUE if a slice does not
// fit its buffer. Only the last `overhang` indices may reach past a buffer's end, as in a launch that is rounded up.
void check_slices(const api::Kernel& kernel, const std::vector<Binding>& bindings, uint64_t indices, uint64_t overhang);

// All that a launch needs, taken when it is enqueued. Its tasks can be made later, on any thread.
class Pieces {
public:
    // The range has a work-group size, and `codes` has an entry for each participant.
    Pieces(const api::Kernel& kernel, std::vector<PieceCode> codes, const api::NdRange& range,
           std::vector<Binding> bindings);

    // Makes the submission wait until the code is built.
    void await_code(Submission& submission) const;
    Workload workload() const;
    std::vector<Task> tasks(const Shares& shares) const;

private:
    uint32_t axis() const { return whole_.dimensions - 1; }

    KernelCall whole_;
    std::vector<PieceCode> codes_;
    std::vector<Binding> bindings_;
    std::vector<std::optional<api::Slice>> slices_;  // one for each binding
};

}  // namespace flotilla::split
