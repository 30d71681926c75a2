#include "analysis/accesses/folding.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

namespace flotilla::analysis {

llvm::ConstantInt* folded(llvm::Instruction& instruction, llvm::ArrayRef<llvm::Value*> operands) {
    if (!instruction.getType()->isIntegerTy()) return nullptr;
    llvm::SmallVector<llvm::Constant*, 3> numbers;
    for (llvm::Value* operand : operands) {
        if (!llvm::isa_and_nonnull<llvm::ConstantInt>(operand)) return nullptr;
        numbers.push_back(llvm::cast<llvm::Constant>(operand));
    }
    if (llvm::isa<llvm::PHINode>(instruction))
        return !numbers.empty() && llvm::all_equal(numbers) ? llvm::cast<llvm::ConstantInt>(numbers[0]) : nullptr;
    if (llvm::isa<llvm::OverflowingBinaryOperator>(instruction) && instruction.hasNoSignedWrap() &&
        !llvm::ConstantRange::makeExactNoWrapRegion(llvm::cast<llvm::BinaryOperator>(instruction).getOpcode(),
                                                    numbers[1]->getUniqueInteger(),
                                                    llvm::OverflowingBinaryOperator::NoSignedWrap)
             .contains(numbers[0]->getUniqueInteger()))
        return nullptr;
    return llvm::dyn_cast_or_null<llvm::ConstantInt>(
        llvm::ConstantFoldInstOperands(&instruction, numbers, instruction.getModule()->getDataLayout()));
}

void fold_constants(llvm::Function& function) {
    for (bool branched = true; std::exchange(branched, false);) {
        for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal<llvm::Function*>(&function)) {
            for (llvm::Instruction& instruction : llvm::make_early_inc_range(*block)) {
                llvm::Value* number = folded(instruction, llvm::SmallVector<llvm::Value*>(instruction.operands()));
                if (number == nullptr) continue;
                instruction.replaceAllUsesWith(number);
                instruction.eraseFromParent();
            }
            branched |= llvm::ConstantFoldTerminator(block);
        }
        llvm::EliminateUnreachableBlocks(function);
    }
}

}  // namespace flotilla::analysis
