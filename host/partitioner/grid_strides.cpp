#include "host/partitioner/grid_strides.hpp"

#include "analysis/summary/grid_stride.hpp"
#include "host/partitioner/inspection.hpp"

namespace flotilla::partition {
namespace {

using StrideTouch = analysis::GridStride::Touch;

// Smaller work-groups suit a few long work-items, and not many short ones.
constexpr uint64_t least_unrolled_group = 32;
constexpr uint64_t usual_unrolled_group = 128;

// Whether one element's `a` can have a byte of another element's `b`. They count from the start of one root.
bool may_meet(const StrideTouch& a, const StrideTouch& b, uint64_t elements) {
    if (a.anywhere || b.anywhere) return true;
    const auto extent = [&](const StrideTouch& touch) {
        const int64_t last = touch.first + touch.pitch * static_cast<int64_t>(elements - 1);
        return std::pair(std::min(touch.first, last), std::max(touch.first, last) + touch.size);
    };
    if (extent(a).second <= extent(b).first || extent(b).second <= extent(a).first) return false;
    return a.pitch != b.pitch ||
           std::max(a.first + a.size, b.first + b.size) - std::min(a.first, b.first) > std::abs(a.pitch);
}

bool are_rounds_apart(analysis::GridStride& stride, const std::vector<Binding>& bindings) {
    for (StrideTouch& touch : stride.touches)
        if (const Binding* binding = binding_of(bindings, touch.argument))
            touch.first += static_cast<int64_t>(binding->view.begin);
    for (const StrideTouch& written : stride.touches) {
        const Binding* binding = written.writes ? binding_of(bindings, written.argument) : nullptr;
        for (size_t i = 0; binding != nullptr && i < stride.touches.size(); ++i) {
            const Binding* other = binding_of(bindings, stride.touches[i].argument);
            if (other != nullptr && other->root == binding->root && overlap(other->view, binding->view) &&
                may_meet(written, stride.touches[i], stride.elements))
                return false;
        }
    }
    return true;
}

}  // namespace

void unroll_grid_stride(Launch& launch) {
    const Kernel& kernel = launch.kernel();
    KernelCall& call = launch.whole.call;
    if (kernel.summaries.empty() || !kernel.summaries.front()->strides_by_grid || kernel.obstacle ||
        launch.target != Launch::Target::one_device || launch.whole.indirect || launch.enqueued ||
        call.dimensions != 1 || call.local[0] == 0 ||
        std::ranges::count(kernel.summaries, kernel.summaries.front()) != std::ssize(kernel.summaries))
        return;
    std::vector<analysis::LaunchArgument> arguments;
    std::optional<analysis::GridStride> stride =
        analysis::grid_stride_of(*kernel.summaries.front(), with_all_values(launch.whole, arguments));
    if (!stride || stride->elements <= call.global[0] || !are_rounds_apart(*stride, launch.whole.bindings)) return;
    launch.enqueued = {call.global[0], call.local[0]};
    if (call.local[0] < least_unrolled_group)
        call.local[0] = std::min({usual_unrolled_group, kernel.group_items, kernel.largest_group[0]});
    call.global[0] = round_up(stride->elements, call.local[0]);
}

}  // namespace flotilla::partition
