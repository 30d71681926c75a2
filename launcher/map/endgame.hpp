// Near the end of a batch, a slow device that takes a job makes the batch wait for it. Pure.
#pragma once
#include <cstddef>
#include <vector>

#include "runtime/base/clock.hpp"

namespace flotilla::launcher {

struct DeviceRecord {
    double speed = 0;            // as the host rank measured it
    size_t runs = 0;             // that have ended
    Nanos time = 0;              // that they took
    std::vector<Nanos> running;  // how long each of the others has run
};

// Whether the clearly faster devices should finish all `waiting` jobs before this one would finish one. It goes by the
// jobs' own times, since a job need not be bound by its device.
bool better_left_idle(size_t device, const std::vector<DeviceRecord>& devices, size_t waiting);

}  // namespace flotilla::launcher
