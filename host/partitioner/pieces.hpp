// Turns a launch and its plan into tasks.
#pragma once
#include "host/partitioner/shape.hpp"
#include "host/planner/workspace.hpp"

namespace flotilla::partition {

// `launch.whole` on a member, narrowed if the plan says so.
Task whole_task(const Launch& launch, task::Launch&& whole, const Plan& plan);

// A piece for each member, and what merges their writes. All that the plan needs is built.
std::vector<Task> split_tasks(const Launch& launch, const Shape& shape, const Plan& plan, Workspace& workspace);

}  // namespace flotilla::partition
