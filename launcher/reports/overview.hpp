// Devices and clients, for people to read.
#pragma once
#include "runtime/protocol/control.hpp"

namespace flotilla::launcher {

std::string describe_devices(const std::vector<control::DeviceState>& devices);

// Load, memory, clients, and the oldest commands that wait.
std::string describe_status(const control::Overview& overview);

}  // namespace flotilla::launcher
