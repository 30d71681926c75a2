// Each extension's name and functions, for the ICD to install.
#pragma once
#include "host/api/entry_points.hpp"

namespace flotilla::api {

Extension placement_extension();
Extension collectives_extension();
Extension split_extension();
Extension shared_memory_extension();

}  // namespace flotilla::api
