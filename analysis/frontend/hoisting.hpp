#pragma once
#include "analysis/client/protocol.hpp"

namespace flotilla::analysis {

// The program with its global variables in a buffer, which each kernel takes as one more argument, and that buffer's
// first content. Their declarations stay, so a use that could not be rewritten shows in the new program's summary.
VariantSource hoist_variables(const Request& request);

}  // namespace flotilla::analysis
