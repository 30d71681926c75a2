// Runs one client's steps on the rank's devices and memory. The progress loop owns it.
#pragma once
#include "compute-node/driver/admission.hpp"
#include "compute-node/driver/allocation_table.hpp"
#include "compute-node/driver/launch.hpp"
#include "runtime/exec/memory_driver.hpp"

namespace flotilla {

class NativeDriver : public MemoryDriver {
public:
    NativeDriver(Hardware& hardware, ClientId client, Admission::Print print);
    NativeDriver(const NativeDriver&) = delete;
    // Only once it is idle.
    ~NativeDriver() override;

    bool can_follow(const Operation& operation, StreamId stream, bool timed) override;
    StreamId start(const Operation& operation, Work work) override;
    StreamId load(const Location& from, Range part, const HostBytes& to, Work work) override;
    StreamId store(const Location& to, Range part, const HostBytes& from, Work work) override;
    Reach reach(const Location& location) override;
    bool move(const Location& from, const Location& to, Work work) override;
    bool poll() override;

    // Throws ProtocolError.
    Allocation& allocation(const Location& location) { return allocations_.find(location); }
    // Between two buffers of one device, which need not be the client's. Throws Error.
    void copy(const Allocation& from, const std::vector<Block>& sources, const Allocation& to,
              const std::vector<Block>& targets, Work work);

    bool grant(DeviceSlot slot, const AddressRequest& request);
    void text_passed() { admission_.text_passed(); }
    // For a client that is gone: reports nothing more, and tells whether the devices are done with its memory.
    bool wind_down();
    void tidy() { allocations_.tidy(); }
    uint64_t used(DeviceSlot slot) const { return allocations_.used(slot); }

private:
    std::byte* base_of(const Location& location) override { return allocations_.find(location).host->data(); }
    Device* device_for(const Operation& operation);

    StreamId submit(Device& device, Work&& work, const Streams::Enqueue& enqueue, Completions::OnEnd on_end = nullptr,
                    cl_kernel kernel = nullptr);
    StreamId start(const op::FillImage& fill, Work&& work);
    StreamId launch(const op::Run& run, cl_kernel kernel, Work&& work, Completions::OnEnd on_end);

    Hardware& hardware_;
    ClientId client_;
    Launcher launcher_;
    // Spills go one behind the other, and so do their returns. Else all would end late, and at the same time.
    struct Convoy {
        StreamId stream = StreamId::none;
        size_t length = 0;
    };
    std::map<std::pair<const Device*, bool>, Convoy> convoys_;
    Completions completions_;
    AllocationTable allocations_;
    Admission admission_;
};

}  // namespace flotilla
