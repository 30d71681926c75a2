#include "compute-node/driver/allocation_table.hpp"

#include "compute-node/driver/copies.hpp"
#include "runtime/exec/blocks.hpp"

namespace flotilla {

namespace {

constexpr size_t most_freed_buffers = 64;

}  // namespace

AllocationTable::~AllocationTable() {
    if (allocations_.empty() && freed_.empty()) return;
    hardware_.reaper.post([kept = std::make_shared<decltype(allocations_)>(std::move(allocations_)),
                           freed = std::make_shared<decltype(freed_)>(std::move(freed_))] {});
}

Allocation& AllocationTable::find(AllocationId id) {
    const auto found = allocations_.find(id);
    expect(found != allocations_.end(), "the client has no allocation {}", number(id));
    return found->second;
}

Allocation& AllocationTable::find(const Location& location) {
    Allocation& allocation = find(location.allocation);
    check_blocks(location.blocks, allocation.size);
    return allocation;
}

Allocation AllocationTable::reuse_or_allocate(Device* device, const op::Allocate& request) {
    const auto alike = std::find_if(freed_.begin(), freed_.end(), [&](const Allocation& freed) {
        return freed.device == device && freed.size == request.size && !request.image && request.stretches.empty() &&
               (freed.svm != nullptr) == (request.address != 0) && (request.scratch || !freed.host);
    });
    if (alike != freed_.end()) {
        Allocation reused = std::move(*alike);
        freed_size_ -= reused.size;
        freed_.erase(alike);
        return reused;
    }
    // Releasing a buffer waits for the whole device, so it lets go of no more than it must.
    while (device != nullptr && !freed_.empty() &&
           used(request.device) + freed_size_ + request.size > device->facts().capacity) {
        freed_size_ -= freed_.front().size;
        freed_.pop_front();
    }
    return allocate(device, request, hardware_.share_storage, reservations_);
}

StreamId AllocationTable::start(const op::Allocate& request, Work&& work) {
    expect(!allocations_.contains(request.allocation), "allocation {} is made twice", number(request.allocation));
    Device* device = request.device == DeviceSlot::memory ? nullptr : &hardware_.device(request.device);
    expect(device == nullptr || request.size <= device->facts().capacity, "an allocation is larger than its device");
    Allocation made = reuse_or_allocate(device, request);

    // Only what this client has had before may stay as it is.
    const bool clears = !made.host && !(request.scratch && made.scratch);
    made.scratch = request.scratch && request.stretches.empty();
    StreamId stream = StreamId::none;
    if (!clears) {
        completions_.post(std::move(work.done));
    } else {
        const auto clear = [&](cl_command_queue queue, cl_event* last) { enqueue_clear(queue, made, last); };
        stream = completions_.track(std::move(work),
                                    [&](Work&& own) { return device->streams().submit(std::move(own), clear); });
    }
    if (device != nullptr) used_[number(request.device)] += made.size;
    allocations_.emplace(request.allocation, std::move(made));
    return stream;
}

StreamId AllocationTable::start(const op::Free& free, Work&& work) {
    auto entry = allocations_.extract(free.allocation);
    Allocation freed = entry.empty() ? Allocation() : std::move(entry.mapped());
    if (freed.device != nullptr) used_[number(freed.device->facts().slot)] -= freed.size;
    const bool reusable = freed.memory && (!freed.host || freed.scratch) && !freed.image;
    if (reusable && freed.size <= 1_GiB) {
        freed_size_ += freed.size;
        freed_.push_back(std::move(freed));
        freed_lately_ = true;
        for (; freed_.size() > most_freed_buffers || freed_size_ > 1_GiB; freed_.pop_front()) {
            freed_size_ -= freed_.front().size;
            release_later(std::move(freed_.front()));
        }
    } else if (freed.size > 1_MiB || freed.pinned || (freed.memory && !freed.host) || !completions_.idle()) {
        // The step ends when the memory is really free, since an allocation may be waiting for it.
        releasing_.emplace_back(std::make_shared<std::atomic<bool>>(), std::move(work));
        release_later(std::move(freed), releasing_.back().first);
        return StreamId::none;
    }
    completions_.post(std::move(work.done));
    return StreamId::none;
}

void AllocationTable::release_later(Allocation&& allocation, std::shared_ptr<std::atomic<bool>> released) {
    hardware_.reaper.post([held = std::make_shared<Allocation>(std::move(allocation)), released = std::move(released),
                           &doorbell = hardware_.doorbell]() mutable {
        held.reset();
        if (!released) return;
        *released = true;
        doorbell.ring();
    });
}

void AllocationTable::tidy() {
    if (std::exchange(freed_lately_, false)) return;
    for (Allocation& freed : std::exchange(freed_, {})) release_later(std::move(freed));
    freed_size_ = 0;
}

void AllocationTable::poll() {
    for (; !releasing_.empty() && *releasing_.front().first; releasing_.pop_front())
        completions_.post(std::move(releasing_.front().second.done));
}

}  // namespace flotilla
