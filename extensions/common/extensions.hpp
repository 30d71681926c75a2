// Each extension's name and functions, and the lowerings of ordinary commands, for the ICD to install.
#pragma once
#include "host/api/entry_points.hpp"
#include "host/objects/lowerings.hpp"

namespace flotilla::api {

Extension placement_extension();
Extension collectives_extension();
Extension split_extension();
Extension shared_memory_extension();
Extension usm_extension();

// SVM is core OpenCL, but made of the same allocations as those two.
void add_svm_calls(cl_icd_dispatch& table);

SharedAllocations& shared_allocations();

}  // namespace flotilla::api
