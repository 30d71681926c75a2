// Works out those integers of a kernel that every driver computes alike.
#pragma once
#include <llvm/IR/Instructions.h>

namespace flotilla::analysis {

// What the instruction gives for these operands. Null unless all are integers and the result is certain.
llvm::ConstantInt* folded(llvm::Instruction& instruction, llvm::ArrayRef<llvm::Value*> operands);

// Also drops the branches that are then never taken.
void fold_constants(llvm::Function& function);

}  // namespace flotilla::analysis
