#pragma once
#include "host/planner/uses.hpp"

namespace flotilla {

// Something that holds storage: a device, a compute rank's memory, or the application.
struct Site {
    NodeId node{};
    DeviceSlot slot = DeviceSlot::memory;
    uint32_t machine = 0;

    bool operator==(const Site&) const = default;
};

// Storage for part of a root at one site. Two holders of a site may overlap; they are then copies like any other two.
struct Holder {
    Site site;
    AllocationId allocation{};
    Range extent;       // of the root
    uint64_t base = 0;  // the offset in the allocation of the extent's first byte
    StepId created{};
    FateRef creation;
    Uses uses;  // but not in the application, where they go by address

    // Its latest transfer, and how many others lie before that in the tree that spreads the bytes.
    StepId last_transfer{};
    uint8_t round = 0;

    uint64_t last_change = 0;  // the directory's count of changes when it last named this holder

    // What to add to a byte's offset in the root, for its offset in the allocation.
    uint64_t shift() const { return base - extent.begin; }
    Status failure() const { return creation ? creation->status : CL_SUCCESS; }
};

}  // namespace flotilla
