#pragma once
#include "analysis/client/protocol.hpp"
#include "analysis/summary/summary.hpp"

namespace flotilla::analysis {

// The variant for pieces whose kernels also mark what they write. Throws Error, as write_variant does.
VariantSource write_recording_variant(const Request& request, const ProgramSummary& summary);

}  // namespace flotilla::analysis
