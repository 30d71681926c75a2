// One client's storage on a device or in the rank's memory. The progress loop owns it.
#pragma once
#include "compute-node/driver/device.hpp"
#include "runtime/exec/host_storage.hpp"

namespace flotilla {

struct Allocation {
    Device* device = nullptr;  // null in the rank's memory
    uint64_t size = 0;
    std::optional<ImageShape> image;
    std::unique_ptr<HostStorage> host;  // wherever the bytes can be addressed
    Native<cl_mem> memory;
    // Sub-buffers and buffer images, by offset, size and format.
    std::map<std::array<uint64_t, 4>, Native<cl_mem>> views;

    // The driver's object for a kernel's argument. Throws Error, or ProtocolError if it lies outside.
    cl_mem view(const arg::Memory& argument);
};

// A buffer's real size, so that it can be cleared in wide words.
constexpr uint64_t padded_size(uint64_t size) { return round_up(size, 16); }

// Makes storage that a driver may have left old bytes in, unless it has `host`. Throws Error.
Allocation allocate(Device* device, const op::Allocate& request, bool share);

}  // namespace flotilla
