#include "analysis/accesses/local_values.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include <algorithm>
#include <array>
#include <map>

#include "analysis/accesses/operands.hpp"
#include "analysis/accesses/spir.hpp"
#include "analysis/versions/llvm.hpp"
#include "runtime/base/ranges.hpp"

namespace flotilla::analysis {

namespace {

constexpr Range whole_variable{0, UINT64_MAX};
constexpr int longest_recomputation = 200;  // in instructions

// Given operands that a work-group's items share, these give them all the same.
constexpr auto uniform_functions = std::to_array<std::string_view>(
    {"get_group_id", "get_num_groups", "get_local_size", "get_enqueued_local_size", "get_global_size",
     "get_global_offset", "get_work_dim", "min", "max", "clamp", "abs", "mul24", "mad24"});

bool is_local_root(const llvm::Value* value) {
    return llvm::isa<llvm::GlobalVariable, llvm::Argument>(value) &&
           value->getType()->getPointerAddressSpace() == local_space;
}

struct LocalBytes {
    const llvm::Value* root = nullptr;  // null if the pointer does not plainly come from one variable or argument
    Range bytes = whole_variable;
    bool exact = false;  // or else somewhere within those
};

// An index stays within its member of a struct. It is not trusted to stay within its row of an array.
Range member_around(const llvm::Value* root, Range array, const llvm::DataLayout& layout) {
    const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(root);
    if (variable == nullptr) return whole_variable;
    llvm::Type* type = variable->getValueType();
    uint64_t start = 0;
    for (auto* record = llvm::dyn_cast<llvm::StructType>(type); record != nullptr;
         record = llvm::dyn_cast<llvm::StructType>(type)) {
        const llvm::StructLayout& members = *layout.getStructLayout(record);
        if (array.begin - start >= members.getSizeInBytes()) return whole_variable;
        const unsigned member = members.getElementContainingOffset(array.begin - start);
        start += members.getElementOffset(member);
        type = record->getElementType(member);
    }
    const Range member = Range::sized(start, layout.getTypeAllocSize(type).getFixedValue());
    return type->isArrayTy() && member.contains(array) ? member : whole_variable;
}

LocalBytes local_bytes_at(const llvm::Value* pointer, uint64_t size, const llvm::DataLayout& layout) {
    llvm::SmallVector<const llvm::GEPOperator*> steps;
    for (; llvm::isa<llvm::GEPOperator, llvm::BitCastOperator, llvm::AddrSpaceCastOperator>(pointer);
         pointer = llvm::cast<llvm::User>(pointer)->getOperand(0))
        if (const auto* step = llvm::dyn_cast<llvm::GEPOperator>(pointer)) steps.push_back(step);
    if (!is_local_root(pointer)) return {};
    uint64_t offset = 0;
    for (const llvm::GEPOperator* step : llvm::reverse(steps)) {
        uint64_t around = 0;  // the size of what the index selects from; the first index only moves the pointer
        for (auto index = llvm::gep_type_begin(step); index != llvm::gep_type_end(step); ++index) {
            const auto* number = llvm::dyn_cast<llvm::ConstantInt>(index.getOperand());
            if (number == nullptr)
                return {pointer,
                        around == 0 ? whole_variable : member_around(pointer, Range::sized(offset, around), layout)};
            around = layout.getTypeAllocSize(index.getIndexedType()).getFixedValue();
            llvm::StructType* record = index.getStructTypeOrNull();
            offset +=
                record != nullptr
                    ? layout.getStructLayout(record)->getElementOffset(static_cast<unsigned>(number->getZExtValue()))
                    : static_cast<uint64_t>(number->getSExtValue()) * around;
        }
    }
    if (offset > UINT32_MAX || size > UINT32_MAX) return {pointer};
    return {pointer, Range::sized(offset, size), true};
}

// The dimension, if the value is a call of that function.
std::optional<uint64_t> dimension_asked(const llvm::Value* value, std::string_view function) {
    const auto* call = llvm::dyn_cast<llvm::CallInst>(value);
    const auto builtin = call != nullptr ? builtin_of(*call) : std::nullopt;
    if (!builtin || builtin->name != function || call->arg_size() != 1) return std::nullopt;
    const auto* dimension = llvm::dyn_cast<llvm::ConstantInt>(call->getArgOperand(0));
    return dimension != nullptr && dimension->getValue().ult(3) ? std::optional(dimension->getZExtValue())
                                                                : std::nullopt;
}

class Forwarding {
public:
    explicit Forwarding(llvm::Function& kernel)
        : kernel_(kernel),
          layout_(kernel.getParent()->getDataLayout()),
          dominators_(kernel),
          start_(&*llvm::find_if_not(kernel.getEntryBlock(), [](const llvm::Instruction& instruction) {
              return llvm::isa<llvm::AllocaInst>(instruction);
          })) {}

    bool run() {
        std::vector<llvm::LoadInst*> loads;
        for (llvm::Instruction& instruction : llvm::instructions(kernel_)) {
            if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) loads.push_back(load);
            else if (instruction.mayWriteToMemory() && !note_writes(instruction)) return false;
        }
        bool any = false;
        for (llvm::LoadInst* load : loads) {
            llvm::Value* value = loaded_by(*load);
            if (value == nullptr) continue;
            load->replaceAllUsesWith(value);
            any = true;
        }
        for (llvm::Instruction* instruction : llvm::reverse(made_))
            if (instruction->use_empty()) instruction->eraseFromParent();
        return any;
    }

private:
    struct Write {
        Range bytes;
        llvm::StoreInst* store;  // if it stores just these
    };
    // For each dimension in which only a work-group's first item gets to a store: the call that gives its local id.
    using FirstItem = std::array<llvm::Instruction*, 3>;

    // False if there is no telling which local memory it writes.
    bool note_writes(llvm::Instruction& instruction) {
        if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction))
            return note_write(store->getPointerOperand(),
                              layout_.getTypeAllocSize(store->getValueOperand()->getType()).getFixedValue(), store);
        if (const auto* memory = llvm::dyn_cast<llvm::MemIntrinsic>(&instruction)) {
            const auto* length = llvm::dyn_cast<llvm::ConstantInt>(memory->getLength());
            return note_write(memory->getRawDest(), length != nullptr ? length->getZExtValue() : UINT64_MAX);
        }
        const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
        const llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
        if (call != nullptr && (callee == nullptr || !callee->isDeclaration())) return false;
        return llvm::all_of(instruction.operands(), [&](const llvm::Value* operand) {
            return !operand->getType()->isPointerTy() || note_write(operand, UINT64_MAX);
        });
    }

    bool note_write(const llvm::Value* pointer, uint64_t size, llvm::StoreInst* store = nullptr) {
        const unsigned space = pointer->getType()->getPointerAddressSpace();
        if (space != local_space && space != generic_space) return true;
        if (const LocalBytes place = local_bytes_at(pointer, size, layout_); place.root != nullptr) {
            writes_[place.root].push_back({place.bytes, place.exact ? store : nullptr});
            return true;
        }
        llvm::SmallVector<const llvm::Value*> roots;
        llvm::getUnderlyingObjects(pointer, roots, nullptr, /*MaxLookup=*/0);
        for (const llvm::Value* root : roots) writes_[root].push_back({whole_variable, nullptr});
        return llvm::all_of(roots, [](const llvm::Value* root) {
            const unsigned own = root->getType()->getPointerAddressSpace();
            return is_local_root(root) || (own != local_space && own != generic_space);
        });
    }

    llvm::Value* loaded_by(llvm::LoadInst& load) {
        if (!load.getType()->isIntOrIntVectorTy()) return nullptr;
        const LocalBytes place =
            local_bytes_at(load.getPointerOperand(), layout_.getTypeAllocSize(load.getType()).getFixedValue(), layout_);
        if (!place.exact) return nullptr;
        // It is null meanwhile, for a value that is computed from itself.
        const auto [entry, is_new] = values_.try_emplace({place.root, place.bytes.begin, load.getType()});
        if (!is_new) return entry->second;
        llvm::StoreInst* only = nullptr;
        for (const Write& write : writes_[place.root]) {
            if (!overlap(write.bytes, place.bytes)) continue;
            if (write.store == nullptr || write.bytes != place.bytes || only != nullptr) return nullptr;
            only = write.store;
        }
        if (only == nullptr || only->getValueOperand()->getType() != load.getType()) return nullptr;
        if (depth_++ == 0) steps_left_ = longest_recomputation;
        entry->second = recomputed(only->getValueOperand(), first_item_at(*only->getParent()));
        --depth_;
        return entry->second;
    }

    FirstItem first_item_at(llvm::BasicBlock& block) const {
        FirstItem first{};
        for (const llvm::DomTreeNode* above = dominators_.getNode(&block); above != nullptr; above = above->getIDom()) {
            const auto* branch = llvm::dyn_cast<llvm::BranchInst>(above->getBlock()->getTerminator());
            const auto* test = branch != nullptr && branch->isConditional()
                                   ? llvm::dyn_cast<llvm::ICmpInst>(branch->getCondition())
                                   : nullptr;
            const auto* zero = test != nullptr ? llvm::dyn_cast<llvm::ConstantInt>(test->getOperand(1)) : nullptr;
            if (zero == nullptr || !zero->isZero() || !test->isEquality()) continue;
            llvm::Value* id = test->getOperand(0);
            if (llvm::isa<llvm::TruncInst>(id) && zero->getBitWidth() >= 32)
                id = llvm::cast<llvm::TruncInst>(id)->getOperand(0);
            const llvm::BasicBlockEdge if_zero(above->getBlock(),
                                               branch->getSuccessor(test->isTrueWhenEqual() ? 0 : 1));
            if (const auto dimension = dimension_asked(id, "get_local_id");
                dimension && dominators_.dominates(if_zero, &block))
                first[*dimension] = llvm::cast<llvm::Instruction>(id);
        }
        return first;
    }

    llvm::Instruction* at_start(llvm::Instruction* instruction) {
        instruction->insertBefore(before(*start_));
        return made_.emplace_back(instruction);
    }

    static bool is_uniform_with_its_operands(const llvm::Instruction& instruction) {
        if (const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction)) {
            const auto builtin = builtin_of(*call);
            return builtin && std::ranges::count(uniform_functions, builtin->name) > 0;
        }
        if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) {
            const auto* given = llvm::dyn_cast<llvm::Argument>(llvm::getUnderlyingObject(load->getPointerOperand()));
            return given != nullptr && given->hasByValAttr();
        }
        return llvm::isa<llvm::BinaryOperator, llvm::ICmpInst, llvm::SelectInst, llvm::TruncInst, llvm::ZExtInst,
                         llvm::SExtInst, llvm::GetElementPtrInst, llvm::ExtractElementInst, llvm::InsertElementInst,
                         llvm::ShuffleVectorInst>(instruction);
    }

    // The value as any item of the work-group can compute it at the kernel's start, or null.
    llvm::Value* recomputed(llvm::Value* value, const FirstItem& first) {
        auto* instruction = llvm::dyn_cast<llvm::Instruction>(value);
        if (instruction == nullptr || llvm::is_contained(made_, instruction)) return value;
        if (--steps_left_ < 0) return nullptr;
        if (auto* phi = llvm::dyn_cast<llvm::PHINode>(instruction)) return recomputed_choice(*phi, first);
        if (const auto d = dimension_asked(value, "get_local_id"); d && first[*d] != nullptr)
            return llvm::ConstantInt::get(value->getType(), 0);
        if (const auto d = dimension_asked(value, "get_global_id"); d && first[*d] != nullptr) {
            llvm::Instruction* own = at_start(instruction->clone());
            return at_start(llvm::BinaryOperator::CreateSub(own, at_start(first[*d]->clone())));
        }
        if (!is_uniform_with_its_operands(*instruction)) {
            auto* load = llvm::dyn_cast<llvm::LoadInst>(instruction);
            return load != nullptr ? loaded_by(*load) : nullptr;
        }
        llvm::SmallVector<llvm::Value*> operands;
        for (llvm::Value* operand : instruction->operands())
            if (operands.emplace_back(recomputed(operand, first)) == nullptr) return nullptr;
        llvm::Instruction* copy = at_start(instruction->clone());
        for (unsigned index = 0; index < operands.size(); ++index) copy->setOperand(index, operands[index]);
        return copy;
    }

    llvm::Value* recomputed_choice(llvm::PHINode& phi, const FirstItem& first) {
        llvm::BasicBlock* fork = dominators_.getNode(phi.getParent())->getIDom()->getBlock();
        const auto* branch = llvm::dyn_cast<llvm::BranchInst>(fork->getTerminator());
        if (phi.getNumIncomingValues() != 2 || branch == nullptr || !branch->isConditional()) return nullptr;
        const auto comes_by = [&](unsigned way, unsigned side) {
            return dominators_.dominates(llvm::BasicBlockEdge(fork, branch->getSuccessor(side)),
                                         phi.getOperandUse(way));
        };
        const unsigned then = comes_by(0, 0) ? 0 : 1;
        if (!comes_by(then, 0) || !comes_by(1 - then, 1)) return nullptr;
        const std::array parts{recomputed(branch->getCondition(), first), recomputed(phi.getIncomingValue(then), first),
                               recomputed(phi.getIncomingValue(1 - then), first)};
        return llvm::is_contained(parts, nullptr) ? nullptr
                                                  : at_start(llvm::SelectInst::Create(parts[0], parts[1], parts[2]));
    }

    llvm::Function& kernel_;
    const llvm::DataLayout& layout_;
    llvm::DominatorTree dominators_;
    llvm::Instruction* start_;
    std::map<const llvm::Value*, std::vector<Write>> writes_;  // by root
    std::map<std::tuple<const llvm::Value*, uint64_t, const llvm::Type*>, llvm::Value*> values_;
    std::vector<llvm::Instruction*> made_;
    int depth_ = 0;
    int steps_left_ = 0;
};

}  // namespace

bool forward_local_values(llvm::Function& kernel) { return Forwarding(kernel).run(); }

}  // namespace flotilla::analysis
