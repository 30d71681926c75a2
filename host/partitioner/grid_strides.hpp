// The work-groups of a grid-stride loop take turns all over its arrays, so no cut of them gives a member one block of
// each, as a sparse product or a stencil wants. Where no two rounds can meet in memory, the launch is given a work-item
// for each, and can then be cut in any way.
#pragma once
#include "host/partitioner/kernel.hpp"

namespace flotilla::partition {

// The launch has its work-group size, and no annotation. It is left alone unless all of that is proved.
void unroll_grid_stride(Launch& launch);

}  // namespace flotilla::partition
