// The unknowns that are integers loaded from a kernel's buffers, which an inspector can load too.
#pragma once
#include "analysis/accesses/flow.hpp"
#include "analysis/accesses/operands.hpp"

namespace flotilla::analysis {

// The instruction is translated already.
void note_loads(const llvm::Instruction& instruction, Graph& graph, Operands& operands, Stretch& stretch);

}  // namespace flotilla::analysis
