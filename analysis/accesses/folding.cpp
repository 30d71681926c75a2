#include "analysis/accesses/folding.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

#include <utility>

namespace flotilla::analysis {

llvm::ConstantInt* folded(llvm::Instruction& instruction, llvm::ArrayRef<llvm::Value*> operands) {
    if (!instruction.getType()->isIntegerTy()) return nullptr;
    llvm::SmallVector<llvm::Constant*, 3> numbers;
    for (llvm::Value* operand : operands) {
        if (!llvm::isa_and_nonnull<llvm::ConstantInt>(operand)) return nullptr;
        numbers.push_back(llvm::cast<llvm::Constant>(operand));
    }
    if (llvm::isa<llvm::PHINode>(instruction))
        return !numbers.empty() && llvm::count(numbers, numbers[0]) == std::ssize(numbers)
                   ? llvm::cast<llvm::ConstantInt>(numbers[0])
                   : nullptr;
    if (llvm::isa<llvm::OverflowingBinaryOperator>(instruction) && instruction.hasNoSignedWrap() &&
        !llvm::ConstantRange::makeExactNoWrapRegion(llvm::cast<llvm::BinaryOperator>(instruction).getOpcode(),
                                                    numbers[1]->getUniqueInteger(),
                                                    llvm::OverflowingBinaryOperator::NoSignedWrap)
             .contains(numbers[0]->getUniqueInteger()))
        return nullptr;
    return llvm::dyn_cast_or_null<llvm::ConstantInt>(
        llvm::ConstantFoldInstOperands(&instruction, numbers, instruction.getModule()->getDataLayout()));
}

namespace {

// Null for an instruction that is not constant. One that has no entry has not been reached yet.
using Constants = llvm::DenseMap<llvm::Value*, llvm::ConstantInt*>;

llvm::ConstantInt* value_given(const Constants& constants, llvm::Instruction& instruction) {
    llvm::SmallVector<llvm::Value*> operands;
    for (llvm::Value* operand : instruction.operands()) {
        if (!llvm::isa<llvm::Instruction>(operand)) operands.push_back(operand);
        else if (!llvm::isa<llvm::PHINode>(instruction) || constants.count(operand) > 0)
            operands.push_back(constants.lookup(operand));
    }
    return folded(instruction, operands);
}

// What a loop hands on is taken to stay as it was until that is refuted, so a flag that is only copied is a constant.
Constants find_constants(llvm::Function& function) {
    const llvm::ReversePostOrderTraversal<llvm::Function*> blocks(&function);
    Constants constants;
    for (bool changed = true; std::exchange(changed, false);) {
        for (llvm::BasicBlock* block : blocks) {
            for (llvm::Instruction& instruction : *block) {
                if (!instruction.getType()->isIntegerTy()) continue;
                llvm::ConstantInt* const value = value_given(constants, instruction);
                const auto [entry, is_new] = constants.try_emplace(&instruction, value);
                const bool is_refuted = entry->second != nullptr && entry->second != value;
                if (is_refuted) entry->second = nullptr;
                changed |= is_new || is_refuted;
            }
        }
    }
    return constants;
}

}  // namespace

void fold_constants(llvm::Function& function) {
    for (bool branched = true; std::exchange(branched, false);) {
        const Constants constants = find_constants(function);
        for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
            llvm::Value* number = constants.lookup(&instruction);
            if (number == nullptr) continue;
            instruction.replaceAllUsesWith(number);
            instruction.eraseFromParent();
        }
        for (llvm::BasicBlock& block : function) branched |= llvm::ConstantFoldTerminator(&block);
        llvm::EliminateUnreachableBlocks(function);
    }
}

}  // namespace flotilla::analysis
