// --check-split: runs a launch whole on copies of its buffers, and compares them with what its pieces wrote.
#pragma once
#include "host/objects/kernel.hpp"

namespace flotilla::one_device {

class SplitCheck {
public:
    // `launch` is for `member`, and `pieces` are the tasks that run it split.
    std::vector<Task> surround(std::vector<Task> pieces, task::Launch launch, DeviceId member, Workspace& workspace);

    // Once the tasks are done: the first difference, or nothing.
    std::string difference(const analysis::KernelSummary& kernel) const;

private:
    struct Argument {
        uint32_t index = 0;
        Bytes whole;
        Bytes split;
    };
    std::vector<Argument> arguments_;
};

}  // namespace flotilla::one_device
