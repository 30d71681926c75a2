// What LLVM 15 to 22 spell in different ways.
#pragma once

#include <llvm/ADT/APInt.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/Module.h>

#include <string_view>

namespace flotilla::analysis {

inline bool starts_with(std::string_view name, std::string_view start) { return name.starts_with(start); }
inline bool ends_with(std::string_view name, std::string_view end) { return name.ends_with(end); }

// What GEPOperator::collectOffset fills: each variable index with its bytes.
#if LLVM_VERSION_MAJOR >= 20
using Scales = llvm::SmallMapVector<llvm::Value*, llvm::APInt, 4>;
#else
using Scales = llvm::MapVector<llvm::Value*, llvm::APInt>;
#endif

// Where to insert an instruction, so that it comes just before `next`.
inline auto before(llvm::Instruction& next) {
#if LLVM_VERSION_MAJOR >= 19
    return next.getIterator();
#else
    return &next;
#endif
}

}  // namespace flotilla::analysis
