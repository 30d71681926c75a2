// The work-group size of a launch that leaves it open and may be split. Drivers would each choose their own, and anew
// for each piece.
#pragma once
#include "host/partitioner/shape.hpp"

namespace flotilla::partition {

// Enough layers for each of the program's queues.
Size3 group_for_queues(const Kernel& kernel, const KernelCall& call);

// The axis that goes from one row of the data to the next, and so is the one to cut. Nothing where the kernel could
// tell its work-groups, since those must not depend on the analysis.
using RowsAxis = std::optional<uint32_t>;
RowsAxis rows_axis_of(const Launch& launch, const Planner& planner);

// On the one device it depends on neither the cut nor the number of members, so neither do the program's results.
// `operations` gives those of the whole launch, and is asked only if there are few work-items.
Size3 group_for_one_device(const Kernel& kernel, const KernelCall& call, RowsAxis rows,
                           const std::function<double()>& operations);

// Whether that asks.
bool has_few_items(const KernelCall& call);

}  // namespace flotilla::partition
