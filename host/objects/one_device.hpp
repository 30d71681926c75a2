// Which devices become the one device, and what it says of itself. It is pure.
#pragma once
#include <span>

#include "runtime/protocol/control.hpp"
#include "runtime/protocol/devices.hpp"

namespace flotilla::api {

struct Composition {
    std::vector<DeviceId> members;  // of one kind, so that every piece computes the same bits
    DeviceFacts facts;
    uint64_t memory = 0;  // of all members
};

// There is at least one device. The kind that should compute the most is taken.
Composition compose(std::span<const DeviceFacts> devices, const control::OneDevice& options);

}  // namespace flotilla::api
