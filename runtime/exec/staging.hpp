// Large transfers go in chunks through slots of staging memory. Slots are the credits that bound what is in flight.
#pragma once
#include <deque>
#include <future>

#include "runtime/link/shared_memory.hpp"

namespace flotilla {

// Chunks end on a page, and on a pixel of any size.
constexpr uint64_t chunk_unit = 12_KiB;
constexpr uint64_t slot_size = 170 * chunk_unit;
constexpr uint32_t inbound_slots = 12;
constexpr uint32_t outbound_slots = 6;
constexpr uint32_t spare_slots = 48;

constexpr uint64_t staging_size = (inbound_slots + outbound_slots + spare_slots) * slot_size;

inline SharedRef create_staging() {
    return SharedMemory::create(staging_size, (inbound_slots + outbound_slots) * slot_size);
}

// The same with its pages there, which takes most of the time of pinning it but needs no driver.
inline std::future<SharedRef> begin_staging() {
    return std::async(std::launch::async, [] {
        SharedRef staging = create_staging();
        staging->take_huge_pages();
        return staging;
    });
}

// Hands out slots by their offset; the one used last comes first, as it is still in the cache.
class SlotPool {
public:
    static SlotPool inbound() { return {0, inbound_slots, 0}; }
    static SlotPool outbound() { return {inbound_slots, outbound_slots, spare_slots / 2}; }

    bool empty() const { return free_.empty(); }
    uint32_t take() {
        const uint32_t slot = free_.back();
        free_.pop_back();
        return slot;
    }
    void give_back(uint32_t slot) { free_.push_back(slot); }

    // For a slot that a lost rank may still use, should it only be frozen: a spare takes its place.
    void quarantine(uint32_t slot) {
        spares_.push_back(slot);
        free_.push_front(spares_.front());
        spares_.pop_front();
    }

private:
    SlotPool(uint32_t first, uint32_t count, uint32_t first_spare) {
        for (uint32_t i = 0; i < count; ++i) free_.push_front((first + i) * slot_size);
        for (uint32_t i = 0; i < spare_slots / 2; ++i)
            spares_.push_back((inbound_slots + outbound_slots + first_spare + i) * slot_size);
    }

    std::deque<uint32_t> free_;
    std::deque<uint32_t> spares_;
};

}  // namespace flotilla
