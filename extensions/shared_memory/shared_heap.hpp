// All of the process's shared allocations. Any thread may use it.
#pragma once
#include "extensions/shared_memory/shared_allocation.hpp"
#include "host/objects/lowerings.hpp"

namespace flotilla::api {

class SharedHeap : public SharedAllocations {
public:
    using Allocation = std::shared_ptr<SharedAllocation>;

    static SharedHeap& instance();

    // The first one starts the fault thread and installs the handler.
    static void* allocate(Context& context, uint64_t size);
    // Throws CL_INVALID_VALUE if it is no longer there.
    static void free(const SharedAllocation& allocation);
    // The allocation that the pointer is in. Throws `invalid` if there is none.
    static Allocation holding(const void* pointer, Status invalid);

    bool overlaps(Range addresses) override { return find(addresses) != nullptr; }
    void lower_accesses(Submission& submission) override;

private:
    SharedHeap() = default;

    Allocation find(Range addresses);
    std::optional<Range> resolve_fault(uint64_t address);
    std::optional<RootBox> region_at(Box addresses, Submission& submission);

    std::once_flag started_;
    std::atomic<bool> used_ = false;  // most programs never make one
    std::mutex mutex_;
    std::map<uint64_t, Allocation> by_address_;
    std::map<RootId, Allocation> by_root_;
};

}  // namespace flotilla::api
