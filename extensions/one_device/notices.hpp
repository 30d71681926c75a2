// What a user is told of a launch that runs whole, and for that reason cannot run or may not end.
#pragma once
#include "extensions/split/pieces.hpp"

namespace flotilla::one_device {

// Says which argument is too large and which line prevents a split, and throws CL_MEM_OBJECT_ALLOCATION_FAILURE.
// `why_whole` is empty if the kernel itself could be split.
[[noreturn]] void refuse_too_large(const split::Pieces& pieces, const api::Kernel& kernel,
                                   const api::KernelAnalysis& analysis, std::string why_whole);

// Whether the kernel has a loop that ends by what it reads.
bool is_erratic(const analysis::KernelSummary& summary);

// Work-groups that wait for each other must all run at once, and a program counts them by the units that are reported.
bool may_spin(const analysis::KernelSummary& summary, uint64_t groups, const api::Device& device);
void warn_of_spinning(const analysis::KernelSummary& summary, uint64_t groups, const api::Device& device);

}  // namespace flotilla::one_device
