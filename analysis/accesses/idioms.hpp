// Finds the ways of using a buffer that look as if work-groups depended on each other, and that a merge can put right.
#pragma once
#include <llvm/IR/Function.h>

#include "analysis/summary/summary.hpp"

namespace flotilla::analysis {

// Notes the idioms of a prepared kernel's arguments in `kernel`, and tags the instructions that are updates.
void find_idioms(llvm::Function& function, KernelSummary& kernel);

// An instruction that counts as an atomic whose result is unused, at the address that is its first operand.
struct UpdateTag {
    Effect effect = Effect::add;
    uint64_t size = 0;  // 0 for a load that only belongs to one
};
std::optional<UpdateTag> update_tag_of(const llvm::Instruction& instruction);
void tag_as_update(llvm::Instruction& instruction, UpdateTag tag);

// The parts of find_idioms that are in appends.cpp and float_sums.cpp.
void find_appends(llvm::Function& function, KernelSummary& kernel);
void find_float_sums(llvm::Function& function);

}  // namespace flotilla::analysis
