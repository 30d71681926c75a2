// The integers and pointers of a prepared kernel, as nodes of a graph.
#pragma once
#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/DataLayout.h>
#include <llvm/IR/Instructions.h>

#include "analysis/accesses/builtin.hpp"
#include "analysis/accesses/graph.hpp"

namespace flotilla::analysis {

struct Pointer {
    // An argument, a variable or null. Anything else is a pointer whose root is not known.
    struct Root {
        const llvm::Value* value;
        NodeId condition;
    };
    llvm::SmallVector<Root, 1> roots;
    NodeId offset = 0;  // in bytes, as wide as a pointer

    const llvm::Value* only_root() const { return roots.size() == 1 ? roots[0].value : nullptr; }
};

// A vector has a node for each lane. A pointer has one, its offset.
using Lanes = llvm::SmallVector<NodeId, 1>;

// One way of coming to a value.
struct Alternative {
    NodeId condition;
    const llvm::Value* value;
};

// Nothing for a function of the program's own, or one that is called through a pointer.
std::optional<Builtin> builtin_of(const llvm::CallBase& call);

class Operands {
public:
    Operands(Graph& graph, const llvm::DataLayout& layout) : graph_(graph), layout_(layout) {}

    // Instructions must come after those that they use, and phis through the two functions below.
    void translate(const llvm::Instruction& instruction);
    // The last alternative is taken if no other is.
    void choose(const llvm::Instruction& result, llvm::ArrayRef<Alternative> alternatives);
    void make_unknown(const llvm::Instruction& result);

    // None for a type that is neither an integer of up to 64 bits, a vector of those, nor a pointer.
    Lanes lanes(const llvm::Value* value);
    NodeId integer(const llvm::Value* value) { return lanes(value).front(); }
    Pointer pointer(const llvm::Value* value);
    Pointer advanced(Pointer pointer, NodeId count, uint64_t size);
    // The bits of a lane, whatever its type.
    NodeId loaded(const llvm::LoadInst& load, unsigned lane, unsigned bits);

private:
    // Bytes that no work-item changes: a constant's, or those of a struct that was passed by value.
    struct Contents {
        const llvm::Value* source;
        uint64_t start;
        uint64_t size;
    };

    unsigned pointer_bits() const { return layout_.getPointerSizeInBits(); }
    Pointer pointer_from(const llvm::User& user);
    NodeId lane_of(const llvm::Instruction& instruction, unsigned lane, unsigned bits);
    NodeId operand(const llvm::User& user, unsigned index, unsigned lane);
    NodeId comparison(const llvm::ICmpInst& compare, unsigned lane);
    NodeId builtin_value(const llvm::CallBase& call, const Builtin& builtin, unsigned lane, unsigned bits);
    std::optional<NodeId> work_item_value(std::string_view name, uint64_t dimension);
    NodeId image_side(const llvm::CallBase& call, std::string_view name, unsigned lane, unsigned bits);
    std::optional<Contents> contents_of(const llvm::Value* root);
    NodeId element(const Contents& contents, uint64_t offset, unsigned bits);
    NodeId look_up(const Contents& contents, NodeId offset, unsigned bits, uint64_t first, uint64_t count);
    NodeId any_element(const Contents& contents, unsigned bits);

    Graph& graph_;
    const llvm::DataLayout& layout_;
    llvm::DenseMap<const llvm::Value*, Lanes> integers_;
    llvm::DenseMap<const llvm::Value*, Pointer> pointers_;
    std::map<const llvm::Value*, std::optional<Contents>> contents_;
    std::map<std::tuple<const llvm::Value*, uint64_t, uint64_t, unsigned>, std::pair<int64_t, int64_t>> table_ranges_;
};

}  // namespace flotilla::analysis
