// What a program's slices say of the pieces of an explicit split launch.
#pragma once
#include "host/objects/launch.hpp"

namespace flotilla::split {

// Of the piece that has these layers of the last axis.
Accesses accesses_of(const api::Slice& slice, Range view, const KernelCall& whole, Range layers);

// Throws CL_INVALID_KERNEL_ARGS if an argument may be written of which neither a slice nor the analysis tells how, and
// CL_INVALID_VALUE if a slice does not fit its buffer. Only the last `overhang` indices may reach past a buffer's end,
// as in a launch that is rounded up.
void require_slices(const api::Kernel& kernel, const api::KernelAnalysis& analysis,
                    const std::vector<Binding>& bindings, uint64_t indices, uint64_t overhang);

// Why no launch of the kernel can be split by the analysis alone, and what would change that. Empty if one may.
std::string why_unsplittable(const api::KernelAnalysis& analysis);

}  // namespace flotilla::split
