#include "compute-node/driver/native_driver.hpp"

#include "compute-node/driver/copies.hpp"
#include "runtime/exec/blocks.hpp"

namespace flotilla {

namespace {

constexpr size_t most_views = 4096;

}  // namespace

NativeDriver::NativeDriver(Hardware& hardware, ClientId client, Admission::Print print)
    : MemoryDriver(hardware.copy_pool),
      hardware_(hardware),
      client_(client),
      allocations_(hardware, completions_),
      admission_(hardware, client, completions_, std::bind_front(&NativeDriver::launch, this), std::move(print)) {}

NativeDriver::~NativeDriver() { hardware_.programs.drop(client_); }

// The device in whose queue the operation would go, if in any.
Device* NativeDriver::device_for(const Operation& operation) {
    const auto queued = [this](const Location& location) {
        const Allocation& allocation = allocations_.find(location.allocation);
        return allocation.host ? nullptr : allocation.device;
    };
    if (const auto* run = std::get_if<op::Run>(&operation)) {
        const NativeKernel& kernel =
            hardware_.programs.kernel(client_, run->device, run->call.program, run->call.kernel);
        return kernel.may_print || !run->guards.empty() ? nullptr : &hardware_.device(run->device);
    }
    if (const auto* send = std::get_if<op::Send>(&operation)) return queued(send->from);
    if (const auto* receive = std::get_if<op::Receive>(&operation)) return queued(receive->to);
    if (const auto* fill = std::get_if<op::Fill>(&operation)) return queued(fill->to);
    if (const auto* fill = std::get_if<op::FillImage>(&operation))
        return allocations_.find(fill->image.allocation).device;
    const auto* copy = std::get_if<op::Copy>(&operation);
    if (copy == nullptr) return nullptr;
    return queued(copy->from) != nullptr ? queued(copy->from) : queued(copy->to);
}

bool NativeDriver::can_follow(const Operation& operation, StreamId stream, bool timed) {
    try {
        Device* device = device_for(operation);
        return device != nullptr && device->streams().can_follow(stream, timed);
    } catch (const Error&) {
        return false;
    }
}

StreamId NativeDriver::submit(Device& device, Work&& work, const Streams::Enqueue& enqueue, Completions::OnEnd on_end,
                              cl_kernel kernel) {
    const bool sealed = on_end != nullptr;
    const auto start = [&](Work&& own) { return device.streams().submit(std::move(own), enqueue, sealed, kernel); };
    return completions_.track(std::move(work), start, std::move(on_end));
}

StreamId NativeDriver::start(const Operation& operation, Work work) {
    if (const auto* run = std::get_if<op::Run>(&operation)) return admission_.start(*run, std::move(work));
    if (const auto* request = std::get_if<op::Allocate>(&operation))
        return allocations_.start(*request, std::move(work));
    if (const auto* free = std::get_if<op::Free>(&operation)) return allocations_.start(*free, std::move(work));
    if (const auto* fill = std::get_if<op::FillImage>(&operation)) return start(*fill, std::move(work));
    Device* device = device_for(operation);
    if (device == nullptr)
        return completions_.track(std::move(work),
                                  [&](Work&& own) { return MemoryDriver::start(operation, std::move(own)); });
    return submit(*device, std::move(work), [&](cl_command_queue queue, cl_event* last) {
        if (const auto* fill = std::get_if<op::Fill>(&operation))
            return enqueue_fill(queue, allocations_.find(fill->to), *fill, last);
        const auto& copy = std::get<op::Copy>(operation);
        const Allocation& from = allocations_.find(copy.from);
        const Allocation& to = allocations_.find(copy.to);
        expect(from.device == to.device, "a copy crosses devices");
        enqueue_copy(queue, from, to, pair_up(copy.from.blocks, copy.to.blocks), last);
    });
}

StreamId NativeDriver::start(const op::FillImage& fill, Work&& work) {
    Allocation& allocation = allocations_.find(fill.image.allocation);
    return submit(*allocation.device, std::move(work),
                  [&](cl_command_queue queue, cl_event* last) { enqueue_fill(queue, allocation, fill, last); });
}

StreamId NativeDriver::launch(const op::Run& run, cl_kernel kernel, Work&& work, Completions::OnEnd on_end) {
    Device& device = hardware_.device(run.device);
    const FindAllocation finder = [this](AllocationId id) -> Allocation& { return allocations_.find(id); };
    for (const Argument& argument : run.call.arguments) {
        const auto* memory = std::get_if<arg::Memory>(&argument);
        if (memory != nullptr && completions_.idle() && allocations_.find(memory->allocation).views.size() > most_views)
            allocations_.find(memory->allocation).views = {};
    }
    std::shared_ptr<AccessCheck> check;
    if (!run.guards.empty()) {
        check = std::make_shared<AccessCheck>(run);
        work.done = [check, done = std::move(work.done)](const WorkResult& result) {
            const std::string broken = result.status == CL_SUCCESS ? check->verdict() : "";
            done(broken.empty() ? result : WorkResult{CL_INVALID_KERNEL_ARGS, broken});
        };
    }
    const auto enqueue = [&](cl_command_queue queue, cl_event* last) {
        if (check) check->read_before(finder, queue);
        launcher_.enqueue(device, kernel, run, finder, queue, check ? nullptr : last);
        if (check) check->read_after(queue, last);
    };
    return submit(device, std::move(work), std::cref(enqueue), std::move(on_end), kernel);
}

StreamId NativeDriver::load(const Location& from, Range part, const HostBytes& to, Work work) {
    const Allocation& allocation = allocations_.find(from);
    if (allocation.host)
        return completions_.track(std::move(work),
                                  [&](Work&& own) { return MemoryDriver::load(from, part, to, std::move(own)); });
    Device& device = *allocation.device;
    const std::vector<Block> blocks = slice(from.blocks, part);
    const auto table = allocation.image ? nullptr : device.packer().table_for(blocks);
    const auto bounce = device.pin_or_bounce(to, part.size());
    if (bounce || table) {
        work.done = [bounce, table, to = to.data, part, done = std::move(work.done)](const WorkResult& result) {
            if (bounce) std::memcpy(to, bounce.get(), part.size());
            done(result);
        };
    }
    return submit(device, std::move(work), [&](cl_command_queue queue, cl_event* last) {
        std::byte* const host = bounce ? bounce.get() : to.data;
        const auto take = [&](cl_mem scratch, size_t offset, cl_event* event) {
            return clEnqueueReadBuffer(queue, scratch, CL_FALSE, offset, part.size(), host, 0, nullptr, event);
        };
        if (table) device.packer().gather(queue, allocation.memory.get(), *table, take, last);
        else enqueue_read(queue, allocation, host, pair_up(blocks, {{0, part.size()}}), last);
    });
}

StreamId NativeDriver::store(const Location& to, Range part, const HostBytes& from, Work work) {
    const Allocation& allocation = allocations_.find(to);
    if (allocation.host)
        return completions_.track(std::move(work),
                                  [&](Work&& own) { return MemoryDriver::store(to, part, from, std::move(own)); });
    Device& device = *allocation.device;
    const std::vector<Block> blocks = slice(to.blocks, part);
    const auto table = allocation.image ? nullptr : device.packer().table_for(blocks);
    const auto bounce = device.pin_or_bounce(from, part.size());
    if (bounce) std::memcpy(bounce.get(), from.data, part.size());
    if (bounce || table)
        work.done = [bounce, table, done = std::move(work.done)](const WorkResult& result) { done(result); };
    return submit(device, std::move(work), [&](cl_command_queue queue, cl_event* last) {
        const std::byte* const host = bounce ? bounce.get() : from.data;
        const auto bring = [&](cl_mem scratch, size_t offset, cl_event* event) {
            return clEnqueueWriteBuffer(queue, scratch, CL_FALSE, offset, part.size(), host, 0, nullptr, event);
        };
        if (table) device.packer().scatter(queue, bring, allocation.memory.get(), *table, last);
        else enqueue_write(queue, host, allocation, pair_up({{0, part.size()}}, blocks), last);
    });
}

void NativeDriver::copy(const Allocation& from, const std::vector<Block>& sources, const Allocation& to,
                        const std::vector<Block>& targets, Work work) {
    Packer& packer = to.device->packer();
    const bool gathers = is_one_run(targets);
    const auto table = gathers ? packer.table_for(sources) : is_one_run(sources) ? packer.table_for(targets) : nullptr;
    const std::vector<BlockPair> pairs = pair_up(sources, targets);
    if (table) work.done = [table, done = std::move(work.done)](const WorkResult& result) { done(result); };
    submit(*to.device, std::move(work), [&](cl_command_queue queue, cl_event* last) {
        cl_mem in = from.memory.get(), out = to.memory.get();
        const auto carry = [&](cl_mem scratch, size_t offset, cl_event* event) {
            return gathers ? clEnqueueCopyBuffer(queue, scratch, out, offset, targets[0].offset, table->bytes, 0,
                                                 nullptr, event)
                           : clEnqueueCopyBuffer(queue, in, scratch, sources[0].offset, offset, table->bytes, 0,
                                                 nullptr, event);
        };
        if (!table) enqueue_copy(queue, from, to, pairs, last);
        else if (gathers) packer.gather(queue, in, *table, carry, last);
        else packer.scatter(queue, carry, out, *table, last);
    });
}

// A spill or its return, by DMA alone. The two then run at once, where through slots they share the copying threads.
bool NativeDriver::move(const Location& from, const Location& to, Work work) {
    const bool spills = allocations_.find(to).device == nullptr;
    const Location& in_memory = spills ? to : from;
    const Location& on_device = spills ? from : to;
    Allocation& memory = allocations_.find(in_memory);
    const Allocation& buffer = allocations_.find(on_device);
    if (memory.device != nullptr || buffer.host || buffer.image || !buffer.device->pins_memory() ||
        !is_one_run(in_memory.blocks) || !is_one_run(on_device.blocks))
        return false;

    Device& device = *buffer.device;
    const Range bytes = in_memory.blocks[0].extent();
    expect(bytes.size() == on_device.size(), "the two ends of a transfer differ in size");
    if (!memory.pinned) memory.pinned = std::make_unique<PinnedSections>();
    if (!memory.pinned->use(device.context(), device.service_queue(), {memory.host->data(), memory.size}, bytes))
        return false;

    // A driver knows each section by itself.
    std::vector<BlockPair> pairs;
    for (uint64_t first = bytes.begin; first < bytes.end;) {
        const uint64_t size =
            std::min(round_down(first, PinnedSections::section) + PinnedSections::section, bytes.end) - first;
        const Block here{first, size}, there{on_device.blocks[0].offset + first - bytes.begin, size};
        pairs.push_back(spills ? BlockPair{there, here} : BlockPair{here, there});
        first += size;
    }
    Convoy& convoy = convoys_[{&device, spills}];
    if (convoy.length > 0 && device.streams().can_follow(convoy.stream, false)) work.behind = convoy.stream;
    work.done = [&convoy, done = std::move(work.done)](const WorkResult& result) {
        --convoy.length;
        done(result);
    };
    convoy.stream = submit(device, std::move(work), [&](cl_command_queue queue, cl_event* last) {
        if (spills) enqueue_read(queue, buffer, memory.host->data(), pairs, last);
        else enqueue_write(queue, memory.host->data(), buffer, pairs, last);
    });
    ++convoy.length;
    return true;
}

Reach NativeDriver::reach(const Location& location) {
    const Allocation& allocation = allocations_.find(location);
    if (!allocation.host) return {};
    if (!is_one_run(location.blocks)) return {true};
    const uint64_t offset = location.blocks[0].offset;
    const SharedRef shared = allocation.host->shared();
    return {true, shared ? std::optional(Window{shared->name(), offset}) : std::nullopt, allocation.host->lend(offset)};
}

bool NativeDriver::grant(DeviceSlot slot, const AddressRequest& request) {
    if (request.release) allocations_.reservations().release(request.addresses);
    return request.release ||
           (hardware_.device(slot).direct() && allocations_.reservations().reserve(request.addresses));
}

bool NativeDriver::poll() {
    hardware_.copy_pool.report_done_at_once();
    allocations_.poll();
    admission_.poll();
    return completions_.report();
}

bool NativeDriver::wind_down() {
    admission_.wind_down();
    completions_.discard();
    return completions_.idle();
}

}  // namespace flotilla
