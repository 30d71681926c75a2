// Turns a division's merges into tasks. They run on the devices.
#pragma once
#include "host/partitioner/division.hpp"
#include "host/planner/workspace.hpp"

namespace flotilla::partition {

// For Code::Memory. `bindings` are the piece's own.
std::vector<analysis::MarkedWindow> windows_of(const Launch& launch, const Division& division, size_t piece,
                                               const std::vector<Binding>& bindings);

// The tasks that make the private copies, the pieces, which now use those, and the tasks that merge them.
std::vector<Task> merged(task::Split split, const Launch& launch, const Division& division, Layout layout,
                         Workspace& workspace);

}  // namespace flotilla::partition
