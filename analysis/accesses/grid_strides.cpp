#include "analysis/accesses/grid_strides.hpp"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "analysis/accesses/operands.hpp"
#include "analysis/accesses/spir.hpp"

namespace flotilla::analysis {

namespace {

using ValueSet = llvm::SmallPtrSet<const llvm::Value*, 16>;

// Nothing below 2^31 is changed by these.
const llvm::Value* without_wide_casts(const llvm::Value* value, ValueSet& passed) {
    while (llvm::isa<llvm::TruncInst, llvm::ZExtInst, llvm::SExtInst>(value) &&
           value->getType()->getScalarSizeInBits() >= 32) {
        passed.insert(value);
        value = llvm::cast<llvm::Instruction>(value)->getOperand(0);
    }
    return value;
}

bool asks_along_first_axis(const llvm::Value* value, std::string_view function, ValueSet& passed) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(without_wide_casts(value, passed));
    const auto builtin = call != nullptr ? builtin_of(*call) : std::nullopt;
    if (!builtin || builtin->name != function || call->arg_size() != 1) return false;
    const auto* axis = llvm::dyn_cast<llvm::ConstantInt>(call->getArgOperand(0));
    passed.insert(call);
    return axis != nullptr && axis->isZero();
}

// Adds its counter to `counters`, and to `striding` all that leads to that from the ids and sizes.
bool is_grid_stride_loop(const llvm::Loop& loop, ValueSet& counters, ValueSet& striding) {
    const llvm::BasicBlock& header = *loop.getHeader();
    const auto* branch = llvm::dyn_cast<llvm::BranchInst>(header.getTerminator());
    if (!llvm::hasSingleElement(header.phis()) || loop.getExitingBlock() != &header || branch == nullptr ||
        !branch->isConditional() || !loop.contains(branch->getSuccessor(0)) || loop.getLoopPreheader() == nullptr ||
        loop.getLoopLatch() == nullptr)
        return false;
    const llvm::PHINode& counter = *header.phis().begin();
    counters.insert(&counter);
    ValueSet of_counter;
    const auto is_counter = [&](const llvm::Value* value) { return without_wide_casts(value, of_counter) == &counter; };
    const auto* test = llvm::dyn_cast<llvm::ICmpInst>(branch->getCondition());
    const auto* sum = llvm::dyn_cast<llvm::BinaryOperator>(
        without_wide_casts(counter.getIncomingValueForBlock(loop.getLoopLatch()), striding));
    striding.insert(sum);
    return test != nullptr && test->getUnsignedPredicate() == llvm::CmpInst::ICMP_ULT &&
           is_counter(test->getOperand(0)) && sum != nullptr && sum->getOpcode() == llvm::Instruction::Add &&
           is_counter(sum->getOperand(0)) && asks_along_first_axis(sum->getOperand(1), "get_global_size", striding) &&
           asks_along_first_axis(counter.getIncomingValueForBlock(loop.getLoopPreheader()), "get_global_id", striding);
}

// Null unless it is a store. A call that does more than compute, load and store counts as one to itself.
const llvm::Value* stored_to(const llvm::Instruction& instruction) {
    if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction)) return store->getPointerOperand();
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    const auto builtin = call != nullptr ? builtin_of(*call) : std::nullopt;
    if (builtin && builtin->name.starts_with("vstore") && call->arg_size() == 3) return call->getArgOperand(2);
    if (builtin && builtin->name.starts_with("vload")) return nullptr;
    return instruction.mayWriteToMemory() ? &instruction : nullptr;
}

bool tells_position(const llvm::Instruction& instruction) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    const auto builtin = call != nullptr ? builtin_of(*call) : std::nullopt;
    return builtin && (builtin->name.starts_with("get_") || builtin->name.find("group") != std::string_view::npos);
}

}  // namespace

bool strides_by_grid(llvm::Function& kernel) {
    if (kernel.hasMetadata("reqd_work_group_size")) return false;
    const llvm::DominatorTree dominators(kernel);
    const llvm::LoopInfo loops(dominators);
    ValueSet counters;
    ValueSet striding;
    const auto strides = [&](const llvm::Loop* loop) { return is_grid_stride_loop(*loop, counters, striding); };
    if (loops.empty() || !llvm::all_of(loops, strides)) return false;

    for (const llvm::Instruction& instruction : llvm::instructions(kernel)) {
        const llvm::Loop* loop = loops.getLoopFor(instruction.getParent());
        if (loop != nullptr) loop = loop->getOutermostLoop();
        if (const llvm::Value* to = stored_to(instruction);
            to != nullptr && (loop == nullptr || instruction.getParent() == loop->getHeader() || to == &instruction ||
                              to->getType()->getPointerAddressSpace() != global_space))
            return false;
        const bool strided = striding.contains(&instruction);
        if (tells_position(instruction) && !strided) return false;
        for (const llvm::User* user : instruction.users())
            if ((strided && !striding.contains(user) && !counters.contains(user)) ||
                (loop != nullptr && !loop->contains(llvm::cast<llvm::Instruction>(user))))
                return false;
    }
    return true;
}

}  // namespace flotilla::analysis
