// Puts together what pieces wrote to copies of the same bytes. It runs on the devices, in a tree.
#pragma once
#include "extensions/common/own_program.hpp"
#include "extensions/split/division.hpp"

namespace flotilla::split {

// Starts to build the kernel that merges for those of the devices that lack it. Not under the session's lock.
void provide_merger(api::OwnProgram::Builds& builds);

// Has the pieces use copies of the merge's root. Adds the tasks that make the copies to `before`, and those that merge
// them into the root to `after`.
void merge_around(task::Split& split, RootId root, const Merge& merge, const api::OwnProgram::Builds& mergers,
                  Workspace& workspace, std::vector<Task>& before, std::vector<Task>& after);

}  // namespace flotilla::split
