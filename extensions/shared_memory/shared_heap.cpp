#include "extensions/shared_memory/shared_heap.hpp"

#include <unistd.h>

#include "runtime/base/log.hpp"

namespace flotilla::api {

namespace {

// Takes the pages from the application at the moment when a command that uses their bytes is planned.
class ClosingPages : public Lowering {
public:
    ClosingPages(std::vector<SharedHeap::Allocation> allocations, Submission& command)
        : allocations_(std::move(allocations)), tasks_(std::move(command.tasks)), inner_(std::move(command.lowering)) {}

    std::vector<Task> lower(Workspace& workspace) override {
        for (const SharedHeap::Allocation& allocation : allocations_) allocation->close();
        return inner_ ? inner_->lower(workspace) : std::move(tasks_);
    }

    std::string completed(std::span<const KernelTime> kernels) override {
        return inner_ ? inner_->completed(kernels) : std::string();
    }

private:
    std::vector<SharedHeap::Allocation> allocations_;
    std::vector<Task> tasks_;
    std::shared_ptr<Lowering> inner_;
};

}  // namespace

// Never destroyed: other threads may fault while the process exits.
SharedHeap& SharedHeap::instance() {
    static auto* const heap = new SharedHeap;
    return *heap;
}

void* SharedHeap::allocate(Context& context, uint64_t size) {
    const auto allocation = std::make_shared<SharedAllocation>(context, size);
    SharedHeap& heap = instance();
    std::call_once(heap.started_, [&] {
        start_fault_thread([&heap](uint64_t address) { return heap.resolve_fault(address); });
        heap.used_ = true;
    });
    arm_fault_trap();
    const std::lock_guard lock(heap.mutex_);
    heap.by_address_[allocation->addresses().begin] = heap.by_root_[allocation->root()->id()] = allocation;
    return allocation->pointer();
}

// The caller's reference keeps the allocation from being destroyed under the lock.
void SharedHeap::free(const SharedAllocation& allocation) {
    SharedHeap& heap = instance();
    const std::lock_guard lock(heap.mutex_);
    require(heap.by_root_.erase(allocation.root()->id()) == 1, CL_INVALID_VALUE, "the allocation is already freed");
    heap.by_address_.erase(allocation.addresses().begin);
}

SharedHeap::Allocation SharedHeap::holding(const void* pointer, Status invalid) {
    const Range address = Range::sized(reinterpret_cast<uintptr_t>(pointer), 1);
    Allocation found = instance().find(address);
    require(found != nullptr, invalid, "{} is not in a shared allocation", pointer);
    return found;
}

SharedHeap::Allocation SharedHeap::find(Range addresses) {
    if (!used_) return nullptr;
    const std::lock_guard lock(mutex_);
    const auto after = by_address_.lower_bound(addresses.end);
    if (after == by_address_.begin()) return nullptr;
    const Allocation& last = std::prev(after)->second;
    return overlap(last->addresses(), addresses) ? last : nullptr;
}

std::optional<Range> SharedHeap::resolve_fault(uint64_t address) {
    // The C library reads whole words, and so a little past an allocation's last byte.
    const Allocation allocation = find({round_down(address, static_cast<uint64_t>(getpagesize())), address + 1});
    if (!allocation) return std::nullopt;
    const uint64_t start = allocation->addresses().begin;
    try {
        const Range opened = allocation->serve_fault(address - start);
        return Range::sized(start + opened.begin, opened.size());
    } catch (const std::exception& error) {
        log(LogLevel::notice, "cannot bring byte {} of the shared allocation at {} to the program: {}", address - start,
            allocation->pointer(), error.what());
        return std::nullopt;
    }
}

std::optional<RootBox> SharedHeap::region_at(Box addresses, Submission& submission) {
    const Allocation allocation = find(addresses.extent());
    if (!allocation) return std::nullopt;
    require(allocation->addresses().contains(addresses.extent()), CL_INVALID_VALUE,
            "the host memory lies only partly in the shared allocation at {}", allocation->pointer());
    submission.roots.push_back(allocation->root());
    addresses.offset -= allocation->addresses().begin;
    return RootBox{allocation->root()->id(), addresses};
}

void SharedHeap::lower_accesses(Submission& submission) {
    if (!used_) return;
    // A read into an allocation, or a write from one, is a copy between two roots.
    for (Task& task : submission.tasks) {
        if (const auto* read = std::get_if<task::Read>(&task.action)) {
            if (const auto to = region_at(read->to, submission)) task.action = task::Copy{read->from, *to};
        } else if (const auto* write = std::get_if<task::Write>(&task.action)) {
            if (const auto from = region_at(write->from, submission)) task.action = task::Copy{*from, write->to};
        }
    }

    std::vector<Allocation> used;
    {
        const std::lock_guard lock(mutex_);
        for (const std::shared_ptr<Root>& root : submission.roots)
            if (const auto found = by_root_.find(root->id()); found != by_root_.end()) used.push_back(found->second);
    }
    if (used.empty()) return;
    arm_fault_trap();
    submission.lowering = std::make_shared<ClosingPages>(std::move(used), submission);
}

}  // namespace flotilla::api
