#include "analysis/accesses/operands.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>

#include "analysis/accesses/stores.hpp"
#include "analysis/versions/llvm.hpp"

namespace flotilla::analysis {

namespace {

// 0 if it is not followed.
unsigned lane_bits(const llvm::Type* type) {
    return type->isIntOrIntVectorTy() && type->getScalarSizeInBits() <= 64 ? type->getScalarSizeInBits() : 0;
}

unsigned lane_count(const llvm::Type* type) {
    const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
    return vector != nullptr ? vector->getNumElements() : 1;
}

std::optional<Op> operator_of(unsigned opcode) {
    switch (opcode) {
        case llvm::Instruction::Add:
            return Op::add;
        case llvm::Instruction::Sub:
            return Op::subtract;
        case llvm::Instruction::Mul:
            return Op::multiply;
        case llvm::Instruction::UDiv:
            return Op::unsigned_divide;
        case llvm::Instruction::SDiv:
            return Op::signed_divide;
        case llvm::Instruction::URem:
            return Op::unsigned_remainder;
        case llvm::Instruction::SRem:
            return Op::signed_remainder;
        case llvm::Instruction::Shl:
            return Op::shift_left;
        case llvm::Instruction::LShr:
            return Op::unsigned_shift_right;
        case llvm::Instruction::AShr:
            return Op::signed_shift_right;
        case llvm::Instruction::And:
            return Op::bit_and;
        case llvm::Instruction::Or:
            return Op::bit_or;
        case llvm::Instruction::Xor:
            return Op::bit_xor;
        default:
            return std::nullopt;
    }
}

}  // namespace

std::optional<Builtin> builtin_of(const llvm::CallBase& call) {
    const llvm::Function* callee = call.getCalledFunction();
    if (callee == nullptr || !callee->isDeclaration()) return std::nullopt;
    const llvm::StringRef name = callee->getName();
    if (name == "printf" || name == "__translate_sampler_initializer" || starts_with(name, "__to_"))
        return Builtin{name};
    return parse_builtin(name);
}

Lanes Operands::lanes(const llvm::Value* value) {
    if (value->getType()->isPointerTy()) return {pointer(value).offset};
    if (const auto found = integers_.find(value); found != integers_.end()) return found->second;
    const unsigned bits = lane_bits(value->getType());
    const auto* argument = llvm::dyn_cast<llvm::Argument>(value);
    const auto* constant = llvm::dyn_cast<llvm::Constant>(value);
    Lanes made;
    for (unsigned lane = 0; bits > 0 && lane < lane_count(value->getType()); ++lane) {
        const auto* part =
            constant != nullptr && value->getType()->isVectorTy() ? constant->getAggregateElement(lane) : constant;
        if (const auto* number = llvm::dyn_cast_or_null<llvm::ConstantInt>(part))
            made.push_back(graph_.constant(bits, number->getZExtValue()));
        else if (argument != nullptr && bits % 8 == 0)
            made.push_back(graph_.leaf(Op::argument, bits, lane * bits / 8, argument->getArgNo()));
        else made.push_back(graph_.unknown(bits));
    }
    return made;
}

Pointer Operands::pointer(const llvm::Value* value) {
    if (const auto found = pointers_.find(value); found != pointers_.end()) return found->second;
    if (const auto* expression = llvm::dyn_cast<llvm::ConstantExpr>(value)) return pointer_from(*expression);
    return {{{value, Graph::yes}}, graph_.constant(pointer_bits(), 0)};
}

Pointer Operands::advanced(Pointer pointer, NodeId count, uint64_t size) {
    const NodeId bytes =
        graph_.apply(Op::multiply, graph_.resize(count, pointer_bits(), true), graph_.constant(pointer_bits(), size));
    pointer.offset = graph_.apply(Op::add, pointer.offset, bytes);
    return pointer;
}

Pointer Operands::pointer_from(const llvm::User& user) {
    if (const auto* address = llvm::dyn_cast<llvm::GEPOperator>(&user)) {
        Pointer result = pointer(address->getPointerOperand());
        for (auto index = llvm::gep_type_begin(address); index != llvm::gep_type_end(address); ++index) {
            const Lanes count = lanes(index.getOperand());
            if (llvm::StructType* record = index.getStructTypeOrNull()) {
                const auto field = static_cast<unsigned>(*graph_.number(count[0]));
                result =
                    advanced(result, graph_.constant(32, 1), layout_.getStructLayout(record)->getElementOffset(field));
            } else {
                result = advanced(result, count.empty() ? graph_.unknown(64) : count[0],
                                  layout_.getTypeAllocSize(index.getIndexedType()).getFixedValue());
            }
        }
        return result;
    }
    if (llvm::isa<llvm::BitCastOperator, llvm::AddrSpaceCastOperator, llvm::FreezeInst>(user) ||
        as_copy_mark(&user) != nullptr)
        return pointer(user.getOperand(0));
    // to_global and its like give their argument or null.
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&user);
    if (const auto builtin = call != nullptr ? builtin_of(*call) : std::nullopt;
        builtin && builtin->name.starts_with("__to_"))
        return pointer(call->getArgOperand(0));
    return {{{&user, Graph::yes}}, graph_.constant(pointer_bits(), 0)};
}

void Operands::translate(const llvm::Instruction& instruction) {
    const auto* select = llvm::dyn_cast<llvm::SelectInst>(&instruction);
    if (select != nullptr && !select->getCondition()->getType()->isVectorTy()) {
        choose(instruction,
               {{integer(select->getCondition()), select->getTrueValue()}, {Graph::yes, select->getFalseValue()}});
    } else if (instruction.getType()->isPointerTy()) {
        Pointer made = pointer_from(instruction);
        pointers_[&instruction] = std::move(made);
    } else if (const unsigned bits = lane_bits(instruction.getType())) {
        Lanes made;
        for (unsigned lane = 0; lane < lane_count(instruction.getType()); ++lane)
            made.push_back(lane_of(instruction, lane, bits));
        integers_[&instruction] = made;
    }
}

void Operands::choose(const llvm::Instruction& result, llvm::ArrayRef<Alternative> alternatives) {
    Lanes chosen = lanes(alternatives.back().value);
    for (const auto& [condition, value] : llvm::reverse(alternatives.drop_back())) {
        const Lanes other = lanes(value);
        for (size_t lane = 0; lane < chosen.size(); ++lane)
            chosen[lane] = graph_.choose(condition, other[lane], chosen[lane]);
    }
    if (!result.getType()->isPointerTy()) {
        integers_[&result] = chosen;
        return;
    }
    Pointer made{{}, chosen[0]};
    NodeId left = Graph::yes;
    for (const Alternative& alternative : alternatives) {
        const NodeId taken = &alternative == &alternatives.back() ? left : graph_.both(left, alternative.condition);
        for (const Pointer::Root& root : pointer(alternative.value).roots) {
            auto* same = llvm::find_if(made.roots, [&](const Pointer::Root& seen) { return seen.value == root.value; });
            if (same == made.roots.end()) same = &made.roots.emplace_back(Pointer::Root{root.value, Graph::no});
            same->condition = graph_.either(same->condition, graph_.both(taken, root.condition));
        }
        left = graph_.both(left, graph_.negate(alternative.condition));
    }
    pointers_[&result] = made;
}

void Operands::make_unknown(const llvm::Instruction& result) {
    if (!result.getType()->isPointerTy()) {
        Lanes made = lanes(&result);
        integers_[&result] = std::move(made);
        return;
    }
    llvm::SmallVector<const llvm::Value*> roots;
    llvm::getUnderlyingObjects(&result, roots, nullptr, /*MaxLookup=*/0);
    Pointer made{{}, graph_.unknown(pointer_bits())};
    for (const llvm::Value* root : roots)
        made.roots.push_back({root, roots.size() == 1 ? Graph::yes : graph_.unknown(1)});
    pointers_[&result] = made;
}

// A scalar stands for itself in each lane.
NodeId Operands::operand(const llvm::User& user, unsigned index, unsigned lane) {
    const Lanes all = lanes(user.getOperand(index));
    return all.empty() ? none : all[all.size() == 1 ? 0 : lane];
}

NodeId Operands::lane_of(const llvm::Instruction& instruction, unsigned lane, unsigned bits) {
    const auto own = [&](unsigned index) { return operand(instruction, index, lane); };
    if (const auto op = operator_of(instruction.getOpcode())) {
        const bool is_signed = *op <= Op::multiply && instruction.hasNoSignedWrap();
        return graph_.apply(*op, own(0), own(1), is_signed ? Overflow::undefined : Overflow::wraps);
    }
    switch (instruction.getOpcode()) {
        case llvm::Instruction::FPToSI:
        case llvm::Instruction::FPToUI:
            // A driver converts to an int, and takes for granted that the result fits.
            if (bits > 1 && bits < 32) return graph_.overflowed(bits);
            break;
        case llvm::Instruction::Trunc:
        case llvm::Instruction::ZExt:
        case llvm::Instruction::SExt:
        case llvm::Instruction::Freeze:
            if (own(0) == none) break;
            return graph_.resize(own(0), bits, llvm::isa<llvm::SExtInst>(instruction));
        case llvm::Instruction::ICmp:
            return comparison(llvm::cast<llvm::ICmpInst>(instruction), lane);
        case llvm::Instruction::Select:
            return graph_.choose(own(0), own(1), own(2));
        case llvm::Instruction::Load:
            return loaded(llvm::cast<llvm::LoadInst>(instruction), lane, bits);
        case llvm::Instruction::ExtractElement: {
            const auto index = graph_.number(own(1));
            if (!index || *index >= lane_count(instruction.getOperand(0)->getType())) break;
            return operand(instruction, 0, static_cast<unsigned>(*index));
        }
        case llvm::Instruction::InsertElement:
            if (const auto index = graph_.number(own(2))) return own(*index == lane ? 1 : 0);
            break;
        case llvm::Instruction::ShuffleVector: {
            const int index = llvm::cast<llvm::ShuffleVectorInst>(instruction).getMaskValue(lane);
            const unsigned count = lane_count(instruction.getOperand(0)->getType());
            if (index < 0) break;
            return operand(instruction, static_cast<unsigned>(index) / count, static_cast<unsigned>(index) % count);
        }
        case llvm::Instruction::Call: {
            const auto& call = llvm::cast<llvm::CallBase>(instruction);
            if (const auto builtin = builtin_of(call)) return builtin_value(call, *builtin, lane, bits);
            break;
        }
        default:
            break;
    }
    return graph_.unknown(bits);
}

NodeId Operands::comparison(const llvm::ICmpInst& compare, unsigned lane) {
    NodeId a = operand(compare, 0, lane);
    NodeId b = operand(compare, 1, lane);
    const bool of_pointers = compare.getOperand(0)->getType()->isPointerTy();
    if (a == none) return graph_.unknown(1);
    if (of_pointers) {
        const llvm::Value* root = pointer(compare.getOperand(0)).only_root();
        // Roots that are instructions may differ from round to round, and what to_global gives may be null.
        const bool fixed = llvm::isa_and_nonnull<llvm::Argument, llvm::AllocaInst, llvm::GlobalVariable>(root);
        if (!fixed || root != pointer(compare.getOperand(1)).only_root()) return graph_.unknown(1);
    }
    const llvm::CmpInst::Predicate predicate = compare.getPredicate();
    if (compare.isEquality()) {
        const NodeId equal = graph_.apply(Op::equal, a, b);
        return predicate == llvm::CmpInst::ICMP_EQ ? equal : graph_.negate(equal);
    }
    if (llvm::ICmpInst::isGT(predicate) || llvm::ICmpInst::isLE(predicate)) std::swap(a, b);
    const NodeId less = graph_.apply(compare.isSigned() || of_pointers ? Op::signed_less : Op::unsigned_less, a, b);
    return compare.isStrictPredicate() ? less : graph_.negate(less);
}

std::optional<NodeId> Operands::work_item_value(std::string_view name, uint64_t dimension) {
    const unsigned bits = pointer_bits();
    const auto leaf = [&](Op op) { return graph_.leaf(op, bits, dimension); };
    if (name == "get_global_id") return graph_.apply(Op::add, leaf(Op::index), leaf(Op::global_offset));
    if (name == "get_local_id") return graph_.apply(Op::unsigned_remainder, leaf(Op::index), leaf(Op::group_size));
    if (name == "get_group_id") return graph_.apply(Op::unsigned_divide, leaf(Op::index), leaf(Op::group_size));
    if (name == "get_global_offset") return leaf(Op::global_offset);
    if (name == "get_global_size") return leaf(Op::global_size);
    if (name == "get_local_size") return leaf(Op::local_size);
    if (name == "get_enqueued_local_size") return leaf(Op::group_size);
    if (name == "get_num_groups") {
        const NodeId one = graph_.constant(bits, 1);
        const NodeId last = graph_.apply(Op::subtract, leaf(Op::global_size), one);
        return graph_.apply(Op::add, graph_.apply(Op::unsigned_divide, last, leaf(Op::group_size)), one);
    }
    if (name != "get_global_linear_id" && name != "get_local_linear_id") return std::nullopt;
    const bool global = name == "get_global_linear_id";
    NodeId sum = graph_.constant(bits, 0);
    for (dimension = 3; dimension-- > 0;) {
        sum = graph_.apply(Op::multiply, sum, leaf(global ? Op::global_size : Op::local_size));
        sum = graph_.apply(Op::add, sum, global ? leaf(Op::index) : *work_item_value("get_local_id", dimension));
    }
    return sum;
}

NodeId Operands::builtin_value(const llvm::CallBase& call, const Builtin& builtin, unsigned lane, unsigned bits) {
    const std::string_view name = builtin.name;
    if (name.starts_with("get_image_")) return image_side(call, name, lane, bits);
    llvm::SmallVector<NodeId, 3> given;
    for (unsigned index = 0; index < call.arg_size(); ++index) {
        const llvm::Type* type = call.getArgOperand(index)->getType();
        if (lane_bits(type) == 0 || (type->isVectorTy() && lane_count(type) != lane_count(call.getType())))
            return graph_.unknown(bits);
        given.push_back(operand(call, index, lane));
    }
    if (name == "get_work_dim") return graph_.leaf(Op::dimensions, bits, 0);
    if (name.starts_with("get_") && bits == pointer_bits()) {
        const auto dimension = given.empty() ? 0 : graph_.number(given[0]);
        // Past the third dimension, drivers do not keep to what OpenCL says.
        if (dimension.value_or(0) >= 3 || !work_item_value(name, 0)) return graph_.unknown(bits);
        if (dimension) return *work_item_value(name, *dimension);
        NodeId value = graph_.unknown(bits);
        for (uint64_t d = 0; d < 3; ++d) {
            const NodeId asked = graph_.apply(Op::equal, given[0], graph_.constant(graph_.bits(given[0]), d));
            value = graph_.choose(asked, *work_item_value(name, d), value);
        }
        return value;
    }
    if (name.starts_with("convert_") && name.find("_sat") == name.npos && given.size() == 1)
        return graph_.resize(given[0], bits, builtin.is_signed);
    if (llvm::any_of(given, [&](NodeId id) { return graph_.bits(id) != bits; })) return graph_.unknown(bits);

    const auto is = [&](std::string_view wanted, size_t count) { return name == wanted && given.size() == count; };
    const auto less = [&](NodeId a, NodeId b) {
        return graph_.apply(builtin.is_signed ? Op::signed_less : Op::unsigned_less, a, b);
    };
    const auto smaller = [&](NodeId a, NodeId b) { return graph_.choose(less(b, a), b, a); };
    const auto larger = [&](NodeId a, NodeId b) { return graph_.choose(less(a, b), b, a); };
    const NodeId zero = graph_.constant(bits, 0);
    if (is("min", 2)) return smaller(given[0], given[1]);
    if (is("max", 2)) return larger(given[0], given[1]);
    if (is("clamp", 3)) return smaller(larger(given[0], given[1]), given[2]);
    if (is("abs", 1)) return graph_.choose(less(given[0], zero), graph_.apply(Op::subtract, zero, given[0]), given[0]);
    if (is("select", 3) && call.getType()->isVectorTy())
        return graph_.choose(graph_.apply(Op::signed_less, given[2], zero), given[1], given[0]);
    if (is("select", 3)) return graph_.choose(graph_.apply(Op::equal, given[2], zero), given[0], given[1]);
    if ((is("mul24", 2) || is("mad24", 3)) && bits == 32) {
        const Op fit = builtin.is_signed ? Op::signed_24 : Op::unsigned_24;
        const Overflow overflow = builtin.is_signed ? Overflow::undefined : Overflow::wraps;
        const NodeId product =
            graph_.apply(Op::multiply, graph_.apply(fit, given[0]), graph_.apply(fit, given[1]), overflow);
        return given.size() == 3 ? graph_.apply(Op::add, product, given[2], overflow) : product;
    }
    return graph_.unknown(bits);
}

}  // namespace flotilla::analysis
