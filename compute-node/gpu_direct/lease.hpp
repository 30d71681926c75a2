// How a rank hands a GPU's memory to another on its machine. A *lease* is a connection of its own to the other's
// socket, which carries one descriptor. The owner ends it to ask for the memory back, and the other closes it once it
// has let go. So a rank that dies keeps nothing, and needs no other to notice.
#pragma once

#include <optional>

#include "compute-node/devices/native_device.hpp"
#include "runtime/base/descriptor.hpp"
#include "runtime/protocol/messages.hpp"

namespace flotilla {

struct LeaseTerms {
    NodeId owner{};
    DeviceSlot device{};
    ClientId client{};  // none for the device's sample
    uint64_t memory = 0;
    uint64_t size = 0;
};

// Where the rank with that doorbell takes leases.
std::string lease_socket(const DoorbellName& rank);

// Throws Error.
Descriptor grant_lease(const std::string& socket, const LeaseTerms& terms, const Descriptor& memory);
// From a connection that can be read. Nothing if it has ended, or carries anything else.
std::optional<std::pair<LeaseTerms, Descriptor>> take_lease(const Descriptor& lease);

// Throws Error.
Native<cl_mem> import_memory(cl_context context, Descriptor memory, uint64_t size);

// What a device's sample begins with. A link is trusted once that has come over it.
Bytes sample_of(NodeId owner, DeviceSlot device);

}  // namespace flotilla
