// All of the process's allocations: shared ones, SVM and USM. Any thread may use it.
#pragma once
#include "extensions/shared_memory/allocation.hpp"
#include "host/objects/lowerings.hpp"

namespace flotilla::api {

using AllocationRef = std::shared_ptr<Allocation>;

// A pointer into an allocation, or just past its end.
struct HeapPointer {
    AllocationRef allocation;
    uint64_t offset = 0;

    uint64_t bytes_left() const { return allocation->addresses().size() - offset; }
    // Throws CL_INVALID_VALUE if it goes on past the end.
    Range range(uint64_t size) const;
};

class Heap : public SharedAllocations {
public:
    static Heap& instance();

    // The first one with tracked pages starts the fault thread and installs the handler.
    void* allocate(Context& context, const Allocation::Description& description);
    // Throws CL_INVALID_VALUE if it is no longer there.
    void free(const AllocationRef& allocation);

    // With no allocation if it is in none.
    HeapPointer find(const void* pointer);
    // Null for ordinary memory. Throws CL_INVALID_VALUE for what is partly in an allocation, or was in one.
    AllocationRef find_all_of(Range addresses);
    // Throws `invalid` unless it is in an allocation of that context.
    HeapPointer pointer_in(const Context& context, const void* pointer, Status invalid);
    // Throws CL_INVALID_VALUE unless a call of that family has returned this very pointer.
    AllocationRef allocation_at(const Context& context, const void* pointer, Allocation::Family family);

    std::shared_ptr<Memory> allocation_under(Range addresses) override;
    void lower_accesses(Submission& submission) override;

private:
    class ClosingPages;

    Heap() = default;

    // While it is owned, USM that is freed stays.
    std::shared_ptr<const void> reprieve();
    AllocationRef find(Range addresses);
    std::optional<Range> resolve_fault(uint64_t address);
    std::optional<RootBox> region_at(Box addresses, Submission& submission);

    std::once_flag started_;
    std::atomic<bool> used_ = false;  // most programs never make one
    std::atomic<bool> tracks_ = false;
    std::mutex mutex_;
    std::map<uint64_t, AllocationRef> by_address_;
    std::map<RootId, AllocationRef> tracked_;

    // A launch with indirect access that is held back may yet reach what has been freed since it was enqueued.
    std::atomic<size_t> unplanned_launches_ = 0;
    std::vector<AllocationRef> reprieved_;
};

}  // namespace flotilla::api
