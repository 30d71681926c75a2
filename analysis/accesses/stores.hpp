// Which bytes a store writes as one value, and where such values can start.
#pragma once
#include <llvm/IR/Instructions.h>

#include "analysis/summary/outline.hpp"

namespace flotilla::analysis {

// A struct in a variable is taken apart, and so is a copy of it to a buffer. Before that, each such copy gets a *mark*:
// a call with its destination and size, which gives the destination back.
void mark_struct_copies(llvm::Function& function);
// After inlining, a generic pointer may turn out to lead to a variable, which a mark would keep in memory.
void unmark_copies_to_variables(llvm::Function& function);
const llvm::CallInst* as_copy_mark(const llvm::Value* value);

// For values of `size` bytes at `pointer`, and at multiples of `step` from there.
Stored stored_at(const llvm::Value* pointer, const llvm::DataLayout& layout, uint64_t size, uint64_t step = 0);
Stored stored_by(const llvm::StoreInst& store, const llvm::DataLayout& layout, uint64_t size);

}  // namespace flotilla::analysis
