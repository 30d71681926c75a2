#include "analysis/accesses/loads.hpp"

namespace flotilla::analysis {

namespace {

std::optional<Pointer> source_of(const llvm::Instruction& instruction, Operands& operands, uint64_t size) {
    if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction))
        return load->isSimple() ? std::optional(operands.pointer(load->getPointerOperand())) : std::nullopt;
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    const auto builtin = call != nullptr ? builtin_of(*call) : std::nullopt;
    if (!builtin || !builtin->name.starts_with("vload") || call->arg_size() != 2 ||
        !call->getArgOperand(0)->getType()->isIntegerTy() || !call->getArgOperand(1)->getType()->isPointerTy())
        return std::nullopt;
    return operands.advanced(operands.pointer(call->getArgOperand(1)), operands.integer(call->getArgOperand(0)), size);
}

}  // namespace

void note_loads(const llvm::Instruction& instruction, Graph& graph, Operands& operands, Stretch& stretch) {
    const llvm::Type* type = instruction.getType();
    const unsigned bits = type->isIntOrIntVectorTy() ? type->getScalarSizeInBits() : 0;
    if (bits != 8 && bits != 16 && bits != 32 && bits != 64) return;
    const Lanes lanes = operands.lanes(&instruction);
    const std::optional<Pointer> from = source_of(instruction, operands, lanes.size() * bits / 8);
    const auto* argument = from ? llvm::dyn_cast_or_null<llvm::Argument>(from->only_root()) : nullptr;
    for (unsigned lane = 0; argument != nullptr && lane < lanes.size(); ++lane) {
        if (graph[lanes[lane]].op != Op::unknown) continue;
        const NodeId offset = operands.advanced(*from, graph.constant(32, lane), bits / 8).offset;
        stretch.loads.push_back({lanes[lane], argument->getArgNo(), graph.resize(offset, 64, false)});
    }
}

}  // namespace flotilla::analysis
