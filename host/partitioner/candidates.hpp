// The partitions that are worth weighing for a launch.
#pragma once
#include "host/partitioner/site.hpp"

namespace flotilla::partition {

// Why it can only run whole, whatever that costs. Null if it may be cut.
LimitRef why_only_whole(const Shape& shape);

// Whether the plan's writes can be put together, there is room for that, and no build for it has failed.
bool can_run(const Site& site, const Shape& shape, const Plan& plan, const Planner& planner);
// For one that cannot, or that has come out whole.
LimitRef why_it_cannot_run(const Site& site, const Plan& plan);

// The whole ones come first, and following the bytes last.
std::vector<Partition> candidates_for(const Site& site, Shape& shape, const Situation& situation);

// For --split always: of the cuts in even blocks, the one that merges least and has the most pieces.
Partition widest_partition(Shape& shape, const Weights& weights, Rounding rounding);

}  // namespace flotilla::partition
