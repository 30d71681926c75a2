// Devices that hold real bytes and take their time: work reads its inputs at one moment and writes at a later one, so
// a missing dependency shows as a wrong byte.
#pragma once
#include <map>

#include "runtime/exec/driver.hpp"
#include "schedule.hpp"

namespace flotilla::test {

// A simulated node's memory, which other nodes can map. Nothing in it is reused.
class Arena {
public:
    explicit Arena(SharedRef memory) : memory_(std::move(memory)) {}

    ByteSpan take(uint64_t size);
    bool holds(const std::byte* at) const { return at >= memory_->data() && at < memory_->data() + used_; }
    Window window(const std::byte* at, bool pinnable) const {
        return {memory_->name(), static_cast<uint64_t>(at - memory_->data()), pinnable};
    }

private:
    SharedRef memory_;
    uint64_t used_ = 0;
};

// Is given the bytes of each memory argument, and gives what is written where in which. With none, it throws Error
// if the driver refuses the launch.
struct KernelWrite {
    size_t memory = 0;
    std::vector<uint64_t> offsets;
    Bytes bytes;
    Nanos busy = 0;  // what the driver says that it took
    std::vector<KernelWrite> more;
};
using FakeKernel = std::function<KernelWrite(const KernelCall& call, const std::vector<ByteView>& memories)>;

struct DriverTraits {
    uint64_t capacity = 0;      // of each device
    uint64_t failure_odds = 0;  // one in so many pieces of work fail, or none
    bool addressable = false;   // as a CPU device's memory is
};

class FakeDriver : public Driver {
public:
    FakeDriver(Schedule& schedule, Dice& dice, Arena& arena, const DriverTraits& traits, FakeKernel kernel,
               std::function<void()> wake);

    bool can_follow(const Operation& operation, StreamId stream, bool timed) override;
    StreamId start(const Operation& operation, Work work) override;
    StreamId load(const Location& from, Range part, const HostBytes& to, Work work) override;
    StreamId store(const Location& to, Range part, const HostBytes& from, Work work) override;
    Reach reach(const Location& location) override;
    bool poll() override;

    size_t allocations() const { return allocations_.size(); }
    // It does nothing more.
    void halt() { halted_ = true; }

private:
    struct Allocation {
        DeviceSlot device{};
        ByteSpan bytes;
        uint64_t address = 0;
    };
    struct Stream {
        DeviceSlot device{};
        Schedule::Queue* queue = nullptr;
    };
    // Reads, and gives what then writes.
    using Effect = std::function<std::function<void()>()>;

    Allocation& find(AllocationId id);
    DeviceSlot device_of(const Location& location);
    std::vector<ByteSpan> runs(const Location& location, Range part);
    Bytes gather(const Location& from, Range part);
    void scatter(const Location& to, Range part, ByteView bytes);
    StreamId allocate(const op::Allocate& request, Work&& work);
    StreamId launch(const op::Run& run, Work&& work);
    StreamId submit(DeviceSlot device, Work&& work, Effect effect, bool can_fail = true);

    Schedule& schedule_;
    Dice& dice_;
    Arena& arena_;
    const DriverTraits& traits_;
    FakeKernel kernel_;
    std::function<void()> wake_;
    std::map<AllocationId, Allocation> allocations_;
    std::map<DeviceSlot, uint64_t> used_;
    std::vector<Stream> streams_;
    std::vector<std::function<void()>> reports_;
    bool halted_ = false;
};

}  // namespace flotilla::test
