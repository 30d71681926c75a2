// Analyses one client's programs, one at a time and in the background. The rank's progress loop makes every call.
#pragma once
#include <stop_token>

#include "compute-node/devices/native_device.hpp"
#include "runtime/base/worker.hpp"
#include "runtime/protocol/programs.hpp"

namespace flotilla {

class Analyses {
public:
    Analyses() = default;
    Analyses(const Analyses&) = delete;
    // Calls off what is left, and waits until its helper is gone. Any thread may do that.
    ~Analyses();

    // `answer` gets encoded analysis::Findings, on another thread.
    void start(const NativeDevice& device, programs::Analyse order, std::function<void(Bytes)> answer);
    void call_off(programs::AnalysisId id);

private:
    std::map<programs::AnalysisId, std::weak_ptr<std::stop_source>> started_;
    Worker worker_{"flotilla-learn"};
};

}  // namespace flotilla
