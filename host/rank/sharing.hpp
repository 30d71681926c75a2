// How a pool's devices and their memory are shared out. Pure.
#pragma once
#include <optional>

#include "runtime/protocol/control.hpp"
#include "runtime/protocol/devices.hpp"

namespace flotilla {

// Gives devices of one model and size the best of their speeds. Each is measured once, and whatever else ran on its
// machine at that moment must not count against it for as long as the pool lives.
std::vector<double> level_speeds(const std::vector<DeviceFacts>& devices, std::vector<double> measured);

// The devices on which a job should finish first, in the platform's order; nothing if it has to wait. `devices[i].used`
// includes what other jobs have reserved. Throws Error if the request can never be met.
std::optional<std::vector<DeviceId>> choose_devices(const std::vector<control::DeviceState>& devices,
                                                    const control::OpenJob& request);

struct Tenant {
    uint64_t used = 0;
    uint64_t reserved = 0;
    uint64_t needed = 0;  // in all, if an allocation waits for room
};

// Leases that add up to at most `capacity`. Each tenant gets what it reserved, then what it needs to go on, and then
// room to double, unless that would take from one that has less.
std::vector<uint64_t> divide_memory(uint64_t capacity, const std::vector<Tenant>& tenants);

}  // namespace flotilla
