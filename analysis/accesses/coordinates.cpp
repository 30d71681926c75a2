#include "analysis/accesses/coordinates.hpp"
#include "analysis/versions/llvm.hpp"

#include <llvm/ADT/StringSwitch.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/IntrinsicInst.h>

namespace flotilla::analysis {

namespace {

constexpr int deepest_coordinate = 48;

// Halves round too coarsely for the bounds.
bool is_real(const llvm::Value* value) {
    const llvm::Type* scalar = value->getType()->getScalarType();
    return scalar->isFloatTy() || scalar->isDoubleTy();
}

bool is_int(const llvm::Value* value) { return value->getType()->isIntOrIntVectorTy(32); }

unsigned width_of(const llvm::Value* value) {
    const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
    return vector != nullptr ? vector->getNumElements() : 1;
}

std::optional<RealOp> real_operator_of(unsigned opcode) {
    switch (opcode) {
        case llvm::Instruction::Add:
        case llvm::Instruction::FAdd:
            return RealOp::add;
        case llvm::Instruction::Sub:
        case llvm::Instruction::FSub:
            return RealOp::subtract;
        case llvm::Instruction::FMul:
            return RealOp::multiply;
        case llvm::Instruction::FDiv:
            return RealOp::divide;
        default:
            return std::nullopt;
    }
}

// The value and the lane that a lane is only moved from. Null if it is not.
std::pair<const llvm::Value*, unsigned> origin_of_lane(const llvm::Instruction& instruction, unsigned lane) {
    if (const auto* shuffle = llvm::dyn_cast<llvm::ShuffleVectorInst>(&instruction)) {
        if (shuffle->getMaskValue(lane) < 0) return {};
        const auto index = static_cast<unsigned>(shuffle->getMaskValue(lane));
        const unsigned width = width_of(shuffle->getOperand(0));
        return {shuffle->getOperand(index / width), index % width};
    }
    if (!llvm::isa<llvm::InsertElementInst, llvm::ExtractElementInst>(instruction)) return {};
    const llvm::Value* vector = instruction.getOperand(0);
    const auto* index = llvm::dyn_cast<llvm::ConstantInt>(instruction.getOperand(instruction.getNumOperands() - 1));
    if (index == nullptr || index->uge(width_of(vector))) return {};
    const auto chosen = static_cast<unsigned>(index->getZExtValue());
    if (llvm::isa<llvm::ExtractElementInst>(instruction)) return {vector, chosen};
    if (chosen == lane) return {instruction.getOperand(1), 0};
    return {vector, lane};
}

}  // namespace

NodeId Coordinates::of(const llvm::Value* value, unsigned lane) {
    if (is_real(value)) return real(value, lane);
    const NodeId converted = traced(value, lane);
    return converted != none ? converted : operands_.lanes(value)[lane];
}

// A scalar stands for itself in each lane.
NodeId Coordinates::traced(const llvm::Value* value, unsigned lane) {
    if (lane >= width_of(value)) lane = 0;
    if ((!is_real(value) && !is_int(value)) || depth_ == deepest_coordinate) return none;
    const auto [entry, is_new] = known_.try_emplace({value, lane}, none);
    if (!is_new) return entry->second;
    const auto* instruction = llvm::dyn_cast<llvm::Instruction>(value);
    ++depth_;
    const NodeId found = instruction != nullptr ? of_instruction(*instruction, lane) : of_leaf(value, lane);
    --depth_;
    return entry->second = found;
}

NodeId Coordinates::real(const llvm::Value* value, unsigned lane) {
    if (is_int(value)) return of_integer(value, lane, true);
    const NodeId found = traced(value, lane);
    return found != none ? found : graph_.unknown(64);
}

NodeId Coordinates::of_integer(const llvm::Value* value, unsigned lane, bool is_signed) {
    if (const NodeId converted = is_signed ? traced(value, lane) : none; converted != none) return converted;
    const Lanes lanes = operands_.lanes(value);
    if (lanes.empty()) return graph_.unknown(64);
    const NodeId own = lanes[lane < lanes.size() ? lane : 0];
    return from(is_signed ? RealSource::signed_integer : RealSource::unsigned_integer,
                graph_.bits(own) == 1 ? graph_.resize(own, 32, is_signed) : own);
}

NodeId Coordinates::of_leaf(const llvm::Value* value, unsigned lane) {
    if (!is_real(value)) return none;
    const unsigned bits = value->getType()->getScalarSizeInBits();
    if (const auto* argument = llvm::dyn_cast<llvm::Argument>(value))
        return from(RealSource::bits, graph_.leaf(Op::argument, bits, uint64_t{lane} * bits / 8, argument->getArgNo()));
    const auto* constant = llvm::dyn_cast<llvm::Constant>(value);
    if (constant != nullptr && value->getType()->isVectorTy()) constant = constant->getAggregateElement(lane);
    const auto* number = llvm::dyn_cast_or_null<llvm::ConstantFP>(constant);
    if (number == nullptr) return none;
    return from(RealSource::bits, graph_.constant(bits, number->getValueAPF().bitcastToAPInt().getZExtValue()));
}

NodeId Coordinates::combined(RealOp op, const llvm::Value* a, const llvm::Value* b, unsigned lane) {
    if (is_int(a) && traced(a, lane) == none && traced(b, lane) == none) return none;
    const NodeId first = real(a, lane);
    const NodeId result = apply(op, first, real(b, lane));
    return is_int(a) && op <= RealOp::divide ? rounded(RealOp::to_int, result) : result;
}

NodeId Coordinates::of_instruction(const llvm::Instruction& instruction, unsigned lane) {
    if (const auto [origin, its_lane] = origin_of_lane(instruction, lane); origin != nullptr)
        return traced(origin, its_lane);
    if (const auto op = real_operator_of(instruction.getOpcode()))
        return combined(*op, instruction.getOperand(0), instruction.getOperand(1), lane);
    switch (instruction.getOpcode()) {
        case llvm::Instruction::FNeg:
            return combined(RealOp::subtract, llvm::Constant::getNullValue(instruction.getType()),
                            instruction.getOperand(0), lane);
        case llvm::Instruction::FPExt:
        case llvm::Instruction::FPTrunc:
            return traced(instruction.getOperand(0), lane);
        case llvm::Instruction::SIToFP:
        case llvm::Instruction::UIToFP:
            return of_integer(instruction.getOperand(0), lane, llvm::isa<llvm::SIToFPInst>(instruction));
        case llvm::Instruction::FPToSI:
            return rounded(RealOp::to_int, real(instruction.getOperand(0), lane));
        case llvm::Instruction::Select:
            return combined(RealOp::either, instruction.getOperand(1), instruction.getOperand(2), lane);
        case llvm::Instruction::PHI:
            return of_phi(llvm::cast<llvm::PHINode>(instruction), lane);
        case llvm::Instruction::Call:
            return of_call(llvm::cast<llvm::CallBase>(instruction), lane);
        case llvm::Instruction::Load: {
            if (!is_real(&instruction)) return none;
            const NodeId bits = operands_.loaded(llvm::cast<llvm::LoadInst>(instruction), lane,
                                                 instruction.getType()->getScalarSizeInBits());
            return graph_[bits].op == Op::unknown ? none : from(RealSource::bits, bits);
        }
        default:
            return none;
    }
}

// What comes from an earlier round of a loop is not followed.
NodeId Coordinates::of_phi(const llvm::PHINode& phi, unsigned lane) {
    if (!dominators_) dominators_.emplace(const_cast<llvm::Function&>(*phi.getFunction()));
    const auto comes_back = [&](const llvm::BasicBlock* block) {
        return dominators_->dominates(phi.getParent(), block);
    };
    if (!is_real(&phi) || llvm::any_of(phi.blocks(), comes_back)) return none;
    NodeId any = none;
    for (const llvm::Use& incoming : phi.incoming_values()) {
        const NodeId one = real(incoming, lane);
        any = any == none || any == one ? one : apply(RealOp::either, any, one);
    }
    return any;
}

NodeId Coordinates::of_call(const llvm::CallBase& call, unsigned lane) {
    const std::optional<Builtin> builtin = builtin_of(call);
    const llvm::StringRef name = builtin                                             ? builtin->name
                                 : call.getIntrinsicID() == llvm::Intrinsic::fmuladd ? "mad"
                                                                                     : "";
    if (starts_with(name, "convert_") && call.arg_size() == 1) return of_conversion(call, *builtin, lane);
    const auto is_alike = [&](const llvm::Use& given) { return is_real(&call) ? is_real(given) : is_int(given); };
    if (!llvm::all_of(call.args(), is_alike) || (is_int(&call) && !(builtin && builtin->is_signed))) return none;
    const auto op = llvm::StringSwitch<std::optional<RealOp>>(name)
                        .Case("min", RealOp::minimum)
                        .Case("fmin", RealOp::minimum)
                        .Case("max", RealOp::maximum)
                        .Case("fmax", RealOp::maximum)
                        .Case("clamp", RealOp::maximum)
                        .Case("mad", RealOp::multiply)
                        .Case("fma", RealOp::multiply)
                        .Case("floor", RealOp::round_down)
                        .Case("ceil", RealOp::round_up)
                        .Case("round", RealOp::round_to_nearest)
                        .Case("rint", RealOp::round_to_nearest)
                        .Default(std::nullopt);
    const unsigned operands = name == "clamp" || op == RealOp::multiply ? 3 : op >= RealOp::round_down ? 1 : 2;
    if (!op || call.arg_size() != operands) return none;
    if (operands == 1) return rounded(*op, real(call.getArgOperand(0), lane));
    const NodeId first = combined(*op, call.getArgOperand(0), call.getArgOperand(1), lane);
    if (operands == 2 || first == none) return first;
    return apply(name == "clamp" ? RealOp::minimum : RealOp::add, first, real(call.getArgOperand(2), lane));
}

NodeId Coordinates::of_conversion(const llvm::CallBase& call, const Builtin& builtin, unsigned lane) {
    const llvm::StringRef name = builtin.name;
    const llvm::Value* given = call.getArgOperand(0);
    if (is_real(&call)) return builtin.is_integer ? of_integer(given, lane, builtin.is_signed) : traced(given, lane);
    if (!is_real(given) || !starts_with(name, "convert_int")) return none;
    const RealOp op = ends_with(name, "_rtn")   ? RealOp::round_down
                      : ends_with(name, "_rtp") ? RealOp::round_up
                      : ends_with(name, "_rte") ? RealOp::round_to_nearest
                                                : RealOp::to_int;
    const NodeId whole = rounded(op, real(given, lane));
    return op == RealOp::to_int ? whole : rounded(RealOp::to_int, whole);
}

}  // namespace flotilla::analysis
