#include "analysis/accesses/conversions.hpp"

#include <llvm/IR/Constants.h>
#include <llvm/IR/Intrinsics.h>

namespace flotilla::analysis {

namespace {

using StepKind = Conversion::Kind;

bool is_float_or_double(const llvm::Value* value) {
    return value->getType()->isFloatTy() || value->getType()->isDoubleTy();
}

}  // namespace

void Conversions::note_choice(const llvm::PHINode& phi, llvm::ArrayRef<Alternative> alternatives) {
    if (is_float_or_double(&phi)) choices_[&phi].assign(alternatives.begin(), alternatives.end());
}

Conversions::Step Conversions::add(StepKind kind, Step a, Step b, NodeId node, double number) {
    if (!a || !b || made_.steps.size() == Conversion::most_steps) return std::nullopt;
    made_.steps.push_back({kind, *a, *b, node, number});
    return static_cast<uint32_t>(made_.steps.size() - 1);
}

Conversions::Step Conversions::of(const llvm::Value* value) {
    if (const auto found = known_.find(value); found != known_.end()) return found->second;
    if (!is_float_or_double(value) || known_.size() == Conversion::most_steps) return std::nullopt;
    Step& step = known_[value];
    if (const auto* instruction = llvm::dyn_cast<llvm::Instruction>(value)) return step = of_instruction(*instruction);
    if (const auto* argument = llvm::dyn_cast<llvm::Argument>(value);
        argument != nullptr && value->getType()->isFloatTy())
        return step = add(StepKind::of_bits, 0, 0, flow_.graph.leaf(Op::argument, 32, 0, argument->getArgNo()));
    const auto* constant = llvm::dyn_cast<llvm::ConstantFP>(value);
    if (constant == nullptr) return std::nullopt;
    const double number = constant->getValueAPF().convertToDouble();
    return step = std::abs(number) < 0x1p30 ? add(StepKind::constant, 0, 0, none, number) : std::nullopt;
}

Conversions::Step Conversions::of_alternatives(llvm::ArrayRef<Alternative> alternatives) {
    Step chosen = of(alternatives.back().value);
    for (const auto& [condition, value] : llvm::reverse(alternatives.drop_back()))
        chosen = add(StepKind::select, of(value), chosen, condition);
    return chosen;
}

Conversions::Step Conversions::of_call(const llvm::CallBase& call) {
    const std::optional<Builtin> builtin = builtin_of(call);
    const std::string_view name = builtin ? builtin->name : "";
    const auto given = [&](unsigned index) { return of(call.getArgOperand(index)); };
    if (call.arg_size() == 3 && (name == "fma" || call.getIntrinsicID() == llvm::Intrinsic::fmuladd)) {
        const Step first = given(0);
        const Step product = add(StepKind::multiply, first, given(1));
        return add(StepKind::add, product, given(2));
    }
    if (call.arg_size() != 1 || (name != "sqrt" && name != "floor" && name != "ceil")) return std::nullopt;
    return add(name == "sqrt"    ? StepKind::root
               : name == "floor" ? StepKind::round_down
                                 : StepKind::round_up,
               given(0), 0);
}

Conversions::Step Conversions::of_instruction(const llvm::Instruction& instruction) {
    const auto both = [&](StepKind kind) {
        const Step first = of(instruction.getOperand(0));
        return add(kind, first, of(instruction.getOperand(1)));
    };
    switch (instruction.getOpcode()) {
        case llvm::Instruction::FAdd:
            return both(StepKind::add);
        case llvm::Instruction::FSub:
            return both(StepKind::subtract);
        case llvm::Instruction::FMul:
            return both(StepKind::multiply);
        case llvm::Instruction::FDiv:
            return both(StepKind::divide);
        case llvm::Instruction::FNeg:
        case llvm::Instruction::FPTrunc: {
            const Step zero = add(StepKind::constant, 0, 0);
            return add(instruction.isCast() ? StepKind::add : StepKind::subtract, zero, of(instruction.getOperand(0)));
        }
        case llvm::Instruction::FPExt:
            return of(instruction.getOperand(0));
        case llvm::Instruction::SIToFP:
        case llvm::Instruction::UIToFP: {
            const Lanes given = operands_.lanes(instruction.getOperand(0));
            if (given.empty()) return std::nullopt;
            const bool is_signed = llvm::isa<llvm::SIToFPInst>(instruction);
            return add(is_signed ? StepKind::of_signed : StepKind::of_unsigned, 0, 0,
                       flow_.graph.resize(given[0], 64, is_signed));
        }
        case llvm::Instruction::Select:
            return of_alternatives({{operands_.integer(instruction.getOperand(0)), instruction.getOperand(1)},
                                    {Graph::yes, instruction.getOperand(2)}});
        case llvm::Instruction::PHI:
            return choices_.contains(&instruction) ? of_alternatives(choices_.at(&instruction)) : std::nullopt;
        case llvm::Instruction::Call:
            return of_call(llvm::cast<llvm::CallBase>(instruction));
        default:
            return std::nullopt;
    }
}

// A value that is bounded is a number, so it makes no difference whether the comparison is ordered.
Conversions::Step Conversions::of_comparison(const llvm::FCmpInst& compare) {
    const Step a = of(compare.getOperand(0));
    const Step b = of(compare.getOperand(1));
    switch (compare.getPredicate() & llvm::CmpInst::FCMP_ORD) {
        case llvm::CmpInst::FCMP_OEQ:
            return add(StepKind::equal, a, b);
        case llvm::CmpInst::FCMP_ONE:
            return add(StepKind::differs, a, b);
        case llvm::CmpInst::FCMP_OLT:
            return add(StepKind::less, a, b);
        case llvm::CmpInst::FCMP_OGT:
            return add(StepKind::less, b, a);
        case llvm::CmpInst::FCMP_OLE:
            return add(StepKind::at_most, a, b);
        case llvm::CmpInst::FCMP_OGE:
            return add(StepKind::at_most, b, a);
        default:
            return std::nullopt;
    }
}

void Conversions::note(const llvm::Instruction& instruction, const Stretch& stretch) {
    const llvm::Type* type = instruction.getType();
    const auto* compare = llvm::dyn_cast<llvm::FCmpInst>(&instruction);
    const bool converts =
        llvm::isa<llvm::FPToSIInst, llvm::FPToUIInst>(instruction) && (type->isIntegerTy(32) || type->isIntegerTy(64));
    if (!converts && (compare == nullptr || type->isVectorTy())) return;
    made_ = {.in_loop = stretch.loop != none};
    known_.clear();
    const StepKind kind = llvm::isa<llvm::FPToSIInst>(instruction) ? StepKind::to_signed : StepKind::to_unsigned;
    if (!(converts ? add(kind, of(instruction.getOperand(0)), 0) : of_comparison(*compare))) return;
    const NodeId result = operands_.integer(&instruction);
    const NodeId unknown = converts ? result : flow_.graph[result].a;
    if (flow_.graph[unknown].op == Op::unknown) flow_.conversions[unknown] = std::move(made_);
}

}  // namespace flotilla::analysis
