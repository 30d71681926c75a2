// The unknowns that come from floating-point arithmetic on integers and arguments, which an inspector can bound.
#pragma once
#include "analysis/accesses/flow.hpp"
#include "analysis/accesses/operands.hpp"

namespace flotilla::analysis {

class Conversions {
public:
    Conversions(Flow& flow, Operands& operands) : flow_(flow), operands_(operands) {}

    // For a phi that is not a loop's.
    void note_choice(const llvm::PHINode& phi, llvm::ArrayRef<Alternative> alternatives);
    // The instruction is translated already.
    void note(const llvm::Instruction& instruction, const Stretch& stretch);

private:
    // These add steps to the conversion in hand, and give the last. Nothing if the value is not followed.
    using Step = std::optional<uint32_t>;
    Step of(const llvm::Value* value);
    Step of_instruction(const llvm::Instruction& instruction);
    Step of_call(const llvm::CallBase& call);
    Step of_alternatives(llvm::ArrayRef<Alternative> alternatives);
    Step add(Conversion::Kind kind, Step a, Step b, NodeId node = none, double number = 0);
    Step of_comparison(const llvm::FCmpInst& compare);

    Flow& flow_;
    Operands& operands_;
    std::map<const llvm::Value*, llvm::SmallVector<Alternative, 2>> choices_;
    Conversion made_;
    std::map<const llvm::Value*, Step> known_;
};

}  // namespace flotilla::analysis
