// Writes a kernel's inspector, as OpenCL C that needs nothing of the program's source.
#pragma once
#include "analysis/accesses/flow.hpp"
#include "analysis/summary/summary.hpp"

namespace flotilla::analysis {

// The loops are solved. Nothing unless some address can be computed that the summary may not hold.
std::optional<Inspector> make_inspector(const Flow& flow, const KernelSummary& kernel);

}  // namespace flotilla::analysis
