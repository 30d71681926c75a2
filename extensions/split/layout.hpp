// How much of its buffers a piece's device must hold. It is pure.
#pragma once
#include "extensions/split/division.hpp"
#include "runtime/protocol/devices.hpp"

namespace flotilla::split {

enum class Layout : uint8_t {
    whole,   // each argument as the program gave it
    hulls,   // from the first byte that the piece touches to the last, with the kernel's pointers shifted to match
    packed,  // only the stretches that it touches, which the kernel looks up at each access
};

struct BoundRoot {
    uint64_t size = 0;
    bool buffer = true;         // or else an image, which a device holds whole
    bool pointed_into = false;  // SVM or USM, likewise

    bool divisible() const { return buffer && !pointed_into; }
};

// One piece on its device.
struct PieceMemory {
    const std::vector<Binding>& bindings;
    const std::vector<BoundRoot>& roots;  // for each binding
    const Division& division;
    size_t piece = 0;
    const DeviceFacts& device;

    // It starts where a sub-buffer may, and is not empty.
    Range hull_of(size_t binding) const;
    // Of the binding's root, in ascending order.
    std::vector<Range> stretches_of(size_t binding) const;

    struct Room {
        uint64_t total = 0;
        uint64_t largest = 0;  // in one allocation
        uint64_t common = 0;   // of the total: what the device's next piece will want too
    };
    Room room(Layout layout) const;
};

}  // namespace flotilla::split
