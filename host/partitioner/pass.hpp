// A command of the partitioner's own, which looks at index arrays while a launch waits for it.
#pragma once
#include "host/partitioner/kernel.hpp"
#include "host/planner/watch.hpp"
#include "host/planner/workspace.hpp"

namespace flotilla::partition {

// Another thread may go on changing an index array, so a launch stops asking in the end.
inline constexpr uint32_t most_passes_for_a_launch = 40;

// It has its tasks made, is planned unless that is refused, and ends.
class Pass {
public:
    virtual ~Pass() = default;

    virtual std::vector<Task> tasks(Workspace& workspace) = 0;
    virtual void planned(const Planner& planner) = 0;
    virtual void end_pass(bool done) = 0;
};

// Whether the launch may change the bytes of one of its bindings, through any argument.
inline bool writes_to(const Launch& launch, const Binding& array) {
    const analysis::KernelSummary& summary = *launch.kernel().summaries.front();
    return std::ranges::any_of(launch.whole.bindings, [&](const Binding& other) {
        return other.root == array.root && overlap(other.view, array.view) &&
               (summary.arguments[other.argument].written || !other.accesses.may_write.empty());
    });
}

}  // namespace flotilla::partition
