// Loads whose values are known without running: from structs that were passed by value, and from constant tables.
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/IntrinsicInst.h>

#include "analysis/accesses/operands.hpp"
#include "analysis/summary/arithmetic.hpp"

namespace flotilla::analysis {

namespace {

// Each entry of a short table is a case of its own. Of a longer one, only the range counts.
constexpr uint64_t short_table = 64;
constexpr uint64_t long_table = 4096;

// Gathers whatever might change the memory behind a pointer.
void find_writers(const llvm::Value* pointer, llvm::SmallVectorImpl<const llvm::User*>& writers) {
    for (const llvm::Use& use : pointer->uses()) {
        const llvm::User* user = use.getUser();
        const bool reads =
            llvm::isa<llvm::LoadInst>(user) || (llvm::isa<llvm::MemTransferInst>(user) && use.getOperandNo() == 1);
        if (llvm::isa<llvm::GetElementPtrInst, llvm::BitCastInst, llvm::AddrSpaceCastInst>(user))
            find_writers(user, writers);
        else if (!reads) writers.push_back(user);
    }
}

}  // namespace

std::optional<Operands::Contents> Operands::contents_of(const llvm::Value* root) {
    const auto size_of = [&](llvm::Type* type) { return layout_.getTypeAllocSize(type).getFixedValue(); };
    if (const auto* argument = llvm::dyn_cast<llvm::Argument>(root); argument != nullptr && argument->hasByValAttr())
        return Contents{root, 0, size_of(argument->getParamByValType())};
    if (const auto* global = llvm::dyn_cast<llvm::GlobalVariable>(root)) {
        if (!global->isConstant() || !global->hasDefinitiveInitializer()) return std::nullopt;
        return Contents{root, 0, size_of(global->getValueType())};
    }
    const auto* variable = llvm::dyn_cast<llvm::AllocaInst>(root);
    if (variable == nullptr || variable->isArrayAllocation()) return std::nullopt;

    // A variable that is only ever a copy of such bytes.
    const auto [entry, is_new] = contents_.try_emplace(root);
    if (!is_new) return entry->second;
    llvm::SmallVector<const llvm::User*> writers;
    find_writers(root, writers);
    const auto* copy = writers.size() == 1 ? llvm::dyn_cast<llvm::MemCpyInst>(writers[0]) : nullptr;
    const auto* length = copy != nullptr ? llvm::dyn_cast<llvm::ConstantInt>(copy->getLength()) : nullptr;
    const uint64_t size = size_of(variable->getAllocatedType());
    if (length == nullptr || copy->getDest() != root || length->getZExtValue() != size) return std::nullopt;
    llvm::APInt start(layout_.getIndexTypeSizeInBits(copy->getRawSource()->getType()), 0);
    const auto source = contents_of(copy->getRawSource()->stripAndAccumulateConstantOffsets(layout_, start, true));
    if (!source || start.ugt(source->size) || size > source->size - start.getZExtValue()) return std::nullopt;
    return entry->second = Contents{source->source, source->start + start.getZExtValue(), size};
}

NodeId Operands::element(const Contents& contents, uint64_t offset, unsigned bits) {
    if (offset > contents.size || bits / 8 > contents.size - offset) return graph_.unknown(bits);
    if (const auto* argument = llvm::dyn_cast<llvm::Argument>(contents.source))
        return graph_.leaf(Op::argument, bits, contents.start + offset, argument->getArgNo());
    auto* table = const_cast<llvm::Constant*>(llvm::cast<llvm::GlobalVariable>(contents.source)->getInitializer());
    const auto* number = llvm::dyn_cast_or_null<llvm::ConstantInt>(llvm::ConstantFoldLoadFromConst(
        table, llvm::Type::getIntNTy(table->getContext(), bits), llvm::APInt(64, contents.start + offset), layout_));
    return number != nullptr ? graph_.constant(bits, number->getZExtValue()) : graph_.unknown(bits);
}

NodeId Operands::look_up(const Contents& contents, NodeId offset, unsigned bits, uint64_t first, uint64_t count) {
    if (count == 1) return element(contents, first * (bits / 8), bits);
    const uint64_t half = count / 2;
    const NodeId below =
        graph_.apply(Op::signed_less, offset, graph_.constant(pointer_bits(), (first + half) * (bits / 8)));
    const NodeId low = look_up(contents, offset, bits, first, half);
    return graph_.choose(below, low, look_up(contents, offset, bits, first + half, count - half));
}

NodeId Operands::any_element(const Contents& contents, unsigned bits) {
    const auto [entry, is_new] =
        table_ranges_.try_emplace({contents.source, contents.start, contents.size, bits}, INT64_MAX, INT64_MIN);
    auto& [least, most] = entry->second;
    for (uint64_t offset = 0; is_new && offset + bits / 8 <= contents.size; offset += bits / 8) {
        const auto number = graph_.number(element(contents, offset, bits));
        least = std::min(least, number ? as_signed(*number, bits) : INT64_MIN);
        most = std::max(most, number ? as_signed(*number, bits) : INT64_MAX);
    }
    const Wide count = Interval{least, most}.count();
    if (count >= power_of_two(bits - 1)) return graph_.unknown(bits);
    const NodeId above =
        graph_.apply(Op::unsigned_remainder, graph_.unknown(bits), graph_.constant(bits, static_cast<uint64_t>(count)));
    return graph_.apply(Op::add, above, graph_.constant(bits, static_cast<uint64_t>(least)));
}

NodeId Operands::loaded(const llvm::LoadInst& load, unsigned lane, unsigned bits) {
    const Pointer from = pointer(load.getPointerOperand());
    const auto contents = from.only_root() != nullptr && bits % 8 == 0 ? contents_of(from.only_root()) : std::nullopt;
    if (!contents) return graph_.unknown(bits);
    const unsigned size = bits / 8;
    const NodeId offset = advanced(from, graph_.constant(32, lane), size).offset;
    if (const auto fixed = graph_.number(offset)) return element(*contents, *fixed, bits);

    // The entries are taken to lie at multiples of their size.
    const uint64_t count = contents->size / size;
    const bool aligned =
        load.getAlign().value() % size == 0 && from.only_root()->getPointerAlignment(layout_).value() % size == 0;
    if (!aligned || count == 0 || count > long_table) return graph_.unknown(bits);
    return count <= short_table ? look_up(*contents, offset, bits, 0, count) : any_element(*contents, bits);
}

}  // namespace flotilla::analysis
