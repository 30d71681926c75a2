// Follows a prepared kernel's branches and loops, and finds the condition under which each instruction runs.
#pragma once
#include "analysis/accesses/flow.hpp"
#include "analysis/summary/summary.hpp"

namespace llvm {
class Function;
}

namespace flotilla::analysis {

enum class Branches : uint8_t {
    followed,  // throws TooComplex if they make no tree of loops, or too deep a one
    ignored,   // any instruction may run any number of times
};

// `kernel` comes with its arguments' kinds, and gets all the rest but its outline.
Flow translate(llvm::Function& function, Branches branches, KernelSummary& kernel);

}  // namespace flotilla::analysis
