// What the analysis does for a launch that runs whole: only the bytes that it may touch move, and the program's own
// word on them is checked.
#pragma once
#include "host/objects/launch_shape.hpp"

namespace flotilla::api {

// Whether the analysis may know better than the launch's bindings, for a buffer that is large enough to matter.
bool can_narrow(const KernelAnalysis& analysis, const task::Launch& launch);

// Whether the device lacks none of the launch's buffers, so that narrowing would save nothing. Unless it is `alone` in
// its context, other devices' copies of what the launch may write are worth saving too.
bool has_arguments(const Planner& planner, DeviceId device, const task::Launch& launch, bool alone);

void narrow(task::Launch& launch, LaunchShape& shape);

class Narrowing : public Lowering {
public:
    Narrowing(KernelCode code, const analysis::KernelSummary& summary, DeviceId device, task::Launch launch, bool alone)
        : code_(std::move(code)), summary_(summary), device_(device), launch_(std::move(launch)), alone_(alone) {}

    std::vector<Task> lower(Workspace& workspace) override;

private:
    KernelCode code_;
    const analysis::KernelSummary& summary_;
    DeviceId device_;
    task::Launch launch_;
    bool alone_;
};

// Only the first launches of a kernel are checked, since a check costs more than a launch.
bool wants_check(const KernelCode& code);
// Warns, once for each argument, if the kernel may touch bytes that `given` leaves out. `what` is "promise" or "slice".
void check_word(const KernelCode& code, const analysis::KernelSummary& summary, const Binding& given,
                const analysis::ArgumentFootprint& seen, std::string_view what);
void check_promises(const KernelCode& code, const KernelAnalysis& analysis, const task::Launch& launch);

}  // namespace flotilla::api
