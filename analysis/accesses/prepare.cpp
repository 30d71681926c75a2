// Only passes that keep every access are run, and none that reasons from undefined behaviour: what the driver's
// compiler does with the same source is not known.
#include "analysis/accesses/prepare.hpp"

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PassInstrumentation.h>
#include <llvm/Transforms/Scalar/SROA.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>

#include "analysis/accesses/folding.hpp"
#include "analysis/accesses/local_values.hpp"
#include "analysis/accesses/private_arrays.hpp"
#include "analysis/accesses/stores.hpp"
#include "analysis/versions/llvm.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::analysis {

namespace {

constexpr int deepest_call = 100;
constexpr int most_unrolled_loops = 100;
constexpr unsigned most_unrolled_instructions = 30'000;
constexpr llvm::StringLiteral veil_name = "flotilla.veil.";

llvm::Function* defined_callee(const llvm::Instruction& instruction) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
    return callee != nullptr && !callee->isDeclaration() ? callee : nullptr;
}

#if LLVM_VERSION_MAJOR >= 16
llvm::SROAPass scalar_replacement() { return {llvm::SROAOptions::PreserveCFG}; }
void inline_without_lifetimes(llvm::CallBase& call, llvm::InlineFunctionInfo& inlined) {
    llvm::InlineFunction(call, inlined, /*MergeAttributes=*/false, nullptr, /*InsertLifetime=*/false);
}
#else
llvm::SROAPass scalar_replacement() { return {}; }
void inline_without_lifetimes(llvm::CallBase& call, llvm::InlineFunctionInfo& inlined) {
    llvm::InlineFunction(call, inlined, nullptr, /*InsertLifetime=*/false);
}
#endif

void promote_variables(llvm::Function& function) {
    llvm::EliminateUnreachableBlocks(function);
    llvm::FunctionAnalysisManager analyses;
    analyses.registerPass([] { return llvm::PassInstrumentationAnalysis(); });
    analyses.registerPass([] { return llvm::DominatorTreeAnalysis(); });
    analyses.registerPass([] { return llvm::AssumptionAnalysis(); });
    analyses.registerPass([] { return llvm::TargetIRAnalysis(); });
    // A variable whose address was kept in another is free only once that one is gone.
    for (int round = 0; round < 4; ++round)
        if (scalar_replacement().run(function, analyses).areAllPreserved()) break;
}

// A kernel may assign to a struct that it was given. With a copy for that, the argument itself never changes.
void copy_struct_arguments(llvm::Function& kernel) {
    llvm::IRBuilder<> builder(&kernel.getEntryBlock().front());
    for (llvm::Argument& argument : kernel.args()) {
        if (!argument.hasByValAttr()) continue;
        llvm::Type* type = argument.getParamByValType();
        llvm::AllocaInst* copy = builder.CreateAlloca(type);
        copy->setAlignment(std::max(copy->getAlign(), argument.getParamAlign().valueOrOne()));
        argument.replaceAllUsesWith(copy);
        builder.CreateMemCpy(copy, copy->getAlign(), &argument, argument.getParamAlign(),
                             kernel.getParent()->getDataLayout().getTypeAllocSize(type).getFixedValue());
    }
}

// LLVM simplifies what it inlines. That would settle what an overflow or a rounding gives, which the driver may settle
// otherwise. So meanwhile each operand is *veiled*: passed through a function of which nothing is known.
void veil_operands(llvm::Function& function) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
        if (!llvm::isa<llvm::BinaryOperator, llvm::CmpInst, llvm::FPToSIInst, llvm::FPToUIInst>(instruction)) continue;
        for (llvm::Use& operand : instruction.operands()) {
            llvm::Type* type = operand->getType();
            if (type->isPointerTy() || (operand.getOperandNo() > 0 && llvm::isa<llvm::Constant>(operand))) continue;
            const llvm::FunctionCallee veil = function.getParent()->getOrInsertFunction(
                text("{}{}", veil_name.data(), static_cast<void*>(type)), type, type);
            operand = llvm::CallInst::Create(veil, {operand.get()}, "", before(instruction));
        }
    }
}

// An array that has only constant indices after this can be kept in registers.
void unveil_operands(llvm::Function& function) {
    for (llvm::BasicBlock& block : function) {
        for (llvm::Instruction& instruction : llvm::make_early_inc_range(block)) {
            const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
            const llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
            if (callee == nullptr || !starts_with(callee->getName(), veil_name)) continue;
            instruction.replaceAllUsesWith(call->getArgOperand(0));
            instruction.eraseFromParent();
        }
    }
    fold_constants(function);
}

// A call that cannot be inlined stays, and counts as one to an unknown function.
void inline_calls(llvm::Function& kernel, std::set<const llvm::Function*>& veiled) {
    std::vector<llvm::CallBase*> calls;
    for (llvm::Instruction& instruction : llvm::instructions(kernel))
        if (defined_callee(instruction) != nullptr) calls.push_back(llvm::cast<llvm::CallBase>(&instruction));
    while (!calls.empty()) {
        llvm::CallBase* call = calls.back();
        calls.pop_back();
        if (veiled.insert(call->getCalledFunction()).second) veil_operands(*call->getCalledFunction());
        llvm::InlineFunctionInfo inlined;
        inline_without_lifetimes(*call, inlined);
        for (llvm::CallBase* inner : inlined.InlinedCallSites)
            if (defined_callee(*inner) != nullptr) calls.push_back(inner);
    }
    unveil_operands(kernel);
    veiled.erase(&kernel);
}

void simplify_loops(llvm::Function& kernel) {
    llvm::DominatorTree dominators(kernel);
    llvm::LoopInfo loops(dominators);
    for (llvm::Loop* loop : std::vector<llvm::Loop*>(loops.begin(), loops.end()))
        llvm::simplifyLoop(loop, &dominators, &loops, nullptr, nullptr, nullptr, /*PreserveLCSSA=*/false);
}

// What addresses are computed from is followed only in registers.
void take_out_of_memory(llvm::Function& kernel) {
    const auto settle = [&] {
        promote_variables(kernel);
        fold_constants(kernel);
        simplify_loops(kernel);
    };
    settle();
    if (kernel.use_empty() && forward_local_values(kernel)) settle();
    unsigned budget = most_unrolled_instructions;
    for (int loops = 0; loops < most_unrolled_loops && unroll_indexing_loop(kernel, budget); ++loops) settle();
    if (choose_among_elements(kernel)) settle();
}

}  // namespace

// Simplifies each function as it first meets it, which leaves far less to inline.
size_t Preparation::inlined_size(llvm::Function& function, int depth) {
    const auto [entry, is_new] = sizes_.try_emplace(&function, largest_kernel + 1);
    if (!is_new || depth > deepest_call) return entry->second;
    for (llvm::Instruction& instruction : llvm::instructions(function))
        if (!llvm::isa<llvm::OverflowingBinaryOperator>(instruction)) instruction.dropPoisonGeneratingFlags();
    mark_struct_copies(function);
    promote_variables(function);
    size_t size = 0;
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
        llvm::Function* callee = defined_callee(instruction);
        size += callee != nullptr ? inlined_size(*callee, depth + 1) : 1;
    }
    return entry->second = std::min(size, largest_kernel + 1);
}

bool Preparation::prepare(llvm::Function& kernel) {
    if (inlined_size(kernel, 0) > largest_kernel) return false;
    inline_calls(kernel, veiled_);
    unmark_copies_to_variables(kernel);
    copy_struct_arguments(kernel);
    take_out_of_memory(kernel);
    sizes_[&kernel] = kernel.getInstructionCount();
    return true;
}

}  // namespace flotilla::analysis
