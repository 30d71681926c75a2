#include "extensions/split/slices.hpp"

#include "analysis/summary/describe.hpp"
#include "host/objects/pointers.hpp"

namespace flotilla::split {
namespace {

// Where the bytes of `index` start in a buffer, or its size if that is past its end.
uint64_t start_of(const api::Slice& slice, uint64_t index, uint64_t size) {
    const uint64_t room = size - std::min(slice.first, size);
    return index > room / slice.stride ? size : size - room + index * slice.stride;
}

}  // namespace

Accesses accesses_of(const api::Slice& slice, Range view, const KernelCall& whole, Range layers) {
    const uint32_t axis = whole.dimensions - 1;
    const uint64_t begin = start_of(slice, layers.begin * whole.local[axis], view.size());
    const uint64_t end = start_of(slice, std::min(layers.end * whole.local[axis], whole.global[axis]), view.size());
    const Range own{view.begin + begin, view.begin + end};
    Accesses accesses = Accesses::of(own, slice.access);
    accesses.may_read |= Range{own.begin - std::min(slice.halo_before, begin), own.begin};
    accesses.may_read |= Range::sized(own.end, std::min(slice.halo_after, view.size() - end));
    return accesses;
}

void require_slices(const api::Kernel& kernel, const api::KernelAnalysis& analysis,
                    const std::vector<Binding>& bindings, uint64_t indices, uint64_t overhang) {
    for (const Binding& binding : bindings) {
        const std::optional<api::Slice>& slice = kernel.parameters()[binding.argument].slice;
        // Where the program says that it only reads, and that is neither proved nor trusted, the launch runs whole.
        const bool doubted = api::may_follow_pointers(analysis) && api::is_declared_read_only(kernel, binding.argument);
        if (!slice && !binding.accesses.may_write.empty() && api::has_side_effects(&analysis) && !doubted)
            fail(CL_INVALID_KERNEL_ARGS,
                 "{} may write argument {}, which has no slice: give it one, or declare it const. "
                 "It would need none, but {}",
                 kernel.name(), binding.argument, why_unsplittable(analysis));
        if (!slice) continue;
        const uint64_t size = binding.view.size();
        require(start_of(*slice, indices - std::min(overhang, indices), size) < size, CL_INVALID_VALUE,
                "the slice of argument {} gives {} indices {} bytes each from byte {}, but its buffer has {} bytes",
                binding.argument, indices, slice->stride, slice->first, size);
    }
}

std::string why_unsplittable(const api::KernelAnalysis& analysis) {
    if (analysis.summary == nullptr) return analysis.no_summary;
    const std::optional<analysis::Obstacle>& obstacle = analysis.summary->obstacle;
    return obstacle ? text("{}: {}; {}", analysis::describe(obstacle->place), analysis::why(*obstacle),
                           analysis::remedy(*obstacle))
                    : "";
}

}  // namespace flotilla::split
