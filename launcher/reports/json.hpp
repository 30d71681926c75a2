// What Flotilla writes for programs to read. docs/running.md describes each format.
#pragma once
#include <functional>

#include "runtime/protocol/control.hpp"

namespace flotilla::launcher {

std::string devices_json(const std::vector<control::DeviceState>& devices);
std::string status_json(const control::Overview& overview);
std::string stats_json(const control::Report& report);
// As far as they are explained. Throws Error unless this is what `stats_json` of some version of Flotilla wrote.
std::vector<control::KernelTally> kernels_in_stats(std::string_view stats);

// Chrome's trace format, in pieces, as it may be large.
void write_trace(const control::Report& report, const std::function<void(std::string_view)>& write);

}  // namespace flotilla::launcher
