// Decides when one client's kernels go to the driver, and sends on what they print. The progress loop owns it.
#pragma once
#include "compute-node/driver/completions.hpp"
#include "compute-node/driver/hardware.hpp"

namespace flotilla {

class Admission {
public:
    // Hands a kernel to the driver, or throws Error. With an OnEnd, its output is flushed before that runs.
    using Launch =
        std::function<StreamId(const op::Run& run, cl_kernel kernel, Work&& work, Completions::OnEnd on_end)>;
    // Sends a text to the application. Each call is answered by one of text_passed().
    using Print = std::function<void(std::string text)>;

    Admission(Hardware& hardware, ClientId client, Completions& completions, Launch launch, Print print);
    Admission(const Admission&) = delete;

    // As Driver::start.
    StreamId start(const op::Run& run, Work&& work);
    // The oldest printed text has passed the host rank. Only then does its kernel end, so that the text of a later
    // kernel, on whichever rank, cannot overtake it.
    void text_passed() { ++texts_passed_; }

    // Launches the kernels that no longer have to wait.
    void poll();
    // For a client that is gone.
    void wind_down() {
        for (const bool muted : {false, true}) hardware_.printed.stop_waiting(printer(muted));
    }

private:
    struct WaitingLaunch {
        const op::Run* run = nullptr;
        Work work;
    };
    // Bounds the kernels of one device that wait for nothing.
    struct Throttle {
        size_t running = 0;
        std::deque<WaitingLaunch> waiting;
    };
    struct HeldResult {
        uint64_t texts = 0;  // that must have passed
        Completions::Done done;
        WorkResult result;
    };

    // Muted kernels take turns with the others as another client's would, or their texts could not be told apart.
    const void* printer(bool muted) const { return muted ? static_cast<const void*>(&print_) : this; }
    StreamId launch(const op::Run& run, Work&& work);
    void launch_printing(const op::Run& run, cl_kernel kernel, Work&& work);
    void launch_late(WaitingLaunch&& waiting);

    Hardware& hardware_;
    ClientId client_;
    Completions& completions_;
    Launch launch_;
    Print print_;
    std::vector<Throttle> throttles_;  // by device
    std::deque<WaitingLaunch> waiting_to_print_;
    std::deque<HeldResult> held_;
    uint64_t texts_sent_ = 0;
    uint64_t texts_passed_ = 0;
};

}  // namespace flotilla
