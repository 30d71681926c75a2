// Puts together what pieces wrote to copies of the same bytes. It runs on the devices, in a tree.
#pragma once
#include "host/partitioner/division.hpp"
#include "host/planner/workspace.hpp"

namespace flotilla::partition {

// Of the program that Code::merger gives.
extern const char* const merge_source;

// Has the pieces use copies of the merge's root. Adds the tasks that make the copies to `before`, and those that merge
// them into the root to `after`.
void merge_around(task::Split& split, RootId root, const Merge& merge, const Code& code, Workspace& workspace,
                  std::vector<Task>& before, std::vector<Task>& after);

}  // namespace flotilla::partition
