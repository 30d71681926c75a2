#include "fake_driver.hpp"

#include "runtime/exec/blocks.hpp"

namespace flotilla::test {

ByteSpan Arena::take(uint64_t size) {
    const ByteSpan taken = memory_->part(std::exchange(used_, used_ + size), size);
    std::fill(taken.begin(), taken.end(), std::byte{0});
    return taken;
}

FakeDriver::FakeDriver(Schedule& schedule, Dice& dice, Arena& arena, const DriverTraits& traits, FakeKernel kernel,
                       std::function<void()> wake)
    : schedule_(schedule),
      dice_(dice),
      arena_(arena),
      traits_(traits),
      kernel_(std::move(kernel)),
      wake_(std::move(wake)) {}

FakeDriver::Allocation& FakeDriver::find(AllocationId id) {
    const auto found = allocations_.find(id);
    insist(found != allocations_.end(), "allocation {} is used while it does not exist", number(id));
    return found->second;
}

DeviceSlot FakeDriver::device_of(const Location& location) {
    if (location.allocation == AllocationId::address_space) return DeviceSlot::memory;
    const DeviceSlot device = find(location.allocation).device;
    return traits_.addressable ? DeviceSlot::memory : device;
}

std::vector<ByteSpan> FakeDriver::runs(const Location& location, Range part) {
    uintptr_t base = 0;
    if (location.allocation != AllocationId::address_space) {
        const ByteSpan bytes = find(location.allocation).bytes;
        check_blocks(location.blocks, bytes.size());
        base = reinterpret_cast<uintptr_t>(bytes.data());
    }
    std::vector<ByteSpan> all;
    for (const Block& block : slice(location.blocks, part))
        for (uint64_t row = 0; row < block.rows; ++row)
            all.emplace_back(reinterpret_cast<std::byte*>(base + block.offset + row * block.pitch), block.width);
    return all;
}

Bytes FakeDriver::gather(const Location& from, Range part) {
    Bytes bytes;
    for (const ByteSpan run : runs(from, part)) bytes.insert(bytes.end(), run.begin(), run.end());
    return bytes;
}

void FakeDriver::scatter(const Location& to, Range part, ByteView bytes) {
    size_t next = 0;
    for (const ByteSpan run : runs(to, part))
        for (std::byte& byte : run) byte = bytes[next++ % bytes.size()];
}

bool FakeDriver::can_follow(const Operation& operation, StreamId stream, bool) {
    DeviceSlot device = DeviceSlot::memory;
    if (const auto* run = std::get_if<op::Run>(&operation)) device = run->device;
    if (const auto* send = std::get_if<op::Send>(&operation)) device = device_of(send->from);
    if (const auto* receive = std::get_if<op::Receive>(&operation)) device = device_of(receive->to);
    if (const auto* copy = std::get_if<op::Copy>(&operation)) device = device_of(copy->to);
    if (const auto* fill = std::get_if<op::Fill>(&operation)) device = device_of(fill->to);
    return streams_.at(number(stream) - 1).device == device && !dice_.one_in(8);
}

StreamId FakeDriver::submit(DeviceSlot device, Work&& work, Effect effect, bool can_fail) {
    const bool fails = can_fail && traits_.failure_odds > 0 && dice_.one_in(traits_.failure_odds);
    if (fails && dice_.one_in(2)) fail(CL_OUT_OF_RESOURCES, "the driver refused");
    StreamId stream = work.behind;
    if (stream == StreamId::none) {
        streams_.push_back({device, &schedule_.new_queue()});
        stream = StreamId{static_cast<uint32_t>(streams_.size())};
    }
    Schedule::Queue& queue = *streams_[number(stream) - 1].queue;
    const auto write = std::make_shared<std::function<void()>>();
    schedule_.post(queue, [this, write, effect = std::move(effect)] {
        if (!halted_) *write = effect();
    });
    schedule_.post(queue, [this, write, fails, done = std::move(work.done)] {
        if (halted_) return;
        if (!fails) (*write)();
        reports_.emplace_back([done, fails] {
            done(fails ? WorkResult{CL_OUT_OF_RESOURCES, "it broke"} : WorkResult());
        });
        wake_();
    });
    return device == DeviceSlot::memory ? StreamId::none : stream;
}

StreamId FakeDriver::allocate(const op::Allocate& request, Work&& work) {
    const DeviceSlot queued = traits_.addressable ? DeviceSlot::memory : request.device;
    const ByteSpan bytes = arena_.take(request.size);
    std::fill(bytes.begin(), bytes.end(), std::byte{0xAA});
    const auto clear = [bytes, scratch = request.scratch] {
        if (!scratch) std::fill(bytes.begin(), bytes.end(), std::byte{0});
    };
    const StreamId stream = submit(queued, std::move(work), [clear] { return clear; });
    for (const auto& [id, other] : allocations_)
        insist(request.address == 0 || request.device == DeviceSlot::memory || other.device != request.device ||
                   other.address != request.address,
               "two allocations of a device lie at one address");
    allocations_[request.allocation] = {request.device, bytes, request.address};
    used_[request.device] += request.size;
    insist(request.device == DeviceSlot::memory || used_[request.device] <= traits_.capacity,
           "a device of {} bytes holds {}", traits_.capacity, used_[request.device]);
    return stream;
}

StreamId FakeDriver::launch(const op::Run& run, Work&& work) {
    const auto memories = [this, &run] {
        std::vector<ByteSpan> found;
        for (const Argument& argument : run.call.arguments) {
            const auto* memory = std::get_if<arg::Memory>(&argument);
            if (memory == nullptr) continue;
            const Allocation& allocation = find(memory->allocation);
            insist(allocation.device == run.device && memory->offset + memory->size <= allocation.bytes.size(),
                   "an argument lies outside its allocation");
            found.push_back(allocation.bytes.subspan(memory->offset, memory->size));
        }
        return found;
    };
    insist(!run.call.trusts_inputs || work.behind == StreamId::none, "a kernel may run on inputs that have failed");
    kernel_(run.call, {});
    const auto busy = std::make_shared<Nanos>(0);
    work.done = [busy, done = std::move(work.done)](WorkResult result) {
        if (*busy > 0) result.ended = (result.started = 1) + *busy;
        done(std::move(result));
    };
    return submit(run.device, std::move(work), [this, &run, memories, busy] {
        const std::vector<ByteSpan> inputs = memories();
        return [memories, busy, write = kernel_(run.call, {inputs.begin(), inputs.end()})] {
            *busy = write.busy;
            const auto apply = [all = memories()](const KernelWrite& part) {
                for (size_t i = 0; i < part.bytes.size(); ++i) all[part.memory][part.offsets[i]] = part.bytes[i];
            };
            apply(write);
            std::ranges::for_each(write.more, apply);
        };
    });
}

StreamId FakeDriver::start(const Operation& operation, Work work) {
    if (const auto* request = std::get_if<op::Allocate>(&operation)) return allocate(*request, std::move(work));
    if (const auto* run = std::get_if<op::Run>(&operation)) return launch(*run, std::move(work));
    if (const auto* free = std::get_if<op::Free>(&operation)) {
        Allocation freed;
        if (auto entry = allocations_.extract(free->allocation)) freed = entry.mapped();
        std::fill(freed.bytes.begin(), freed.bytes.end(), std::byte{0xDD});
        const auto release = [this, freed] { used_[freed.device] -= freed.bytes.size(); };
        return submit(
            DeviceSlot::memory, std::move(work), [release] { return release; }, false);
    }
    if (const auto* fill = std::get_if<op::Fill>(&operation)) {
        const auto write = [this, fill] { scatter(fill->to, {0, fill->to.size()}, fill->pattern); };
        return submit(device_of(fill->to), std::move(work), [write] { return write; });
    }
    const auto& copy = std::get<op::Copy>(operation);
    const Range whole{0, copy.to.size()};
    return submit(device_of(copy.to), std::move(work), [this, &copy, whole] {
        return [this, &copy, whole, bytes = gather(copy.from, whole)] { scatter(copy.to, whole, bytes); };
    });
}

StreamId FakeDriver::load(const Location& from, Range part, const HostBytes& to, Work work) {
    return submit(device_of(from), std::move(work), [this, &from, part, to = to.data] {
        return [to, bytes = gather(from, part)] { std::copy(bytes.begin(), bytes.end(), to); };
    });
}

StreamId FakeDriver::store(const Location& to, Range part, const HostBytes& from, Work work) {
    return submit(device_of(to), std::move(work), [this, &to, part, from = from.data] {
        return [this, &to, part, bytes = copy_of(from, part.size())] { scatter(to, part, bytes); };
    });
}

Reach FakeDriver::reach(const Location& location) {
    if (device_of(location) != DeviceSlot::memory) return {};
    const std::vector<ByteSpan> all = runs(location, {0, location.size()});
    if (all.size() > 1 || dice_.one_in(2) || !arena_.holds(all[0].data())) return {true};
    const bool in_application = location.allocation == AllocationId::address_space;
    return {true, arena_.window(all[0].data(), in_application), in_application ? nullptr : Lent(Lent(), all[0].data())};
}

bool FakeDriver::poll() {
    const auto reports = std::exchange(reports_, {});
    for (const auto& report : reports) report();
    return !reports.empty();
}

}  // namespace flotilla::test
