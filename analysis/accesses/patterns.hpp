// What the search for idioms asks of a prepared kernel's instructions.
#pragma once
#include <llvm/IR/Instructions.h>

#include <map>
#include <optional>
#include <set>
#include <vector>

namespace flotilla::analysis {

// An integer or an address as a sum of values that are not taken apart any further. It holds while nothing wraps.
struct LinearSum {
    std::map<const llvm::Value*, int64_t> factors;
    int64_t constant = 0;

    LinearSum() = default;
    LinearSum(const llvm::Value* value, const llvm::DataLayout& layout) { add(value, 1, layout); }
    void add(const llvm::Value* value, int64_t factor, const llvm::DataLayout& layout, int depth = 0);

    int64_t factor_of(const llvm::Value* value) const { return factors.contains(value) ? factors.at(value) : 0; }
    // The argument in global memory that it points into, or null.
    const llvm::Argument* buffer() const;
    bool operator==(const LinearSum&) const = default;
};

// Whether LinearSum takes it apart.
bool is_linear(const llvm::Value* value);

// The instructions that do anything with a pointer but to make other addresses of it.
std::vector<llvm::Instruction*> uses_of_pointer(llvm::Value* pointer);

struct BranchOn {
    llvm::BranchInst* branch;
    llvm::BasicBlock* if_true;
};
// Nothing if a condition is used for anything else.
std::optional<std::vector<BranchOn>> branches_on(llvm::Value* condition);

// Of an atomic function: "add" for atom_add and for atomic_fetch_add_explicit, say. Empty for anything else.
llvm::StringRef atomic_operation(const llvm::Value* value);

// Whether it may change memory, or be seen in another way.
bool has_effect(const llvm::Instruction& instruction);

}  // namespace flotilla::analysis
