// What the partitioner is told of devices and of kernels. Any thread may use it, but not under the session's lock.
#pragma once
#include "host/objects/kernel.hpp"

namespace flotilla::api {

// Of the one device. Those of one machine come one after the other, so that neighbouring pieces go there.
const partition::Members& members_of(const Device& one_device);

// `codes` has the kernel's on each member. A program may make a new kernel object for each launch, so the same facts
// are given for as long as its builds live. Unless it is `analysed`, they hold nothing of the analysis.
partition::KernelRef facts_of(const std::vector<KernelCode>& codes, partition::Members members, bool analysed);

partition::Member member_of(const Device& device);

// Why no launch of the kernel can be split by the analysis alone, and what would change that. Null if one may.
partition::LimitRef why_unsplittable(const KernelAnalysis& analysis);

}  // namespace flotilla::api
