#include "analysis/accesses/idioms.hpp"

#include <llvm/IR/Constants.h>
#include <llvm/IR/Module.h>

#include "analysis/accesses/patterns.hpp"
#include "runtime/base/ids.hpp"

namespace flotilla::analysis {

namespace {

constexpr const char* update_tag_name = "flotilla.update";

// 0 unless it stores a number at an address that is aligned for it.
uint32_t plain_width_of(const llvm::StoreInst& store) {
    const llvm::Type* type = store.getValueOperand()->getType();
    const uint64_t width = type->isIntegerTy() || type->isFloatingPointTy() ? type->getScalarSizeInBits() / 8 : 0;
    return store.isSimple() && llvm::isPowerOf2_64(width) && width <= 8 && store.getAlign().value() >= width
               ? static_cast<uint32_t>(width)
               : 0;
}

Idiom as_flag(const llvm::StoreInst& store) {
    const llvm::Value* value = store.getValueOperand();
    const uint32_t width = plain_width_of(store);
    if (width == 0) return {};
    if (const auto* integer = llvm::dyn_cast<llvm::ConstantInt>(value))
        return {Idiom::Kind::flag, width, integer->getZExtValue()};
    if (const auto* real = llvm::dyn_cast<llvm::ConstantFP>(value))
        return {Idiom::Kind::flag, width, real->getValue().bitcastToAPInt().getZExtValue()};
    return {};
}

// Whether the store puts back what `load` has just given, with something added, and nothing else sees either value.
bool adds_to(const llvm::StoreInst& store, const llvm::Value* load) {
    const auto* before = llvm::dyn_cast<llvm::LoadInst>(load);
    if (before == nullptr || !before->isSimple() || !before->hasOneUse() || before->getParent() != store.getParent())
        return false;
    for (const llvm::Instruction* between = before; between != &store; between = between->getNextNode())
        if (has_effect(*between)) return false;
    const llvm::DataLayout& layout = store.getModule()->getDataLayout();
    return LinearSum(before->getPointerOperand(), layout) == LinearSum(store.getPointerOperand(), layout);
}

Idiom as_sum(const llvm::StoreInst& store) {
    const auto* sum = llvm::dyn_cast<llvm::BinaryOperator>(store.getValueOperand());
    if (sum == nullptr || !sum->hasOneUse() || plain_width_of(store) < 4) return {};
    const bool adds = sum->getOpcode() == llvm::Instruction::Add;
    const bool found = ((adds || sum->getOpcode() == llvm::Instruction::Sub) && adds_to(store, sum->getOperand(0))) ||
                       (adds && adds_to(store, sum->getOperand(1)));
    return found ? Idiom{Idiom::Kind::sum, plain_width_of(store)} : Idiom();
}

Idiom idiom_of_stores(llvm::Argument& buffer) {
    std::optional<Idiom> common;
    int64_t unpaired_loads = 0;
    for (const llvm::Instruction* use : uses_of_pointer(&buffer)) {
        if (llvm::isa<llvm::LoadInst>(use)) {
            ++unpaired_loads;
            continue;
        }
        const auto* store = llvm::dyn_cast<llvm::StoreInst>(use);
        if (store == nullptr) return {};
        Idiom own = as_sum(*store);
        if (own.kind == Idiom::Kind::sum) --unpaired_loads;
        else own = as_flag(*store);
        if (common && own != *common) return {};
        common = own;
    }
    return unpaired_loads == 0 ? common.value_or(Idiom()) : Idiom();
}

}  // namespace

void find_idioms(llvm::Function& function, KernelSummary& kernel) {
    for (llvm::Argument& argument : function.args())
        if (ArgumentSummary& found = kernel.arguments[argument.getArgNo()]; found.kind == ArgumentKind::buffer)
            found.idiom = idiom_of_stores(argument);
    find_appends(function, kernel);
    find_float_sums(function);
}

std::optional<UpdateTag> update_tag_of(const llvm::Instruction& instruction) {
    const llvm::MDNode* tag = instruction.getMetadata(update_tag_name);
    if (tag == nullptr) return std::nullopt;
    const auto field = [&](unsigned index) {
        return llvm::mdconst::extract<llvm::ConstantInt>(tag->getOperand(index))->getZExtValue();
    };
    return UpdateTag{static_cast<Effect>(field(0)), field(1)};
}

void tag_as_update(llvm::Instruction& instruction, UpdateTag tag) {
    llvm::LLVMContext& context = instruction.getContext();
    const auto field = [&](uint64_t value) -> llvm::Metadata* {
        return llvm::ConstantAsMetadata::get(llvm::ConstantInt::get(llvm::Type::getInt64Ty(context), value));
    };
    instruction.setMetadata(update_tag_name, llvm::MDNode::get(context, {field(number(tag.effect)), field(tag.size)}));
}

}  // namespace flotilla::analysis
