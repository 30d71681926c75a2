// Runs one client's steps on the rank's devices and memory. The progress loop owns it.
#pragma once
#include <unordered_map>

#include "compute-node/driver/hardware.hpp"
#include "compute-node/driver/launch.hpp"
#include "runtime/exec/memory_driver.hpp"

namespace flotilla {

class NativeDriver : public MemoryDriver {
public:
    // Sends a text to the application. Each call is answered by one of text_passed().
    using Print = std::function<void(std::string text)>;

    NativeDriver(Hardware& hardware, ClientId client, Print print);
    NativeDriver(const NativeDriver&) = delete;
    // Only once it is idle.
    ~NativeDriver() override;

    bool can_follow(const Operation& operation, StreamId stream, bool timed) override;
    StreamId start(const Operation& operation, Work work) override;
    StreamId load(const Location& from, Range part, const HostBytes& to, Work work) override;
    StreamId store(const Location& to, Range part, const HostBytes& from, Work work) override;
    Reach reach(const Location& location) override;
    bool poll() override;

    // The oldest printed text has passed the host rank. Only then does its kernel end, so that the text of a later
    // kernel, on whichever rank, cannot overtake it.
    void text_passed() { ++texts_passed_; }

    // For a client that is gone: reports nothing more, and tells whether the devices are done with its memory.
    bool wind_down();
    // Lets go of freed buffers that were not wanted again.
    void tidy();
    uint64_t used(DeviceSlot slot) const { return used_[number(slot)]; }

private:
    struct Finished {
        std::function<void(const WorkResult&)> done;
        WorkResult result;
    };
    struct WaitingLaunch {
        const op::Run* run = nullptr;
        Work work;
    };
    // Of the kernels that wait for nothing.
    struct Turns {
        size_t running = 0;
        std::deque<WaitingLaunch> waiting;
    };

    std::byte* base_of(const Location& location) override { return find(location).host->data(); }
    Allocation& find(AllocationId id);
    Allocation& find(const Location& location);
    Device* device_for(const Operation& operation);

    Work collected(Work&& work);
    StreamId submit(Device& device, Work&& work, const Streams::Enqueue& enqueue, bool sealed = false);
    StreamId start(const op::Allocate& request, Work&& work);
    StreamId start(const op::Free& free, Work&& work);
    StreamId start(const op::FillImage& fill, Work&& work);
    StreamId launch_in_turn(const op::Run& run, Work&& work);
    StreamId launch(const op::Run& run, Work&& work);
    void launch_late(WaitingLaunch&& waiting);
    void release_later(Allocation&& allocation, std::shared_ptr<std::atomic<bool>> released = nullptr);

    Hardware& hardware_;
    ClientId client_;
    Print print_;
    Launcher launcher_;
    std::unordered_map<AllocationId, Allocation> allocations_;
    std::vector<uint64_t> used_;
    // Allocating on a GPU takes milliseconds, and programs often want a buffer like the one that they just released.
    std::deque<Allocation> freed_;
    uint64_t freed_size_ = 0;
    bool freed_lately_ = false;
    std::deque<std::pair<std::shared_ptr<std::atomic<bool>>, Work>> releasing_;
    std::deque<WaitingLaunch> waiting_to_print_;
    std::deque<std::pair<uint64_t, Finished>> printed_;  // each with the number of texts that must have passed
    uint64_t texts_sent_ = 0;
    uint64_t texts_passed_ = 0;
    std::vector<Turns> turns_;  // by device
    std::vector<Finished> finished_;
    size_t in_flight_ = 0;
};

}  // namespace flotilla
