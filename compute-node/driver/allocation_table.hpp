// One client's allocations on a rank, with a cache of those that it has freed: allocating on a GPU takes milliseconds,
// and programs often want a buffer like the one that they just released. The progress loop owns it.
#pragma once
#include <unordered_map>

#include "compute-node/driver/allocation.hpp"
#include "compute-node/driver/completions.hpp"
#include "compute-node/driver/hardware.hpp"

namespace flotilla {

class AllocationTable {
public:
    AllocationTable(Hardware& hardware, Completions& completions)
        : hardware_(hardware), completions_(completions), used_(hardware.devices.size()) {}
    AllocationTable(const AllocationTable&) = delete;
    // Only once the devices are done with them.
    ~AllocationTable();

    // These throw ProtocolError for what is not there.
    Allocation& find(AllocationId id);
    Allocation& find(const Location& location);

    // As Driver::start.
    StreamId start(const op::Allocate& request, Work&& work);
    StreamId start(const op::Free& free, Work&& work);

    Reservations& reservations() { return reservations_; }

    // Completes the releases that have ended.
    void poll();
    // Lets go of freed buffers that were not wanted again.
    void tidy();
    uint64_t used(DeviceSlot slot) const { return used_[number(slot)]; }

private:
    Allocation reuse_or_allocate(Device* device, const op::Allocate& request);
    void release_later(Allocation&& allocation, std::shared_ptr<std::atomic<bool>> released = nullptr);

    Hardware& hardware_;
    Completions& completions_;
    Reservations reservations_;
    std::unordered_map<AllocationId, Allocation> allocations_;
    std::vector<uint64_t> used_;  // by device
    std::deque<Allocation> freed_;
    uint64_t freed_size_ = 0;
    bool freed_lately_ = false;
    std::deque<std::pair<std::shared_ptr<std::atomic<bool>>, Work>> releasing_;
};

}  // namespace flotilla
