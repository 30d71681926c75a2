// What each round touches, in a launch of a kernel that strides by its grid.
#pragma once
#include "analysis/summary/evaluate.hpp"

namespace flotilla::analysis {

struct GridStride {
    // Element i has `size` bytes from `first + i * pitch` on, which count from the start of the argument's buffer.
    struct Touch {
        uint32_t argument = 0;
        bool writes = false;
        bool anywhere = false;  // or else the rest holds
        int64_t first = 0;
        int64_t size = 0;
        int64_t pitch = 0;
    };
    uint64_t elements = 0;  // the rounds of all work-items, in the longest loop
    std::vector<Touch> touches;
};

// Nothing unless each loop's limit is the same throughout the launch, and so small that no counter can wrap.
std::optional<GridStride> grid_stride_of(const KernelSummary& kernel, const Launch& launch);

}  // namespace flotilla::analysis
