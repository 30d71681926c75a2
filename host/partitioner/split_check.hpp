// --check-split: runs a launch whole on copies of its buffers, and compares them with what its pieces wrote.
#pragma once
#include "host/partitioner/leeway.hpp"
#include "host/planner/workspace.hpp"

namespace flotilla::partition {

class SplitCheck {
public:
    explicit SplitCheck(Leeway leeway) : leeway_(std::move(leeway)) {}

    // `whole` runs the launch on one member, and `pieces` are the tasks that run it split.
    std::vector<Task> surround(std::vector<Task> pieces, Task whole, Workspace& workspace);

    // Once the tasks are done: the first difference, or nothing.
    std::string difference(const Kernel& kernel);

private:
    Leeway leeway_;
    std::vector<Results> arguments_;
};

}  // namespace flotilla::partition
