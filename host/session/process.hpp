// What a native driver would use of the application's process: its standard output and its environment.
#pragma once
#include <span>
#include <string>
#include <string_view>

#include "runtime/protocol/devices.hpp"

namespace flotilla {

// For a kernel's printf. It never waits for stdout's lock, which a thread that waits for the kernel may hold.
void write_to_standard_output(std::string_view printed);

// `options`, and what the device's driver would add to them from this process's environment.
std::string with_extra_build_flags(const std::string& options, const DeviceFacts& device);

// Tells the user of variables for a driver that this process has, and the ranks do not.
void report_stray_driver_variables(std::span<const DeviceFacts> devices);

}  // namespace flotilla
