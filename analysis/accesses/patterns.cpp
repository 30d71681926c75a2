#include "analysis/accesses/patterns.hpp"

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

#include "analysis/accesses/operands.hpp"
#include "analysis/accesses/spir.hpp"
#include "analysis/versions/llvm.hpp"

namespace flotilla::analysis {

namespace {

constexpr int deepest_sum = 14;
constexpr int64_t largest_factor = int64_t{1} << 24;

// What a multiplication or a shift scales an operand by, and that operand.
std::optional<std::pair<int64_t, const llvm::Value*>> scaling_of(const llvm::Instruction& instruction) {
    for (const unsigned side : {1U, 0U}) {
        const auto* number = llvm::dyn_cast<llvm::ConstantInt>(instruction.getOperand(side));
        if (number == nullptr || !number->getValue().isSignedIntN(24)) continue;
        const llvm::Value* other = instruction.getOperand(1 - side);
        if (instruction.getOpcode() == llvm::Instruction::Mul) return std::pair(number->getSExtValue(), other);
        if (side == 1 && number->getValue().ult(24)) return std::pair(int64_t{1} << number->getZExtValue(), other);
    }
    return std::nullopt;
}

bool is_wide_integer(const llvm::Value* value) {
    return value->getType()->isIntegerTy(32) || value->getType()->isIntegerTy(64);
}

bool follow_condition(llvm::Value* condition, bool negated, std::vector<BranchOn>& found) {
    using namespace llvm::PatternMatch;
    return llvm::all_of(condition->users(), [&](llvm::User* user) {
        if (auto* branch = llvm::dyn_cast<llvm::BranchInst>(user)) {
            found.push_back({branch, branch->getSuccessor(negated ? 1 : 0)});
            return true;
        }
        if (const auto* compare = llvm::dyn_cast<llvm::ICmpInst>(user);
            compare != nullptr && compare->isEquality() && match(compare->getOperand(1), m_Zero()))
            return follow_condition(user, negated != (compare->getPredicate() == llvm::ICmpInst::ICMP_EQ), found);
        if (match(user, m_Xor(m_Specific(condition), m_One()))) return follow_condition(user, !negated, found);
        return llvm::isa<llvm::ZExtInst, llvm::TruncInst>(user) && follow_condition(user, negated, found);
    });
}

}  // namespace

bool is_linear(const llvm::Value* value) {
    const auto* instruction = llvm::dyn_cast<llvm::Instruction>(value);
    if (instruction == nullptr) return false;
    if (value->getType()->isPointerTy())
        return llvm::isa<llvm::GetElementPtrInst, llvm::AddrSpaceCastInst, llvm::BitCastInst>(value);
    if (!is_wide_integer(value)) return false;
    switch (instruction->getOpcode()) {
        case llvm::Instruction::Add:
        case llvm::Instruction::Sub:
            return true;
        case llvm::Instruction::Mul:
        case llvm::Instruction::Shl:
            return scaling_of(*instruction).has_value();
        case llvm::Instruction::SExt:
        case llvm::Instruction::ZExt:
        case llvm::Instruction::Trunc:
            return is_wide_integer(instruction->getOperand(0));
        default:
            return false;
    }
}

void LinearSum::add(const llvm::Value* value, int64_t factor, const llvm::DataLayout& layout, int depth) {
    const auto keep = [&] {
        if ((factors[value] += factor) == 0) factors.erase(value);
    };
    if (depth > deepest_sum || std::abs(factor) > largest_factor) return keep();
    if (const auto* number = llvm::dyn_cast<llvm::ConstantInt>(value); number && number->getValue().isSignedIntN(32))
        return void(constant += factor * number->getSExtValue());
    if (!is_linear(value)) return keep();

    const auto& instruction = *llvm::cast<llvm::Instruction>(value);
    const auto part = [&](const llvm::Value* operand, int64_t scale) {
        add(operand, factor * scale, layout, depth + 1);
    };
    if (const auto* address = llvm::dyn_cast<llvm::GetElementPtrInst>(value)) {
        llvm::APInt fixed(layout.getIndexTypeSizeInBits(address->getType()), 0);
        Scales scales;
        const auto is_small = [](const auto& scale) { return scale.second.isSignedIntN(24); };
        if (!address->collectOffset(layout, fixed.getBitWidth(), scales, fixed) || !fixed.isSignedIntN(32) ||
            !llvm::all_of(scales, is_small))
            return keep();
        constant += factor * fixed.getSExtValue();
        for (const auto& [index, scale] : scales) part(index, scale.getSExtValue());
    }
    const unsigned code = instruction.getOpcode();
    if (code == llvm::Instruction::Mul || code == llvm::Instruction::Shl)
        return part(scaling_of(instruction)->second, scaling_of(instruction)->first);
    part(instruction.getOperand(0), 1);
    if (instruction.isBinaryOp()) part(instruction.getOperand(1), code == llvm::Instruction::Sub ? -1 : 1);
}

const llvm::Argument* LinearSum::buffer() const {
    for (const auto& [value, factor] : factors)
        if (value->getType()->isPointerTy() && value->getType()->getPointerAddressSpace() == global_space)
            return llvm::dyn_cast<llvm::Argument>(value);
    return nullptr;
}

std::vector<llvm::Instruction*> uses_of_pointer(llvm::Value* pointer) {
    std::vector<llvm::Instruction*> uses;
    for (std::vector<llvm::Value*> unseen{pointer}; !unseen.empty();) {
        llvm::Value* address = unseen.back();
        unseen.pop_back();
        for (llvm::User* user : address->users()) {
            if (user->getType()->isPointerTy() && is_linear(user)) unseen.push_back(user);
            else uses.push_back(llvm::cast<llvm::Instruction>(user));
        }
    }
    return uses;
}

std::optional<std::vector<BranchOn>> branches_on(llvm::Value* condition) {
    std::vector<BranchOn> found;
    return follow_condition(condition, false, found) ? std::optional(std::move(found)) : std::nullopt;
}

llvm::StringRef atomic_operation(const llvm::Value* value) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(value);
    const std::optional<Builtin> builtin = call != nullptr ? builtin_of(*call) : std::nullopt;
    if (!builtin || call->arg_size() == 0 || !call->getArgOperand(0)->getType()->isPointerTy()) return {};
    llvm::StringRef name = builtin->name;
    if (!name.consume_front("atomic_") && !name.consume_front("atom_")) return {};
    name.consume_front("fetch_");
    name.consume_back("_explicit");
    return name;
}

bool has_effect(const llvm::Instruction& instruction) {
    const auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    return instruction.mayWriteToMemory() && (intrinsic == nullptr || !intrinsic->isAssumeLikeIntrinsic());
}

}  // namespace flotilla::analysis
