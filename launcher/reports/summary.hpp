#pragma once
#include "runtime/protocol/control.hpp"

namespace flotilla::launcher {

// Where the time and the bytes went, and which buffers keep bouncing between nodes.
std::string summarize(const control::Report& report);

}  // namespace flotilla::launcher
