// Memory that the application knows by a pointer: a root, and the addresses that stand for it. Any thread may use it.
#pragma once
#include <CL/cl_ext.h>

#include "extensions/shared_memory/arena.hpp"
#include "extensions/shared_memory/tracked_pages.hpp"
#include "host/objects/memory.hpp"

namespace flotilla::api {

class Allocation {
public:
    // Which call made it, and so which may free it.
    enum class Family : uint8_t { flotilla, svm, usm };

    struct Description {
        Family family = Family::flotilla;
        uint64_t size = 0;
        uint64_t alignment = 0;
        cl_mem_flags access = CL_MEM_READ_WRITE;
        // Of USM.
        cl_unified_shared_memory_type_intel type = CL_MEM_TYPE_UNKNOWN_INTEL;
        const Device* device = nullptr;
        cl_mem_alloc_flags_intel flags = 0;
        bool fine_grained = false;  // of SVM
    };

    Allocation(Context& context, const Description& description);

    const Description& description() const { return description_; }
    Family family() const { return description_.family; }
    Context& context() const { return memory_->context(); }
    const std::shared_ptr<Root>& root() const { return memory_->root(); }
    Range addresses() const { return Range::sized(address_, description_.size); }
    void* pointer() const { return pointer_to(address_); }

    // A buffer of all its bytes.
    Memory& memory() const { return *memory_; }
    // A buffer of the bytes from `offset` on, which lives at least as long as this.
    Memory& view(uint64_t offset);
    // Null unless it is of clSharedAllocFLOTILLA.
    TrackedPages* pages() const { return pages_.get(); }

    bool needs_no_map() const { return pages_ || root()->shape().host_copy; }
    // Whether these bytes are the application's alone for now, as those of coarse-grained SVM are while it is mapped.
    bool is_host_memory(Range range) const { return !needs_no_map() && memory_->is_mapped(range); }

    std::atomic<bool> free_enqueued = false;

private:
    Description description_;
    uint64_t address_ = 0;
    std::unique_ptr<TrackedPages> pages_;
    std::shared_ptr<Memory> memory_;

    std::mutex views_mutex_;
    std::map<uint64_t, std::shared_ptr<Memory>> views_;
};

}  // namespace flotilla::api
