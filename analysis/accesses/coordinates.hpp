// The coordinates of accesses to images, as nodes. Floating-point values are followed from here alone.
#pragma once
#include <llvm/IR/Dominators.h>

#include "analysis/accesses/operands.hpp"

namespace flotilla::analysis {

class Coordinates {
public:
    Coordinates(Graph& graph, Operands& operands) : graph_(graph), operands_(operands) {}

    // An integer of 32 bits, or else a real. The value's lanes are floats, or ints.
    NodeId of(const llvm::Value* value, unsigned lane);

private:
    // `none` for an int that does not come from a float, and for any other type.
    NodeId traced(const llvm::Value* value, unsigned lane);
    NodeId real(const llvm::Value* value, unsigned lane);
    NodeId of_leaf(const llvm::Value* value, unsigned lane);
    NodeId of_instruction(const llvm::Instruction& instruction, unsigned lane);
    NodeId of_call(const llvm::CallBase& call, unsigned lane);
    NodeId of_conversion(const llvm::CallBase& call, const Builtin& builtin, unsigned lane);
    NodeId of_phi(const llvm::PHINode& phi, unsigned lane);
    NodeId of_integer(const llvm::Value* value, unsigned lane, bool is_signed);
    NodeId combined(RealOp op, const llvm::Value* a, const llvm::Value* b, unsigned lane);
    NodeId apply(RealOp op, NodeId a, NodeId b) { return graph_.real(Op::real, static_cast<uint64_t>(op), a, b); }
    NodeId rounded(RealOp op, NodeId a) { return apply(op, a, a); }
    NodeId from(RealSource source, NodeId a) { return graph_.real(Op::real_of, static_cast<uint64_t>(source), a); }

    Graph& graph_;
    Operands& operands_;
    std::map<std::pair<const llvm::Value*, unsigned>, NodeId> known_;
    std::optional<llvm::DominatorTree> dominators_;
    int depth_ = 0;
};

}  // namespace flotilla::analysis
