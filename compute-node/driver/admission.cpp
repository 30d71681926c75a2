#include "compute-node/driver/admission.hpp"

namespace flotilla {

namespace {

// What a driver has taken cannot be overtaken by another client's work, nor dropped when this client dies.
constexpr size_t most_independent_kernels = 48;

}  // namespace

Admission::Admission(Hardware& hardware, ClientId client, Completions& completions, Launch launch, Print print)
    : hardware_(hardware),
      client_(client),
      completions_(completions),
      launch_(std::move(launch)),
      print_(std::move(print)),
      throttles_(hardware.devices.size()) {}

StreamId Admission::start(const op::Run& run, Work&& work) {
    if (work.behind != StreamId::none) return launch(run, std::move(work));
    Throttle& throttle = throttles_[number(hardware_.device(run.device).facts().slot)];
    work.done = [&throttle, done = std::move(work.done)](const WorkResult& result) {
        --throttle.running;
        done(result);
    };
    if (throttle.running >= most_independent_kernels || !throttle.waiting.empty()) {
        throttle.waiting.push_back({&run, std::move(work)});
        return StreamId::none;
    }
    const StreamId stream = launch(run, std::move(work));
    ++throttle.running;
    return stream;
}

void Admission::launch_late(WaitingLaunch&& waiting) {
    const auto done = waiting.work.done;
    try {
        launch(*waiting.run, std::move(waiting.work));
    } catch (const Error& error) {
        completions_.post(done, {.status = error.status(), .reason = error.what(), .refused = true});
    }
}

StreamId Admission::launch(const op::Run& run, Work&& work) {
    const NativeKernel& kernel = hardware_.programs.kernel(client_, run.device, run.call.program, run.call.kernel);
    if (!kernel.may_print) return launch_(run, kernel.handle.get(), std::move(work), nullptr);
    if (hardware_.printed.try_begin(printer(run.call.muted)))
        launch_printing(run, kernel.handle.get(), std::move(work));
    else waiting_to_print_.push_back({&run, std::move(work)});
    return StreamId::none;  // its queue is free again before it is reported, so nothing may follow it there
}

void Admission::launch_printing(const op::Run& run, cl_kernel kernel, Work&& work) {
    const auto send_text = [this, muted = run.call.muted] {
        if (std::string printed = hardware_.printed.take(); !printed.empty() && !muted) {
            print_(std::move(printed));
            ++texts_sent_;
        }
        hardware_.printed.end();
    };
    work.done = [this, done = std::move(work.done)](const WorkResult& result) {
        if (texts_passed_ == texts_sent_) done(result);
        else held_.push_back({texts_sent_, done, result});
    };
    try {
        launch_(run, kernel, std::move(work), send_text);
    } catch (...) {
        hardware_.printed.end();
        throw;
    }
}

void Admission::poll() {
    for (; !held_.empty() && held_.front().texts <= texts_passed_; held_.pop_front())
        completions_.post(std::move(held_.front().done), held_.front().result);
    if (!waiting_to_print_.empty())
        for (WaitingLaunch& waiting : std::exchange(waiting_to_print_, {})) launch_late(std::move(waiting));
    for (Throttle& throttle : throttles_) {
        for (; !throttle.waiting.empty() && throttle.running < most_independent_kernels; throttle.waiting.pop_front()) {
            ++throttle.running;
            launch_late(std::move(throttle.waiting.front()));
        }
    }
}

}  // namespace flotilla
