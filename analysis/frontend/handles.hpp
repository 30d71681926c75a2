#pragma once
#include <llvm/IR/Module.h>

#include <memory>

namespace flotilla::analysis {

// Clang 17 and later give images, samplers and events types of their own. The analysis follows them as pointers, which
// they were before. Throws Error if the program uses one in a way that no pointer allows.
std::unique_ptr<llvm::Module> with_handles_as_pointers(std::unique_ptr<llvm::Module> module);

}  // namespace flotilla::analysis
