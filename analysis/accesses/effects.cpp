#include "analysis/accesses/effects.hpp"

#include <llvm/ADT/StringSwitch.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/Path.h>

#include "analysis/accesses/idioms.hpp"
#include "analysis/accesses/patterns.hpp"
#include "analysis/accesses/spir.hpp"
#include "analysis/accesses/stores.hpp"
#include "analysis/versions/llvm.hpp"

namespace flotilla::analysis {

namespace {

// SPIR's numbers.
constexpr uint64_t global_or_image_fence = 6;
constexpr uint64_t work_item_scope = 0;
constexpr uint64_t work_group_scope = 1;
constexpr uint64_t sub_group_scope = 4;

constexpr uint64_t largest_sub_group = 128;

// Rough costs, in additions.
constexpr double division_cost = 8;
constexpr double function_cost = 12;

Place place_in(const llvm::Function& function, llvm::StringRef path, unsigned line) {
    const llvm::StringRef file = llvm::sys::path::filename(path);
    return {file == llvm::sys::path::filename(function.getParent()->getSourceFileName()) ? "" : file.str(), line};
}

bool starts_with_any(llvm::StringRef name, std::initializer_list<llvm::StringRef> starts) {
    return llvm::any_of(starts, [&](llvm::StringRef start) { return starts_with(name, start); });
}

uint64_t lanes_in(const llvm::Type* type) {
    const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
    return vector != nullptr ? vector->getNumElements() : 1;
}

double operations_in(const llvm::Instruction& instruction) {
    const auto lanes = static_cast<double>(lanes_in(instruction.getType()));
    if (instruction.isIntDivRem() || instruction.getOpcode() == llvm::Instruction::FDiv) return division_cost * lanes;
    if (instruction.isBinaryOp() || llvm::isa<llvm::CmpInst, llvm::SelectInst, llvm::IntrinsicInst>(instruction))
        return lanes;
    if (llvm::isa<llvm::LoadInst, llvm::StoreInst>(instruction)) return 1;
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    const auto builtin = call != nullptr ? builtin_of(*call) : std::nullopt;
    if (!builtin) return 0;
    const bool cheap =
        builtin->is_integer || starts_with_any(builtin->name, {"get_", "mad", "fma", "fmin", "fabs", "min", "max",
                                                               "clamp", "select", "convert_", "vstore"});
    return cheap ? lanes : function_cost * lanes;
}

// Clang stores a vector of three as one of four, and a driver need not.
bool ends_in_padding(const llvm::Value* value) {
    if (lanes_in(value->getType()) != 4) return false;
    if (const auto* shuffle = llvm::dyn_cast<llvm::ShuffleVectorInst>(value)) {
        const int lane = shuffle->getMaskValue(3);
        return lane < 0 || (static_cast<unsigned>(lane) >= lanes_in(shuffle->getOperand(0)->getType()) &&
                            llvm::isa<llvm::UndefValue>(shuffle->getOperand(1)));
    }
    const auto* constant = llvm::dyn_cast<llvm::Constant>(value);
    return constant != nullptr && llvm::isa_and_nonnull<llvm::UndefValue>(constant->getAggregateElement(3));
}

bool reveals_addresses(ObstacleKind kind) {
    return kind >= ObstacleKind::assembly && kind <= ObstacleKind::unknown_pointer;
}

}  // namespace

Place place_of(const llvm::Function& function) {
    const llvm::DISubprogram* scope = function.getSubprogram();
    return scope != nullptr ? place_in(function, scope->getFilename(), scope->getLine()) : Place();
}

Place Effects::place() const {
    const llvm::DILocation* location = instruction_->getDebugLoc().get();
    return location != nullptr && location->getLine() != 0
               ? place_in(*instruction_->getFunction(), location->getFilename(), location->getLine())
               : kernel_.place;
}

void Effects::obstruct(ObstacleKind kind, std::string_view subject) {
    if (!kernel_.obstacle) kernel_.obstacle = {kind, place(), std::string(subject)};
    if (!reveals_addresses(kind)) return;
    kernel_.shiftable = false;
    if (!kernel_.stray_pointer && kind != ObstacleKind::compared_pointers && kind != ObstacleKind::pointer_as_integer)
        kernel_.stray_pointer = {kind, place(), std::string(subject)};
}

Effects::Target Effects::target_of(const Pointer& pointer, const llvm::Value* root) const {
    if (const auto* argument = llvm::dyn_cast<llvm::Argument>(root)) {
        // A driver's own cast can make a pointer of an image.
        const ArgumentKind kind = kernel_.arguments[argument->getArgNo()].kind;
        return kind == ArgumentKind::buffer  ? Target::buffer
               : kind == ArgumentKind::image ? Target::unknown
                                             : Target::elsewhere;
    }
    if (llvm::isa<llvm::AllocaInst, llvm::GlobalVariable>(root)) return Target::elsewhere;
    // An offset from null, with no other choice, is an address.
    if (llvm::isa<llvm::ConstantPointerNull, llvm::UndefValue>(root) &&
        (pointer.roots.size() > 1 || graph_.number(pointer.offset)))
        return Target::elsewhere;
    const unsigned space = root->getType()->getPointerAddressSpace();
    return space == private_space || space == local_space ? Target::elsewhere : Target::unknown;
}

// Whether it is a pointer that may lead into a buffer.
bool Effects::is_shared(const llvm::Value* value) {
    if (!value->getType()->isPointerTy()) return false;
    const Pointer pointer = operands_.pointer(value);
    return llvm::any_of(pointer.roots,
                        [&](const Pointer::Root& root) { return target_of(pointer, root.value) != Target::elsewhere; });
}

void Effects::obstruct_if_shared(const llvm::Value* pointer, ObstacleKind kind) {
    if (!is_shared(pointer)) return;
    const auto* argument = llvm::dyn_cast_or_null<llvm::Argument>(operands_.pointer(pointer).only_root());
    obstruct(kind, argument != nullptr ? kernel_.arguments[argument->getArgNo()].name : "");
}

void Effects::touch(uint32_t index, NodeId offset, NodeId condition, const Use& use) {
    ArgumentSummary& argument = kernel_.arguments[index];
    argument.read |= use.effect != Effect::write;
    argument.written |= use.effect != Effect::read;
    const Place here = place();
    const auto [entry, is_new] = places_.try_emplace({here.file, here.line}, kernel_.places.size());
    if (is_new) kernel_.places.push_back(here);

    const auto wide = [&](NodeId id) { return id == none ? none : graph_.resize(id, 64, false); };
    Access access{
        index,           use.effect,       use.certain == use.size, wide(offset), static_cast<uint32_t>(use.size),
        wide(use.count), wide(use.stride), entry->second,           use.stored};
    stretch_->accesses.push_back({graph_.both(stretch_->condition, condition), access});
    if (use.certain == 0 || access.certain) return;
    access.certain = true;
    access.size = static_cast<uint32_t>(use.certain);
    access.stored.size = 0;
    stretch_->accesses.push_back({stretch_->accesses.back().condition, access});
}

void Effects::touch_all(const Use& use) {
    const NodeId anywhere = graph_.unknown(64);
    kernel_.traced = false;
    for (uint32_t index = 0; index < kernel_.arguments.size(); ++index) {
        if (kernel_.arguments[index].kind != ArgumentKind::buffer) continue;
        if (use.effect != Effect::write) touch(index, anywhere, Graph::yes, {Effect::read, 1});
        if (use.effect != Effect::read) touch(index, anywhere, Graph::yes, {Effect::write, 1});
    }
}

void Effects::touch(const Pointer& pointer, const Use& use) {
    if (use.size == 0) return;
    bool counted = false;
    for (const auto& [root, condition] : pointer.roots) {
        const Target target = target_of(pointer, root);
        if (target == Target::buffer)
            touch(llvm::cast<llvm::Argument>(root)->getArgNo(), pointer.offset, condition, use);
        if (target == Target::unknown) {
            obstruct(ObstacleKind::unknown_pointer);
            touch_all(use);
        }
        if (target == Target::elsewhere || use.stored.size == 0 || std::exchange(counted, true)) continue;
        if (use.effect != Effect::write) stretch_->work.loaded += static_cast<double>(use.size);
        if (use.effect != Effect::read) stretch_->work.stored += static_cast<double>(use.size);
    }
}

void Effects::add(const llvm::Instruction& instruction, Stretch& stretch) {
    instruction_ = &instruction;
    stretch_ = &stretch;
    stretch.work.operations += operations_in(instruction);
    if (const std::optional<UpdateTag> update = update_tag_of(instruction)) {
        if (update->effect == Effect::float_add && update->size > 0 && is_shared(instruction.getOperand(0)))
            kernel_.float_sum = place();
        touch(operands_.pointer(instruction.getOperand(0)), {update->effect, update->size});
    } else if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) {
        const llvm::Value* from = load->getPointerOperand();
        if (load->isVolatile()) obstruct_if_shared(from, ObstacleKind::volatile_access);
        if (load->isAtomic()) obstruct_if_shared(from, ObstacleKind::atomic);
        touch(operands_.pointer(from), {Effect::read, layout_.getTypeAllocSize(load->getType()).getFixedValue()});
    } else if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction)) {
        add_store(*store);
    } else if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) {
        add_call(*call);
    } else if (const auto* compare = llvm::dyn_cast<llvm::ICmpInst>(&instruction)) {
        add_comparison(*compare);
    } else if (llvm::isa<llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(instruction)) {
        add_other_atomic(instruction.getOperand(0), size_of(instruction.getOperand(1)->getType()), "");
        for (const llvm::Use& operand : llvm::drop_begin(instruction.operands()))
            obstruct_if_shared(operand, ObstacleKind::stored_pointer);
    } else if (llvm::isa<llvm::FenceInst>(instruction)) {
        obstruct(ObstacleKind::fence);
    } else if (llvm::isa<llvm::PtrToIntInst>(instruction)) {
        obstruct_if_shared(instruction.getOperand(0), ObstacleKind::pointer_as_integer);
    } else if (instruction.mayReadOrWriteMemory()) {
        add_unknown_code(ObstacleKind::unknown_function, instruction.getOpcodeName());
    } else if (!instruction.getType()->isPointerTy()) {
        for (const llvm::Use& operand : instruction.operands())
            obstruct_if_shared(operand, ObstacleKind::stored_pointer);
    }
}

void Effects::add_store(const llvm::StoreInst& store) {
    const llvm::Value* value = store.getValueOperand();
    const llvm::Value* to = store.getPointerOperand();
    llvm::Type* type = value->getType();
    obstruct_if_shared(value, ObstacleKind::stored_pointer);
    if (store.isVolatile()) obstruct_if_shared(to, ObstacleKind::volatile_access);
    if (store.isAtomic()) obstruct_if_shared(to, ObstacleKind::atomic);
    const uint64_t size = type->isVectorTy() ? layout_.getTypeAllocSize(type).getFixedValue() : size_of(type);
    const bool vague = llvm::isa<llvm::UndefValue>(value) || type->isAggregateType();
    touch(operands_.pointer(to), {Effect::write, size, stored_by(store, layout_, size),
                                  vague                    ? 0
                                  : ends_in_padding(value) ? size / 4 * 3
                                                           : size_of(type)});
}

void Effects::add_comparison(const llvm::ICmpInst& compare) {
    const llvm::Value* a = compare.getOperand(0);
    const llvm::Value* b = compare.getOperand(1);
    if (!is_shared(a) && !is_shared(b)) return;
    const llvm::Value* first = operands_.pointer(a).only_root();
    const llvm::Value* second = operands_.pointer(b).only_root();
    const auto is_null = [&](const llvm::Value* root, const llvm::Value* pointer) {
        return llvm::isa_and_nonnull<llvm::ConstantPointerNull>(root) &&
               graph_.number(operands_.pointer(pointer).offset) == 0;
    };
    const bool with_null = is_null(first, a) || is_null(second, b);
    if (!with_null && (first != second || !llvm::isa_and_nonnull<llvm::Argument>(first)))
        obstruct(ObstacleKind::compared_pointers);
}

void Effects::add_unknown_code(ObstacleKind kind, std::string_view name) {
    obstruct(kind, name);
    touch_all({Effect::add});
}

void Effects::add_call(const llvm::CallBase& call) {
    if (call.isInlineAsm()) return add_unknown_code(ObstacleKind::assembly, "");
    if (as_copy_mark(&call) != nullptr) {
        const uint64_t size = llvm::cast<llvm::ConstantInt>(call.getArgOperand(1))->getLimitedValue(UINT32_MAX);
        return touch(operands_.pointer(&call), {Effect::write, size, stored_at(call.getArgOperand(0), layout_, size)});
    }
    const llvm::Function* callee = call.getCalledFunction();
    const auto builtin = builtin_of(call);
    if (builtin ? add_builtin(call, *builtin) : add_intrinsic(call)) return;
    add_unknown_code(ObstacleKind::unknown_function, builtin             ? builtin->name
                                                     : callee != nullptr ? std::string_view(callee->getName())
                                                                         : "");
}

bool Effects::add_intrinsic(const llvm::CallBase& call) {
    const auto* memory = llvm::dyn_cast<llvm::MemIntrinsic>(&call);
    if (memory == nullptr) {
        const auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(&call);
        const bool has_pointers = llvm::any_of(call.args(), [&](const llvm::Use& use) { return is_shared(use); });
        // Those of a target could ask where the work-item is.
        return intrinsic != nullptr && !call.getCalledFunction()->isTargetIntrinsic() &&
               (intrinsic->isAssumeLikeIntrinsic() || (call.doesNotAccessMemory() && !has_pointers));
    }
    const NodeId length = operands_.integer(memory->getLength());
    const uint64_t size = graph_.number(length).value_or(UINT64_MAX);
    Use use{Effect::read, size};
    if (size > UINT32_MAX) use = {.effect = Effect::read, .size = 1, .count = length, .stride = graph_.constant(64, 1)};
    bool defined = true;
    if (const auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(memory)) {
        const Pointer from = operands_.pointer(copy->getRawSource());
        if (memory->isVolatile()) obstruct_if_shared(copy->getRawSource(), ObstacleKind::volatile_access);
        touch(from, use);
        // A driver may leave out the parts of a variable that were never set, such as its padding.
        defined = llvm::none_of(from.roots,
                                [](const Pointer::Root& root) { return llvm::isa<llvm::AllocaInst>(root.value); });
    }
    if (memory->isVolatile()) obstruct_if_shared(memory->getRawDest(), ObstacleKind::volatile_access);
    use.effect = Effect::write;
    use.stored = stored_at(memory->getRawDest(), layout_, size);
    use.certain = defined ? use.size : 0;
    touch(operands_.pointer(memory->getRawDest()), use);
    return true;
}

// False if it is not known what the call does.
bool Effects::add_builtin(const llvm::CallBase& call, const Builtin& builtin) {
    const llvm::StringRef name = builtin.name;
    kernel_.sees_groups |= tells_of_groups(builtin.name);
    if (name == "printf") {
        kernel_.prints = true;
        for (const llvm::Use& given : call.args()) {
            if (!is_shared(given)) continue;
            obstruct(ObstacleKind::pointer_as_integer);
            touch_all({Effect::read});
        }
        return true;
    }
    if (starts_with_any(name, {"vload", "vstore"})) return add_vector_access(call, name);
    if (starts_with(name, "async_work_group_")) return add_group_copy(call, builtin);
    if (starts_with(name, "intel_sub_group_block_")) return add_sub_group_block(call, name);
    if (ends_with(name, "_fence") && name != "get_fence") return add_fence(call, name);
    if (ends_with(name, "barrier")) return add_fence(call, name);
    if (starts_with_any(name, {"atom_", "atomic_"})) return add_atomic(call, builtin);

    const bool gives_alike = name == "sincos" || name == "fract" || name == "modf";
    if ((gives_alike || name == "frexp" || name == "lgamma_r" || name == "remquo") && call.arg_size() >= 2 &&
        call.getArgOperand(call.arg_size() - 1)->getType()->isPointerTy()) {
        const uint64_t unit = gives_alike ? size_of(call.getType()->getScalarType()) : 4;
        const uint64_t lanes = lanes_in(call.getType());
        const uint64_t size = unit * (lanes == 3 ? 4 : lanes);
        const llvm::Value* to = call.getArgOperand(call.arg_size() - 1);
        touch(operands_.pointer(to), {Effect::write, size, stored_at(to, layout_, size), unit * lanes});
        return true;
    }
    if (starts_with(name, "read_image")) return add_image_access(call, Effect::read, true);
    if (starts_with(name, "write_image")) return add_image_access(call, Effect::write, true);
    if (starts_with_any(name, {"prefetch", "wait_group_events", "__to_", "__translate_sampler", "get_image_"}))
        return true;
    if (llvm::any_of(call.args(), [](const llvm::Use& given) { return given->getType()->isPointerTy(); })) return false;
    return call.doesNotAccessMemory() ||
           starts_with_any(name, {"get_", "work_group_", "sub_group_", "intel_sub_group_"});
}

// vload4, vstore_half, vloada_half3, vstore_half8_rte and so on.
bool Effects::add_vector_access(const llvm::CallBase& call, llvm::StringRef name) {
    const bool stores = starts_with(name, "vstore");
    const unsigned index = stores ? 1 : 0;
    if (call.arg_size() != index + 2 || !call.getArgOperand(index)->getType()->isIntegerTy() ||
        !call.getArgOperand(index + 1)->getType()->isPointerTy())
        return false;
    llvm::Type* type = stores ? call.getArgOperand(0)->getType() : call.getType();
    const uint64_t unit = name.contains("_half") ? 2 : size_of(type->getScalarType());
    const uint64_t lanes = lanes_in(type);
    const uint64_t size = unit * (lanes == 3 && name.contains("a_half") ? 4 : lanes);
    const llvm::Value* base = call.getArgOperand(index + 1);
    const Pointer at = operands_.advanced(operands_.pointer(base), operands_.integer(call.getArgOperand(index)), size);
    touch(at, stores ? Use{Effect::write, size, stored_at(base, layout_, size, size), unit * lanes}
                     : Use{Effect::read, size});
    return true;
}

// Each lane of the value goes to or comes from a run with an element for each work-item of a full sub-group.
bool Effects::add_sub_group_block(const llvm::CallBase& call, llvm::StringRef name) {
    const bool stores = name.contains("write");
    // An image's has coordinates too.
    if (call.arg_size() != (stores ? 2 : 1))
        return add_image_access(call, stores ? Effect::write : Effect::read, false);
    const llvm::Value* base = call.getArgOperand(0);
    if (!base->getType()->isPointerTy()) return false;
    llvm::Type* type = stores ? call.getArgOperand(1)->getType() : call.getType();
    const llvm::MDNode* required = call.getFunction()->getMetadata("intel_reqd_sub_group_size");
    const uint64_t items = required != nullptr
                               ? llvm::mdconst::extract<llvm::ConstantInt>(required->getOperand(0))->getZExtValue()
                               : largest_sub_group;
    const uint64_t size = size_of(type->getScalarType());
    touch(operands_.pointer(base), {stores ? Effect::write : Effect::read, size, stored_at(base, layout_, size, size),
                                    0, graph_.constant(64, items * lanes_in(type)), graph_.constant(64, size)});
    return true;
}

// Every work-item of the group makes the same call, so each can be taken to do the whole copy.
bool Effects::add_group_copy(const llvm::CallBase& call, const Builtin& builtin) {
    const bool strided = builtin.name == "async_work_group_strided_copy";
    if ((!strided && builtin.name != "async_work_group_copy") || call.arg_size() != (strided ? 5 : 4) ||
        builtin.scalar_size == 0)
        return false;
    const uint64_t size = uint64_t{builtin.scalar_size} * (builtin.lanes == 3 ? 4 : builtin.lanes);
    const NodeId count = operands_.integer(call.getArgOperand(2));
    NodeId stride = graph_.constant(graph_.bits(count), size);
    if (strided) stride = graph_.apply(Op::multiply, stride, operands_.integer(call.getArgOperand(3)));
    const uint64_t certain = uint64_t{builtin.scalar_size} * builtin.lanes;
    const Stored stored = stored_at(call.getArgOperand(0), layout_, size, size);
    touch(operands_.pointer(call.getArgOperand(0)), {Effect::write, size, stored, certain, count, stride});
    touch(operands_.pointer(call.getArgOperand(1)), {Effect::read, size, {}, 0, count, stride});
    return true;
}

// A barrier orders only its own work-group, unless it is given a wider scope.
bool Effects::add_fence(const llvm::CallBase& call, llvm::StringRef name) {
    const auto number = [&](unsigned index) {
        const Lanes given = index < call.arg_size() ? operands_.lanes(call.getArgOperand(index)) : Lanes();
        return given.empty() ? std::nullopt : graph_.number(given[0]);
    };
    const bool global = (number(0).value_or(UINT64_MAX) & global_or_image_fence) != 0;
    const uint64_t scope = call.arg_size() > 1 ? number(call.arg_size() - 1).value_or(UINT64_MAX) : UINT64_MAX;
    const bool narrow = call.arg_size() > 1
                            ? scope == work_item_scope || scope == work_group_scope || scope == sub_group_scope
                            : ends_with(name, "barrier");
    if (global && !narrow) obstruct(ObstacleKind::fence, name);
    return true;
}

void Effects::add_other_atomic(const llvm::Value* pointer, uint64_t size, std::string_view name) {
    if (is_shared(pointer)) obstruct(ObstacleKind::atomic, name);
    touch(operands_.pointer(pointer), {Effect::read, size});
    touch(operands_.pointer(pointer), {Effect::write, size});
}

bool Effects::add_atomic(const llvm::CallBase& call, const Builtin& builtin) {
    if (call.arg_size() == 0 || !call.getArgOperand(0)->getType()->isPointerTy() || builtin.scalar_size == 0)
        return false;
    const auto effect = llvm::StringSwitch<std::optional<Effect>>(atomic_operation(&call))
                            .Case("add", Effect::add)
                            .Case("sub", Effect::add)
                            .Case("inc", Effect::add)
                            .Case("dec", Effect::add)
                            .Case("min", builtin.is_signed ? Effect::signed_min : Effect::unsigned_min)
                            .Case("max", builtin.is_signed ? Effect::signed_max : Effect::unsigned_max)
                            .Case("and", Effect::bit_and)
                            .Case("or", Effect::bit_or)
                            .Case("xor", Effect::bit_xor)
                            .Default(std::nullopt);
    if (effect && builtin.is_integer && call.use_empty()) {
        touch(operands_.pointer(call.getArgOperand(0)), {*effect, builtin.scalar_size});
        return true;
    }
    // A compare-and-exchange has a second pointer, to the value that it expects.
    for (const llvm::Use& given : call.args())
        if (given->getType()->isPointerTy()) add_other_atomic(given, builtin.scalar_size, builtin.name);
    return true;
}

}  // namespace flotilla::analysis
