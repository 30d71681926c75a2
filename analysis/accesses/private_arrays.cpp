#include "analysis/accesses/private_arrays.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include <numeric>
#include <optional>

#include "analysis/accesses/folding.hpp"
#include "analysis/accesses/spir.hpp"
#include "analysis/versions/llvm.hpp"

namespace flotilla::analysis {

namespace {

constexpr unsigned most_unrolled_rounds = 128;
constexpr unsigned longest_count = 16;  // in instructions, from a loop's counter to its test
constexpr int64_t most_loaded_choices = 32;
// Each element then depends on the index, so the cases multiply.
constexpr int64_t most_stored_choices = 8;

struct PrivateArray {
    llvm::AllocaInst* variable = nullptr;
    std::vector<llvm::Instruction*> accesses;  // loads and stores
    std::vector<llvm::Value*> indices;         // that are not constant
};

// Nothing if its address gets anywhere else, or if it is only ever a copy, which tables.cpp follows as it is.
std::optional<PrivateArray> array_of(llvm::AllocaInst& variable) {
    PrivateArray array{&variable};
    for (llvm::SmallVector<llvm::Value*> unseen{&variable}; !unseen.empty();) {
        for (const llvm::Use& use : unseen.pop_back_val()->uses()) {
            auto* user = llvm::cast<llvm::Instruction>(use.getUser());
            if (llvm::isa<llvm::GetElementPtrInst, llvm::AddrSpaceCastInst, llvm::BitCastInst>(user)) {
                unseen.push_back(user);
                for (llvm::Value* index : llvm::drop_begin(user->operands()))
                    if (!llvm::isa<llvm::Constant>(index)) array.indices.push_back(index);
            } else if (llvm::isa<llvm::LoadInst>(user) ||
                       (llvm::isa<llvm::StoreInst>(user) && use.getOperandNo() == 1)) {
                array.accesses.push_back(user);
            } else if (!llvm::isa<llvm::MemIntrinsic>(user) && !user->isLifetimeStartOrEnd()) {
                return std::nullopt;
            }
        }
    }
    const auto stores = [](const llvm::Instruction* access) { return llvm::isa<llvm::StoreInst>(access); };
    return llvm::any_of(array.accesses, stores) ? std::optional(array) : std::nullopt;
}

// The integers and pointers that some values are computed from, through private arrays and the tests of loops.
class BackwardSlice {
public:
    explicit BackwardSlice(const llvm::LoopInfo& all) : all_loops_(all) {}

    void add(llvm::Value* value) {
        for (unseen_.push_back(value); !unseen_.empty();) {
            auto* instruction = llvm::dyn_cast<llvm::Instruction>(unseen_.pop_back_val());
            const llvm::Type* type = instruction != nullptr ? instruction->getType() : nullptr;
            if (type != nullptr && (type->isIntOrIntVectorTy() || type->isPointerTy()) &&
                seen_.insert(instruction).second)
                follow(*instruction);
        }
    }

    std::vector<PrivateArray> arrays;
    llvm::SmallPtrSet<const llvm::Loop*, 8> loops;  // whose counters are among them

private:
    void follow(llvm::Instruction& instruction) {
        if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) {
            unseen_.push_back(load->getPointerOperand());
            return;
        }
        if (auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&instruction)) return add_array(*variable);
        llvm::append_range(unseen_, instruction.operands());
        if (!llvm::isa<llvm::PHINode>(instruction) || !all_loops_.isLoopHeader(instruction.getParent())) return;
        const llvm::Loop* loop = all_loops_.getLoopFor(instruction.getParent());
        if (!loops.insert(loop).second) return;
        llvm::SmallVector<llvm::BasicBlock*> exiting;
        loop->getExitingBlocks(exiting);
        for (llvm::BasicBlock* block : exiting) unseen_.push_back(block->getTerminator()->getOperand(0));
    }

    void add_array(llvm::AllocaInst& variable) {
        std::optional<PrivateArray> array = array_of(variable);
        if (!array) return;
        for (llvm::Instruction* access : array->accesses)
            if (auto* store = llvm::dyn_cast<llvm::StoreInst>(access)) unseen_.push_back(store->getValueOperand());
        llvm::append_range(unseen_, array->indices);
        arrays.push_back(std::move(*array));
    }

    const llvm::LoopInfo& all_loops_;
    llvm::SmallVector<llvm::Value*> unseen_;
    llvm::SmallPtrSet<const llvm::Instruction*, 32> seen_;
};

bool may_lead_into_buffer(const llvm::Value* value) {
    if (!value->getType()->isPointerTy()) return false;
    const unsigned space = value->getType()->getPointerAddressSpace();
    return space != private_space && space != local_space &&
           !llvm::isa<llvm::AllocaInst, llvm::GlobalValue>(llvm::getUnderlyingObject(value, 0));
}

std::vector<PrivateArray> arrays_behind_addresses(llvm::Function& kernel, const llvm::LoopInfo& loops) {
    BackwardSlice slice(loops);
    for (llvm::Instruction& instruction : llvm::instructions(kernel)) {
        if (llvm::Value* pointer = llvm::getLoadStorePointerOperand(&instruction)) {
            if (may_lead_into_buffer(pointer)) slice.add(pointer);
        } else if (auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
                   call != nullptr && llvm::any_of(call->args(), may_lead_into_buffer)) {
            for (llvm::Value* given : call->args()) slice.add(given);
        }
    }
    return std::move(slice.arrays);
}

using Counters = llvm::SmallDenseMap<const llvm::Value*, llvm::Value*>;

// Null unless it follows from the values of the loop's counters.
llvm::Value* value_with(const Counters& counters, llvm::Value* value, unsigned& steps_left) {
    auto* instruction = llvm::dyn_cast<llvm::Instruction>(value);
    if (instruction == nullptr) return value;
    if (llvm::isa<llvm::PHINode>(instruction) || steps_left == 0) return counters.lookup(value);
    --steps_left;
    llvm::SmallVector<llvm::Value*, 3> operands;
    for (llvm::Value* operand : instruction->operands()) operands.push_back(value_with(counters, operand, steps_left));
    return folded(*instruction, operands);
}

// How many rounds it begins at most, if that is a small constant.
std::optional<unsigned> constant_length(const llvm::Loop& loop, const llvm::DominatorTree& dominators) {
    if (loop.getLoopPreheader() == nullptr || loop.getLoopLatch() == nullptr) return std::nullopt;
    llvm::SmallVector<llvm::BasicBlock*> exiting;
    loop.getExitingBlocks(exiting);
    Counters counters;
    const auto now = [&](llvm::Value* value) {
        unsigned steps = longest_count;
        return llvm::dyn_cast_or_null<llvm::ConstantInt>(value_with(counters, value, steps));
    };
    const auto leaves = [&](llvm::BasicBlock* block) {
        const auto* branch = llvm::dyn_cast<llvm::BranchInst>(block->getTerminator());
        if (branch == nullptr || !branch->isConditional() || !dominators.dominates(block, loop.getLoopLatch()))
            return false;
        const llvm::ConstantInt* holds = now(branch->getCondition());
        return holds != nullptr && !loop.contains(branch->getSuccessor(holds->isOne() ? 0 : 1));
    };
    const llvm::BasicBlock* from = loop.getLoopPreheader();
    for (unsigned round = 1; round <= most_unrolled_rounds + 1; ++round, from = loop.getLoopLatch()) {
        Counters next;
        for (const llvm::PHINode& phi : loop.getHeader()->phis()) next[&phi] = now(phi.getIncomingValueForBlock(from));
        counters = std::move(next);
        if (llvm::any_of(exiting, leaves)) return round;
    }
    return std::nullopt;
}

// Puts a copy of one round between `before` and the loop, and gives the copy's last block. This keeps the kernel's
// meaning whatever the loop's length is.
llvm::BasicBlock* peel_round(const llvm::Loop& loop, llvm::BasicBlock* latch, llvm::BasicBlock* before,
                             llvm::ArrayRef<llvm::BasicBlock*> exits) {
    llvm::BasicBlock* header = loop.getHeader();
    llvm::ValueToValueMapTy copies;
    llvm::SmallVector<llvm::BasicBlock*> made;
    for (const llvm::BasicBlock* block : loop.blocks())
        copies[block] = made.emplace_back(llvm::CloneBasicBlock(block, copies, "", header->getParent()));
    for (const llvm::PHINode& phi : header->phis()) {
        auto* copy = llvm::cast<llvm::Instruction>(copies[&phi]);
        copies[&phi] = phi.getIncomingValueForBlock(before);
        copy->eraseFromParent();
    }
    llvm::remapInstructionsInBlocks(made, copies);
    const auto copy_of = [&](llvm::Value* value) -> llvm::Value* {
        return copies.count(value) > 0 ? &*copies[value] : value;
    };
    const auto block_for = [&](llvm::BasicBlock* block) { return llvm::cast<llvm::BasicBlock>(copy_of(block)); };

    for (llvm::BasicBlock* exit : exits)
        for (llvm::PHINode& phi : exit->phis())
            for (unsigned way = phi.getNumIncomingValues(); way-- > 0;)
                if (loop.contains(phi.getIncomingBlock(way)))
                    phi.addIncoming(copy_of(phi.getIncomingValue(way)), block_for(phi.getIncomingBlock(way)));
    before->getTerminator()->replaceSuccessorWith(header, block_for(header));
    block_for(latch)->getTerminator()->replaceSuccessorWith(block_for(header), header);
    for (llvm::PHINode& phi : header->phis()) {
        phi.setIncomingValueForBlock(before, copy_of(phi.getIncomingValueForBlock(latch)));
        phi.replaceIncomingBlockWith(before, block_for(latch));
    }
    return block_for(latch);
}

// An access at `first` or some multiple of `pitch` later, which `fixed` plus the scaled indices give.
struct Choices {
    llvm::Instruction* access;
    Scales scales;
    llvm::APInt fixed;
    int64_t first = 0;
    int64_t pitch = 0;  // 0 for a constant index
    int64_t count = 1;
};

std::optional<Choices> choices_of(llvm::Instruction& access, const llvm::AllocaInst& variable) {
    const llvm::DataLayout& layout = access.getModule()->getDataLayout();
    Choices choices{&access, {}, llvm::APInt(layout.getIndexSizeInBits(private_space), 0)};
    for (llvm::Value* pointer = llvm::getLoadStorePointerOperand(&access); pointer != &variable;
         pointer = llvm::cast<llvm::User>(pointer)->getOperand(0)) {
        const auto* address = llvm::dyn_cast<llvm::GetElementPtrInst>(pointer);
        if (address != nullptr &&
            !address->collectOffset(layout, choices.fixed.getBitWidth(), choices.scales, choices.fixed))
            return std::nullopt;
    }
    for (const auto& [index, scale] : choices.scales) choices.pitch = std::gcd(choices.pitch, scale.getSExtValue());
    if (choices.pitch == 0) return choices;
    choices.first = (choices.fixed.getSExtValue() % choices.pitch + choices.pitch) % choices.pitch;
    const auto size = [&](llvm::Type* type) { return static_cast<int64_t>(layout.getTypeStoreSize(type)); };
    const int64_t room = size(variable.getAllocatedType()) - size(llvm::getLoadStoreType(&access)) - choices.first;
    choices.count = room / choices.pitch + 1;
    const int64_t most = llvm::isa<llvm::LoadInst>(access) ? most_loaded_choices : most_stored_choices;
    return room >= 0 && choices.count <= most ? std::optional(choices) : std::nullopt;
}

void spell_out(const Choices& choices, llvm::AllocaInst& variable) {
    llvm::IRBuilder<> builder(choices.access);
    llvm::Type* type = llvm::getLoadStoreType(choices.access);
    llvm::Value* offset = builder.getInt(choices.fixed);
    for (const auto& [index, scale] : choices.scales)
        offset = builder.CreateAdd(
            offset, builder.CreateMul(builder.CreateSExtOrTrunc(index, offset->getType()), builder.getInt(scale)));
    const auto offset_of = [&](int64_t choice) {
        return llvm::ConstantInt::getSigned(offset->getType(), choices.first + choice * choices.pitch);
    };
    llvm::Value* chosen = nullptr;
    for (int64_t choice = 0; choice < choices.count; ++choice) {
        llvm::Value* place = builder.CreateGEP(builder.getInt8Ty(), &variable, offset_of(choice));
        llvm::Value* element = builder.CreateAlignedLoad(type, place, llvm::Align());
        if (auto* store = llvm::dyn_cast<llvm::StoreInst>(choices.access)) {
            llvm::Value* is_it = builder.CreateICmpEQ(offset, offset_of(choice));
            builder.CreateAlignedStore(builder.CreateSelect(is_it, store->getValueOperand(), element), place,
                                       llvm::Align());
        } else {
            chosen = choice == 0
                         ? element
                         : builder.CreateSelect(builder.CreateICmpSLT(offset, offset_of(choice)), chosen, element);
        }
    }
    if (chosen != nullptr) choices.access->replaceAllUsesWith(chosen);
    llvm::Value* pointer = llvm::getLoadStorePointerOperand(choices.access);
    choices.access->eraseFromParent();
    // What is left of its address would keep the array in memory.
    while (pointer != &variable && pointer->use_empty()) {
        auto* step = llvm::cast<llvm::Instruction>(pointer);
        pointer = step->getOperand(0);
        step->eraseFromParent();
    }
}

}  // namespace

bool unroll_indexing_loop(llvm::Function& kernel, unsigned& budget) {
    const llvm::DominatorTree dominators(kernel);
    const llvm::LoopInfo loops(dominators);
    BackwardSlice indexing(loops);
    for (const PrivateArray& array : arrays_behind_addresses(kernel, loops))
        for (llvm::Value* index : array.indices) indexing.add(index);
    for (llvm::Loop* loop : loops.getLoopsInPreorder()) {
        const std::optional<unsigned> length =
            indexing.loops.contains(loop) ? constant_length(*loop, dominators) : std::nullopt;
        size_t size = 0;
        for (const llvm::BasicBlock* block : loop->blocks()) size += block->size();
        if (!length || size * *length > budget) continue;
        budget -= static_cast<unsigned>(size * *length);

        llvm::formLCSSARecursively(*loop, dominators, &loops, nullptr);
        llvm::SmallVector<llvm::BasicBlock*> exits;
        loop->getUniqueExitBlocks(exits);
        llvm::BasicBlock* const latch = loop->getLoopLatch();
        llvm::BasicBlock* before = loop->getLoopPreheader();
        for (unsigned round = 0; round < *length; ++round) before = peel_round(*loop, latch, before, exits);
        fold_constants(kernel);
        return true;
    }
    return false;
}

bool choose_among_elements(llvm::Function& kernel) {
    const llvm::DominatorTree dominators(kernel);
    bool any = false;
    for (const PrivateArray& array : arrays_behind_addresses(kernel, llvm::LoopInfo(dominators))) {
        const auto can_choose = [&](llvm::Instruction* access) { return choices_of(*access, *array.variable); };
        if (!llvm::all_of(array.accesses, can_choose)) continue;
        // An index may itself be one of the loads, so each is looked at when its turn comes.
        for (llvm::Instruction* access : array.accesses) {
            const std::optional<Choices> choices = choices_of(*access, *array.variable);
            if (!choices || choices->pitch == 0) continue;
            spell_out(*choices, *array.variable);
            any = true;
        }
    }
    return any;
}

}  // namespace flotilla::analysis
