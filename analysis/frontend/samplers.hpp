// Drivers give a sampler's bits different meanings, so only a sampler that is made of OpenCL's names is understood.
#pragma once
#include <clang/AST/ASTContext.h>
#include <llvm/IR/Module.h>

#include "analysis/client/protocol.hpp"

namespace flotilla::analysis {

// Whether some sampler is made of a number that the program, its options or the driver's macros gave.
bool has_numbered_sampler(const clang::ASTContext& tree, const DriverAnswers& answers);

// Leaves each constant sampler's value unknown.
void forget_samplers(llvm::Module& module);

}  // namespace flotilla::analysis
