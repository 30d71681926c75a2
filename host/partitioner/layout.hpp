// How much of its buffers a piece's device must hold. It is pure.
#pragma once
#include "host/partitioner/division.hpp"
#include "host/planner/storage.hpp"

namespace flotilla::partition {

struct BoundRoot {
    uint64_t size = 0;
    bool buffer = true;         // or else some argument sees it as an image, which a device holds whole
    bool pointed_into = false;  // SVM or USM, likewise
    uint64_t pixel_size = 0;    // if this argument does

    bool divisible() const { return buffer && !pointed_into; }
};

// One piece on its device.
struct PieceMemory {
    const std::vector<Binding>& bindings;
    const std::vector<BoundRoot>& roots;  // for each binding
    const Division& division;
    size_t piece = 0;
    const DeviceShape& device;

    // It starts where a sub-buffer may, and is not empty.
    Range hull_of(size_t binding) const;
    // Of the binding's root, in ascending order.
    std::vector<Range> intervals_of(size_t binding, Layout layout = Layout::packed) const;

    struct Room {
        uint64_t total = 0;
        uint64_t largest = 0;  // in one allocation
        uint64_t common = 0;   // of the total: what the device's next piece will want too
    };
    Room room(Layout layout) const;
};

}  // namespace flotilla::partition
