// Floating-point sums whose results are unused: by a loop around a compare-and-swap, or by the driver's own atomics.
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/Regex.h>

#include "analysis/accesses/idioms.hpp"
#include "analysis/accesses/operands.hpp"
#include "analysis/accesses/patterns.hpp"
#include "analysis/versions/llvm.hpp"

namespace flotilla::analysis {

namespace {

llvm::Value* same_bits(llvm::Value* value) {
    while (auto* cast = llvm::dyn_cast<llvm::BitCastInst>(value)) value = cast->getOperand(0);
    return value;
}

uint64_t float_size_of(const llvm::Type* type) { return type->isFloatTy() ? 4 : type->isDoubleTy() ? 8 : 0; }

// Once such a loop has ended it has added its term just once, whatever it had expected to find.
class SwapLoop {
public:
    SwapLoop(llvm::CallBase& swap, const llvm::Loop& loop, const llvm::DominatorTree& dominators)
        : swap_(swap),
          loop_(loop),
          dominators_(dominators),
          layout_(swap.getModule()->getDataLayout()),
          address_(swap.getArgOperand(0), layout_),
          variable_(llvm::dyn_cast<llvm::AllocaInst>(swap.getArgOperand(1)->stripPointerCasts())),
          sum_(llvm::dyn_cast<llvm::Instruction>(same_bits(swap.getArgOperand(2)))) {}

    void tag_if_it_sums() {
        const auto stays = [&](const auto& term) { return loop_.isLoopInvariant(term.first); };
        if (sum_ == nullptr || float_size_of(sum_->getType()) == 0 || !llvm::all_of(address_.factors, stays) ||
            !find_expected() || !find_sources(expected_) || !ends_on_success() || !is_sealed())
            return;
        tag_as_update(swap_, {Effect::float_add, float_size_of(sum_->getType())});
        for (llvm::Instruction* load : loads_) tag_as_update(*load, {Effect::float_add, 0});
    }

private:
    // OpenCL C 2.0 keeps the expected value in a variable.
    bool is_expected(llvm::Value* value) const {
        if (variable_ == nullptr) return value == same_bits(swap_.getArgOperand(1));
        const auto* load = llvm::dyn_cast<llvm::LoadInst>(value);
        if (load == nullptr || load->getPointerOperand() != variable_) return false;
        const llvm::Instruction* next = load;
        while (next != nullptr && !has_effect(*next)) next = next->getNextNode();
        return next == &swap_;
    }

    bool find_expected() {
        const auto* call = llvm::dyn_cast<llvm::CallBase>(sum_);
        const std::optional<Builtin> builtin = call != nullptr ? builtin_of(*call) : std::nullopt;
        std::vector<unsigned> summands;
        if (sum_->getOpcode() == llvm::Instruction::FAdd) summands = {0, 1};
        else if (sum_->getOpcode() == llvm::Instruction::FSub) summands = {0};
        else if (builtin ? builtin->name == "fma" || builtin->name == "mad"
                         : call != nullptr && call->getIntrinsicID() == llvm::Intrinsic::fmuladd)
            summands = {2};
        for (const unsigned index : summands) {
            if (!is_expected(same_bits(sum_->getOperand(index)))) continue;
            summand_ = index;
            expected_ = same_bits(sum_->getOperand(index));
        }
        return expected_ != nullptr;
    }

    // It may expect only what it has seen at the same address, or a constant at first.
    bool find_sources(llvm::Value* value) {
        value = same_bits(value);
        if (llvm::isa<llvm::Constant>(value) || !seen_.insert(value).second || value == &swap_) return true;
        if (auto* choice = llvm::dyn_cast<llvm::PHINode>(value))
            return llvm::all_of(choice->incoming_values(), [&](llvm::Value* each) { return find_sources(each); });
        if (!llvm::isa<llvm::LoadInst>(value) && atomic_operation(value) != "load") return false;
        auto* load = llvm::cast<llvm::Instruction>(value);
        if (variable_ == nullptr || load->getOperand(0) != variable_) {
            loads_.insert(load);
            return LinearSum(load->getOperand(0), layout_) == address_ &&
                   load->getType()->getScalarSizeInBits() == sum_->getType()->getScalarSizeInBits();
        }
        return llvm::all_of(uses_of_pointer(variable_), [&](llvm::Instruction* use) {
            auto* store = llvm::dyn_cast<llvm::StoreInst>(use);
            if (store != nullptr) return find_sources(store->getValueOperand());
            if (llvm::isa<llvm::LoadInst>(use)) seen_.insert(use);
            return use == &swap_ || llvm::isa<llvm::LoadInst>(use) || use->isLifetimeStartOrEnd();
        });
    }

    llvm::ICmpInst* test_of_result() const {
        const std::set<llvm::Value*> compared{&swap_, expected_};
        for (llvm::BasicBlock* block : loop_.blocks())
            for (llvm::Instruction& instruction : *block)
                if (auto* test = llvm::dyn_cast<llvm::ICmpInst>(&instruction);
                    test != nullptr && test->isEquality() &&
                    std::set{same_bits(test->getOperand(0)), same_bits(test->getOperand(1))} == compared)
                    return test;
        return nullptr;
    }

    bool ends_on_success() {
        if (variable_ == nullptr && (test_ = test_of_result()) == nullptr) return false;
        const auto branches = test_ != nullptr ? branches_on(test_) : branches_on(&swap_);
        const llvm::BasicBlock* exiting = loop_.getExitingBlock();
        if (!branches || branches->size() != 1 || branches->front().branch->getParent() != exiting) return false;
        const bool true_on_success = test_ == nullptr || test_->getPredicate() == llvm::ICmpInst::ICMP_EQ;
        return loop_.contains(branches->front().if_true) != true_on_success && loop_.getLoopLatch() != nullptr &&
               dominators_.dominates(swap_.getParent(), exiting) &&
               dominators_.dominates(exiting, loop_.getLoopLatch());
    }

    bool is_in_variable(const llvm::Value* use) const {
        const auto* store = llvm::dyn_cast<llvm::StoreInst>(use);
        return store != nullptr && store->getPointerOperand() == variable_;
    }

    // Neither what it has seen nor the number of its rounds reaches anything else.
    bool is_sealed() {
        if (variable_ == nullptr) seen_.insert(&swap_);
        seen_.insert(sum_);
        for (std::vector unseen(seen_.begin(), seen_.end()); !unseen.empty();) {
            llvm::Value* value = unseen.back();
            unseen.pop_back();
            for (const llvm::Use& use : value->uses()) {
                llvm::User* user = use.getUser();
                if (llvm::isa<llvm::BitCastInst, llvm::PHINode>(user)) {
                    if (seen_.insert(user).second) unseen.push_back(user);
                } else if (user == sum_ ? use.getOperandNo() != summand_
                                        : user != &swap_ && user != test_ && !is_in_variable(user)) {
                    return false;
                }
            }
        }
        for (llvm::BasicBlock* block : loop_.blocks())
            for (llvm::Instruction& each : *block)
                if (has_effect(each) && &each != &swap_ && !loads_.contains(&each) && !is_in_variable(&each))
                    return false;
        return llvm::all_of(loop_.getHeader()->phis(), [&](llvm::PHINode& phi) { return seen_.contains(&phi); });
    }

    llvm::CallBase& swap_;
    const llvm::Loop& loop_;
    const llvm::DominatorTree& dominators_;
    const llvm::DataLayout& layout_;
    const LinearSum address_;
    llvm::AllocaInst* const variable_;
    llvm::Instruction* const sum_;
    unsigned summand_ = 0;  // the operand of `sum_` that is `expected_`
    llvm::Value* expected_ = nullptr;
    llvm::ICmpInst* test_ = nullptr;
    std::set<llvm::Value*> seen_;  // what may tell the address's content
    std::set<llvm::Instruction*> loads_;
};

// cl_ext_float_atomics, or NVIDIA's instruction.
bool is_drivers_own_sum(const llvm::CallBase& call) {
    static const llvm::Regex instruction(
        R"(^[[:space:]]*(atom(\.global)?\.add\.f(32|64)[[:space:]]+\$0 *, *\[\$1\] *, *\$2|)"
        R"(red(\.global)?\.add\.f(32|64)[[:space:]]+\[\$0\] *, *\$1) *;[[:space:]]*$)");
    if (!call.use_empty() || call.arg_size() < 2 || !call.getArgOperand(0)->getType()->isPointerTy() ||
        float_size_of(call.getArgOperand(1)->getType()) == 0)
        return false;
    if (const auto* assembly = llvm::dyn_cast<llvm::InlineAsm>(call.getCalledOperand()))
        return instruction.match(assembly->getAsmString());
    return atomic_operation(&call) == "add" || atomic_operation(&call) == "sub";
}

}  // namespace

void find_float_sums(llvm::Function& function) {
    std::vector<llvm::CallBase*> swaps;
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
        auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
        if (call == nullptr) continue;
        const llvm::StringRef operation = atomic_operation(call);
        if ((operation == "cmpxchg" || starts_with(operation, "compare_exchange_")) && call->arg_size() >= 3)
            swaps.push_back(call);
        else if (is_drivers_own_sum(*call))
            tag_as_update(*call, {Effect::float_add, float_size_of(call->getArgOperand(1)->getType())});
    }
    if (swaps.empty()) return;
    const llvm::DominatorTree dominators(function);
    const llvm::LoopInfo loops(dominators);
    for (llvm::CallBase* swap : swaps)
        if (const llvm::Loop* loop = loops.getLoopFor(swap->getParent()))
            SwapLoop(*swap, *loop, dominators).tag_if_it_sums();
}

}  // namespace flotilla::analysis
