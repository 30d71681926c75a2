// --check-split: runs a launch whole on copies of its buffers, and compares them with what its pieces wrote.
#pragma once
#include "host/partitioner/kernel.hpp"
#include "host/planner/workspace.hpp"

namespace flotilla::partition {

class SplitCheck {
public:
    // `whole` runs the launch on one member, and `pieces` are the tasks that run it split.
    std::vector<Task> surround(std::vector<Task> pieces, Task whole, Workspace& workspace);

    // Once the tasks are done: the first difference, or nothing.
    std::string difference(const Kernel& kernel) const;

private:
    struct Argument {
        uint32_t index = 0;
        Bytes whole;
        Bytes split;
    };
    std::vector<Argument> arguments_;
};

}  // namespace flotilla::partition
