#include "extensions/shared_memory/heap.hpp"

#include <unistd.h>

#include "host/api/geometry.hpp"
#include "runtime/base/log.hpp"

namespace flotilla::api {

// Takes the pages from the application at the moment when a command that uses their bytes is planned.
class Heap::ClosingPages : public Lowering {
public:
    ClosingPages(std::vector<AllocationRef> allocations, Submission& command)
        : allocations_(std::move(allocations)), tasks_(std::move(command.tasks)), inner_(std::move(command.lowering)) {}

    std::vector<Task> lower(Workspace& workspace) override {
        for (const AllocationRef& allocation : allocations_) allocation->pages()->close();
        return inner_ ? inner_->lower(workspace) : std::move(tasks_);
    }

private:
    std::vector<AllocationRef> allocations_;
    std::vector<Task> tasks_;
    std::shared_ptr<Lowering> inner_;
};

Range HeapPointer::range(uint64_t size) const {
    require(size <= bytes_left(), CL_INVALID_VALUE, "the allocation at {} has {} bytes from byte {} on, not {}",
            allocation->pointer(), bytes_left(), offset, size);
    return Range::sized(offset, size);
}

// Never destroyed: other threads may fault while the process exits.
Heap& Heap::instance() {
    static auto* const heap = new Heap;
    return *heap;
}

void* Heap::allocate(Context& context, const Allocation::Description& description) {
    const auto allocation = std::make_shared<Allocation>(context, description);
    if (allocation->pages() != nullptr) {
        std::call_once(started_, [this] {
            start_fault_thread([this](uint64_t address) { return resolve_fault(address); });
            tracks_ = true;
        });
        arm_fault_trap();
    }
    const std::lock_guard lock(mutex_);
    used_ = true;
    by_address_[allocation->addresses().begin] = allocation;
    if (allocation->pages() != nullptr) tracked_[allocation->root()->id()] = allocation;
    return allocation->pointer();
}

// The caller's reference keeps the allocation from being destroyed under the lock.
void Heap::free(const AllocationRef& allocation) {
    const std::lock_guard lock(mutex_);
    require(by_address_.erase(allocation->addresses().begin) == 1, CL_INVALID_VALUE, "the allocation is already freed");
    tracked_.erase(allocation->root()->id());
    if (allocation->root()->shape().set && unplanned_launches_ > 0) reprieved_.push_back(allocation);
}

std::shared_ptr<const void> Heap::reprieve() {
    ++unplanned_launches_;
    return {this, [](Heap* heap) {
                std::vector<AllocationRef> unreachable;
                const std::lock_guard lock(heap->mutex_);
                if (--heap->unplanned_launches_ == 0) unreachable.swap(heap->reprieved_);
            }};
}

// The last that begins before their end, if it reaches them.
AllocationRef Heap::find(Range addresses) {
    if (!used_) return nullptr;
    const std::lock_guard lock(mutex_);
    const auto after = by_address_.lower_bound(addresses.end);
    if (after == by_address_.begin()) return nullptr;
    const AllocationRef& last = std::prev(after)->second;
    return overlap(last->addresses(), addresses) ? last : nullptr;
}

HeapPointer Heap::find(const void* pointer) {
    const uint64_t address = address_of(pointer);
    AllocationRef found = address != 0 ? find({address - 1, address + 1}) : nullptr;
    // Only the arenas keep the next byte free.
    if (!found || (found->family() == Allocation::Family::flotilla && address == found->addresses().end)) return {};
    const uint64_t offset = address - found->addresses().begin;
    return {std::move(found), offset};
}

HeapPointer Heap::pointer_in(const Context& context, const void* pointer, Status invalid) {
    HeapPointer found = find(pointer);
    require(found.allocation != nullptr, invalid, "{} is in no allocation of Flotilla's, or in one that has been freed",
            pointer);
    require(&found.allocation->context() == &context, invalid, "the allocation belongs to another context");
    return found;
}

AllocationRef Heap::allocation_at(const Context& context, const void* pointer, Allocation::Family family) {
    const HeapPointer found = pointer_in(context, pointer, CL_INVALID_VALUE);
    require(found.offset == 0, CL_INVALID_VALUE, "the pointer is {} bytes into its allocation", found.offset);
    require(found.allocation->family() == family, CL_INVALID_VALUE,
            "the allocation was made by another kind of call, which has a call of its own to free it");
    return found.allocation;
}

AllocationRef Heap::find_all_of(Range addresses) {
    if (!used_) return nullptr;
    AllocationRef found = find(addresses);
    if (found)
        require(found->addresses().contains(addresses), CL_INVALID_VALUE,
                "the host memory lies only partly in the allocation at {}", found->pointer());
    else
        require(!Arena::open().overlaps(addresses) && !Arena::sealed().overlaps(addresses), CL_INVALID_VALUE,
                "the memory at {:#x} has been freed, or lies past the end of its allocation", addresses.begin);
    return found;
}

std::shared_ptr<Memory> Heap::allocation_under(Range addresses) {
    const AllocationRef found = find(addresses);
    if (!found) return nullptr;
    require(found->family() != Allocation::Family::flotilla, CL_INVALID_HOST_PTR,
            "CL_MEM_USE_HOST_PTR cannot use a shared allocation: pass it with clSetKernelArgSharedFLOTILLA");
    require(found->description().type != CL_MEM_TYPE_DEVICE_INTEL, CL_INVALID_HOST_PTR,
            "a device allocation is no host memory");
    return found->memory().shared_from_this();
}

std::optional<Range> Heap::resolve_fault(uint64_t address) {
    // The C library reads whole words, and so a little past an allocation's last byte.
    const AllocationRef allocation = find({round_down(address, static_cast<uint64_t>(getpagesize())), address + 1});
    if (!allocation || allocation->pages() == nullptr) return std::nullopt;
    const uint64_t start = allocation->addresses().begin;
    try {
        const Range opened = allocation->pages()->serve_fault(address - start);
        return Range::sized(start + opened.begin, opened.size());
    } catch (const std::exception& error) {
        log(LogLevel::notice, "cannot bring byte {} of the shared allocation at {} to the program: {}", address - start,
            allocation->pointer(), error.what());
        return std::nullopt;
    }
}

// Nothing for what is host memory, as SVM is while it is mapped.
std::optional<RootBox> Heap::region_at(Box addresses, Submission& submission) {
    const AllocationRef allocation = find_all_of(addresses.extent());
    if (!allocation) return std::nullopt;
    addresses.offset -= allocation->addresses().begin;
    submission.roots.push_back(allocation->root());
    if (allocation->is_host_memory(addresses.extent())) return std::nullopt;
    return RootBox{allocation->root()->id(), addresses};
}

void Heap::lower_accesses(Submission& submission) {
    if (!used_ && submission.sets.empty()) return;
    // A read into an allocation, or a write from one, is a copy between two roots.
    for (Task& task : submission.tasks) {
        if (const auto* read = std::get_if<task::Read>(&task.action)) {
            if (const auto to = region_at(read->to, submission)) task.action = checked_copy(read->from, *to);
        } else if (const auto* write = std::get_if<task::Write>(&task.action)) {
            if (const auto from = region_at(write->from, submission)) task.action = checked_copy(*from, write->to);
        }
    }

    std::vector<AllocationRef> used;
    if (tracks_) {
        const std::lock_guard lock(mutex_);
        for (const std::shared_ptr<Root>& root : submission.roots)
            if (const auto found = tracked_.find(root->id()); found != tracked_.end()) used.push_back(found->second);
    }
    if (!submission.sets.empty()) submission.until_planned = reprieve();
    if (used.empty()) return;
    arm_fault_trap();
    submission.lowering = std::make_shared<ClosingPages>(std::move(used), submission);
}

}  // namespace flotilla::api
