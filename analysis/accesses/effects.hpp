// What instructions do to a kernel's buffers, and which of them make it run whole.
#pragma once
#include "analysis/accesses/coordinates.hpp"
#include "analysis/accesses/flow.hpp"
#include "analysis/accesses/operands.hpp"
#include "analysis/summary/summary.hpp"

namespace flotilla::analysis {

// The main source has no file name.
Place place_of(const llvm::Function& function);

class Effects {
public:
    // Notes obstacles, places and what is done to each argument in `kernel`.
    Effects(KernelSummary& kernel, Graph& graph, Operands& operands, const llvm::DataLayout& layout)
        : kernel_(kernel), graph_(graph), operands_(operands), layout_(layout) {}

    // Adds the instruction's accesses and work to its stretch.
    void add(const llvm::Instruction& instruction, Stretch& stretch);

private:
    // An access, but for where it is.
    struct Use {
        Effect effect;
        uint64_t size;
        Stored stored;
        uint64_t certain = 0;  // how many of the first bytes are surely written
        NodeId count = none;
        NodeId stride = none;
    };
    enum class Target : uint8_t { buffer, elsewhere, unknown };

    void add_store(const llvm::StoreInst& store);
    void add_comparison(const llvm::ICmpInst& compare);
    void add_call(const llvm::CallBase& call);
    bool add_intrinsic(const llvm::CallBase& call);
    bool add_builtin(const llvm::CallBase& call, const Builtin& builtin);
    bool add_vector_access(const llvm::CallBase& call, llvm::StringRef name);
    bool add_sub_group_block(const llvm::CallBase& call, llvm::StringRef name);
    bool add_group_copy(const llvm::CallBase& call, const Builtin& builtin);
    bool add_atomic(const llvm::CallBase& call, const Builtin& builtin);
    bool add_image_access(const llvm::CallBase& call, Effect effect, bool of_one_pixel);
    Pixel pixel_of(const llvm::CallBase& call, Effect effect, ImageType type);
    NodeId sampler_of(const llvm::Value* sampler);
    bool add_fence(const llvm::CallBase& call, llvm::StringRef name);
    void add_other_atomic(const llvm::Value* pointer, uint64_t size, std::string_view name);
    void add_unknown_code(ObstacleKind kind, std::string_view name);

    void touch(const Pointer& pointer, const Use& use);
    void touch(uint32_t argument, NodeId offset, NodeId condition, const Use& use);
    void touch_all(const Use& use);
    void obstruct(ObstacleKind kind, std::string_view subject = {});
    void obstruct_if_shared(const llvm::Value* pointer, ObstacleKind kind);

    Target target_of(const Pointer& pointer, const llvm::Value* root) const;
    bool is_shared(const llvm::Value* value);
    Place place() const;
    uint64_t size_of(llvm::Type* type) const { return layout_.getTypeStoreSize(type).getFixedValue(); }

    KernelSummary& kernel_;
    Graph& graph_;
    Operands& operands_;
    const llvm::DataLayout& layout_;
    Coordinates coordinates_{graph_, operands_};
    std::map<std::pair<std::string, uint32_t>, uint32_t> places_;
    const llvm::Instruction* instruction_ = nullptr;
    Stretch* stretch_ = nullptr;
};

}  // namespace flotilla::analysis
