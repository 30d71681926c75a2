// From LLVM's IR to a summary. Only the helper program links this.
#pragma once
#include "analysis/summary/summary.hpp"

namespace llvm {
class Module;
}

namespace flotilla::analysis {

// Takes unoptimised code for a SPIR target, with line tables and, for the arguments' names, -cl-kernel-arg-info.
// It inlines and simplifies the kernels in place.
ProgramSummary summarize(llvm::Module& module);

}  // namespace flotilla::analysis
