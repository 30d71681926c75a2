#include "analysis/accesses/stores.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>

#include <numeric>

#include "analysis/accesses/spir.hpp"
#include "analysis/summary/arithmetic.hpp"
#include "analysis/versions/llvm.hpp"

namespace flotilla::analysis {

namespace {

constexpr llvm::StringLiteral mark_name = "flotilla.copy.";
constexpr size_t longest_pointer_search = 256;

// The offsets from its root that a pointer can have, whatever its indices are: `phase` plus multiples of `period`.
struct Spacing {
    int64_t period = 0;
    int64_t phase = 0;
};

Spacing spacing_of(const llvm::Value* pointer, const llvm::DataLayout& layout) {
    constexpr Spacing any{1, 0};
    Spacing found;
    llvm::SmallDenseMap<const llvm::Value*, int64_t> seen;  // how far each lies before the pointer; all roots are null
    for (llvm::SmallVector<std::pair<const llvm::Value*, int64_t>> unseen{{pointer, 0}}; !unseen.empty();) {
        const auto [value, offset] = unseen.pop_back_val();
        if (seen.size() > longest_pointer_search) return any;
        if (const auto [entry, is_new] = seen.try_emplace(value, offset); !is_new) {
            found.period = std::gcd(found.period, offset - entry->second);
        } else if (value == nullptr) {
            found.phase = offset;
        } else if (const auto* address = llvm::dyn_cast<llvm::GEPOperator>(value)) {
            llvm::APInt fixed(layout.getIndexTypeSizeInBits(address->getType()), 0);
            Scales scales;
            if (!address->collectOffset(layout, fixed.getBitWidth(), scales, fixed) || !fixed.isSignedIntN(32))
                return any;
            for (const auto& [index, scale] : scales)
                found.period = std::gcd(found.period, scale.isSignedIntN(32) ? scale.getSExtValue() : 1);
            unseen.emplace_back(address->getPointerOperand(), offset + fixed.getSExtValue());
        } else if (llvm::isa<llvm::Instruction, llvm::ConstantExpr>(value)) {
            // Choices, casts and calls that give a pointer back. Any other has no root that is known.
            for (const llvm::Use& operand : llvm::cast<llvm::User>(value)->operands())
                if (operand->getType()->isPointerTy() && !llvm::isa<llvm::Function>(operand))
                    unseen.emplace_back(operand, offset);
        } else {
            unseen.emplace_back(nullptr, offset);
        }
    }
    return found;
}

}  // namespace

void mark_struct_copies(llvm::Function& function) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
        auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(&instruction);
        if (copy == nullptr || !llvm::isa<llvm::ConstantInt>(copy->getLength())) continue;
        const unsigned to = copy->getDestAddressSpace(), from = copy->getSourceAddressSpace();
        if ((to != global_space && to != generic_space) || (from != private_space && from != generic_space)) continue;
        llvm::Type* type = copy->getRawDest()->getType();
        llvm::Type* size_type = llvm::Type::getInt64Ty(function.getContext());
        const llvm::FunctionCallee mark =
            function.getParent()->getOrInsertFunction(mark_name.str() + std::to_string(to), type, type, size_type);
        const uint64_t size = llvm::cast<llvm::ConstantInt>(copy->getLength())->getZExtValue();
        auto* call = llvm::CallInst::Create(mark, {copy->getRawDest(), llvm::ConstantInt::get(size_type, size)}, "",
                                            before(*copy));
        call->setDebugLoc(copy->getDebugLoc());
        copy->setDest(call);
    }
}

void unmark_copies_to_variables(llvm::Function& function) {
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
        if (as_copy_mark(&instruction) == nullptr ||
            !llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(instruction.getOperand(0))))
            continue;
        instruction.replaceAllUsesWith(instruction.getOperand(0));
        instruction.eraseFromParent();
    }
}

const llvm::CallInst* as_copy_mark(const llvm::Value* value) {
    const auto* call = llvm::dyn_cast<llvm::CallInst>(value);
    const llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
    return callee != nullptr && starts_with(callee->getName(), mark_name) ? call : nullptr;
}

Stored stored_at(const llvm::Value* pointer, const llvm::DataLayout& layout, uint64_t size, uint64_t step) {
    if (as_copy_mark(llvm::getUnderlyingObject(pointer)) != nullptr) return {.size = 0};
    if (size == 0 || size >= none) return {};
    const Spacing spacing = spacing_of(pointer, layout);
    uint64_t period = std::gcd(static_cast<uint64_t>(spacing.period), step);
    if (period == 0) period = size;
    if (period >= none) period = std::gcd(period, size);
    return {static_cast<uint32_t>(size), static_cast<uint32_t>(period),
            static_cast<uint32_t>(floor_remainder(spacing.phase, period))};
}

Stored stored_by(const llvm::StoreInst& store, const llvm::DataLayout& layout, uint64_t size) {
    const llvm::Value* to = store.getPointerOperand();
    // Clang assigns to some lanes by storing the whole vector again, and a driver may store those lanes alone.
    const auto* change = llvm::dyn_cast<llvm::Instruction>(store.getValueOperand());
    const auto* before = llvm::isa_and_nonnull<llvm::InsertElementInst, llvm::ShuffleVectorInst>(change)
                             ? llvm::dyn_cast<llvm::LoadInst>(change->getOperand(0))
                             : nullptr;
    if (before == nullptr || before->getPointerOperand() != to) return stored_at(to, layout, size);
    const uint64_t lane = layout.getTypeStoreSize(change->getType()->getScalarType()).getFixedValue();
    return llvm::isa<llvm::InsertElementInst>(change) ? stored_at(to, layout, lane, lane) : Stored();
}

}  // namespace flotilla::analysis
