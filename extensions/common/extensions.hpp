// Each extension's name and functions, and the lowerings of ordinary commands, for the ICD to install.
#pragma once
#include "host/api/entry_points.hpp"
#include "host/objects/lowerings.hpp"

namespace flotilla::api {

Extension placement_extension();
Extension collectives_extension();
Extension split_extension();
Extension shared_memory_extension();

SharedAllocations& shared_allocations();

}  // namespace flotilla::api
