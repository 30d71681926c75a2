// What the loaders count on.
#include <CL/cl_icd.h>

#include "opencl.hpp"

namespace flotilla::testing {

TEST_CASE_METHOD(Rig, "every slot of the dispatch table is filled", "[icd]") {
    const auto* slots = *reinterpret_cast<void* const* const*>(platform);
    std::vector<size_t> empty;
    for (size_t slot = 0; slot < sizeof(cl_icd_dispatch) / sizeof(void*); ++slot)
        if (slots[slot] == nullptr) empty.push_back(slot);
    CHECK(empty == std::vector<size_t>{});
}

}  // namespace flotilla::testing
