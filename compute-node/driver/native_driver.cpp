#include "compute-node/driver/native_driver.hpp"

#include "compute-node/driver/copies.hpp"

namespace flotilla {

namespace {

constexpr size_t most_freed_buffers = 64;
constexpr size_t most_views = 4096;
// What a driver has taken cannot be overtaken by another client's work, nor dropped when this client dies.
constexpr size_t most_independent_kernels = 48;

}  // namespace

NativeDriver::NativeDriver(Hardware& hardware, ClientId client, Print print)
    : MemoryDriver(hardware.copy_pool),
      hardware_(hardware),
      client_(client),
      print_(std::move(print)),
      used_(hardware.devices.size()),
      turns_(hardware.devices.size()) {}

NativeDriver::~NativeDriver() {
    hardware_.programs.drop(client_);
    if (allocations_.empty() && freed_.empty()) return;
    hardware_.reaper.post([kept = std::make_shared<decltype(allocations_)>(std::move(allocations_)),
                           freed = std::make_shared<decltype(freed_)>(std::move(freed_))] {});
}

Allocation& NativeDriver::find(AllocationId id) {
    const auto found = allocations_.find(id);
    expect(found != allocations_.end(), "the client has no allocation {}", number(id));
    return found->second;
}

Allocation& NativeDriver::find(const Location& location) {
    Allocation& allocation = find(location.allocation);
    check_blocks(location.blocks, allocation.size);
    return allocation;
}

// The device in whose queue the operation would go, if in any.
Device* NativeDriver::device_for(const Operation& operation) {
    const auto queued = [this](const Location& location) {
        const Allocation& allocation = find(location.allocation);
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
    if (const auto* fill = std::get_if<op::FillImage>(&operation)) return find(fill->image.allocation).device;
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

// Devices are polled for all clients at once, so results wait here for this client's own poll.
Work NativeDriver::collected(Work&& work) {
    work.done = [this, done = std::move(work.done)](const WorkResult& result) mutable {
        --in_flight_;
        finished_.push_back({std::move(done), result});
    };
    return std::move(work);
}

StreamId NativeDriver::submit(Device& device, Work&& work, const Streams::Enqueue& enqueue, bool sealed) {
    const StreamId stream = device.streams().submit(collected(std::move(work)), enqueue, sealed);
    ++in_flight_;
    return stream;
}

StreamId NativeDriver::start(const Operation& operation, Work work) {
    if (const auto* run = std::get_if<op::Run>(&operation)) return launch_in_turn(*run, std::move(work));
    if (const auto* request = std::get_if<op::Allocate>(&operation)) return start(*request, std::move(work));
    if (const auto* free = std::get_if<op::Free>(&operation)) return start(*free, std::move(work));
    if (const auto* fill = std::get_if<op::FillImage>(&operation)) return start(*fill, std::move(work));
    Device* device = device_for(operation);
    if (device == nullptr) {
        MemoryDriver::start(operation, collected(std::move(work)));
        ++in_flight_;
        return StreamId::none;
    }
    return submit(*device, std::move(work), [&](cl_command_queue queue, cl_event* last) {
        if (const auto* fill = std::get_if<op::Fill>(&operation))
            return enqueue_fill(queue, find(fill->to), *fill, last);
        const auto& copy = std::get<op::Copy>(operation);
        const Allocation& from = find(copy.from);
        const Allocation& to = find(copy.to);
        expect(from.device == to.device, "a copy crosses devices");
        enqueue_copy(queue, from, to, pair_up(copy.from.blocks, copy.to.blocks), last);
    });
}

StreamId NativeDriver::start(const op::Allocate& request, Work&& work) {
    expect(!allocations_.contains(request.allocation), "allocation {} is made twice", number(request.allocation));
    Device* device = request.device == DeviceSlot::memory ? nullptr : &hardware_.device(request.device);
    expect(device == nullptr || request.size <= device->facts().capacity, "an allocation is larger than its device");
    const auto alike = std::find_if(freed_.begin(), freed_.end(), [&](const Allocation& freed) {
        return freed.device == device && freed.size == request.size && !request.image;
    });
    Allocation made;
    if (alike != freed_.end()) {
        made = std::move(*alike);
        freed_size_ -= made.size;
        freed_.erase(alike);
    } else {
        if (device != nullptr && used(request.device) + freed_size_ + request.size > device->facts().capacity) {
            freed_.clear();
            freed_size_ = 0;
        }
        made = allocate(device, request, hardware_.share_storage);
    }

    StreamId stream = StreamId::none;
    if (made.host) finished_.push_back({std::move(work.done)});
    else
        stream =
            submit(*device, std::move(work), [&](auto queue, cl_event* last) { enqueue_clear(queue, made, last); });
    if (device != nullptr) used_[number(request.device)] += made.size;
    allocations_.emplace(request.allocation, std::move(made));
    return stream;
}

StreamId NativeDriver::start(const op::Free& free, Work&& work) {
    auto entry = allocations_.extract(free.allocation);
    Allocation freed = entry.empty() ? Allocation() : std::move(entry.mapped());
    if (freed.device != nullptr) used_[number(freed.device->facts().slot)] -= freed.size;
    const bool reusable = freed.memory && !freed.host && !freed.image;
    if (reusable && freed.size <= 1_GiB) {
        freed_size_ += freed.size;
        freed_.push_back(std::move(freed));
        freed_lately_ = true;
        for (; freed_.size() > most_freed_buffers || freed_size_ > 1_GiB; freed_.pop_front()) {
            freed_size_ -= freed_.front().size;
            release_later(std::move(freed_.front()));
        }
    } else if (freed.size > 1_MiB || (freed.memory && !freed.host) || in_flight_ > 0) {
        // The step ends when the memory is really free, since an allocation may be waiting for it.
        releasing_.emplace_back(std::make_shared<std::atomic<bool>>(), std::move(work));
        release_later(std::move(freed), releasing_.back().first);
        return StreamId::none;
    }
    finished_.push_back({std::move(work.done)});
    return StreamId::none;
}

void NativeDriver::release_later(Allocation&& allocation, std::shared_ptr<std::atomic<bool>> released) {
    hardware_.reaper.post([held = std::make_shared<Allocation>(std::move(allocation)), released = std::move(released),
                           &doorbell = hardware_.doorbell]() mutable {
        held.reset();
        if (!released) return;
        *released = true;
        doorbell.ring();
    });
}

void NativeDriver::tidy() {
    if (std::exchange(freed_lately_, false)) return;
    for (Allocation& freed : std::exchange(freed_, {})) release_later(std::move(freed));
    freed_size_ = 0;
}

StreamId NativeDriver::start(const op::FillImage& fill, Work&& work) {
    Allocation& allocation = find(fill.image.allocation);
    return submit(*allocation.device, std::move(work),
                  [&](cl_command_queue queue, cl_event* last) { enqueue_fill(queue, allocation, fill, last); });
}

StreamId NativeDriver::launch_in_turn(const op::Run& run, Work&& work) {
    if (work.behind != StreamId::none) return launch(run, std::move(work));
    Turns& turns = turns_[number(hardware_.device(run.device).facts().slot)];
    work.done = [&turns, done = std::move(work.done)](const WorkResult& result) {
        --turns.running;
        done(result);
    };
    if (turns.running >= most_independent_kernels || !turns.waiting.empty()) {
        turns.waiting.push_back({&run, std::move(work)});
        return StreamId::none;
    }
    const StreamId stream = launch(run, std::move(work));
    ++turns.running;
    return stream;
}

void NativeDriver::launch_late(WaitingLaunch&& waiting) {
    const auto done = waiting.work.done;
    try {
        launch(*waiting.run, std::move(waiting.work));
    } catch (const Error& error) {
        finished_.push_back({done, {error.status(), error.what()}});
    }
}

StreamId NativeDriver::launch(const op::Run& run, Work&& work) {
    Device& device = hardware_.device(run.device);
    const NativeKernel& kernel = hardware_.programs.kernel(client_, run.device, run.call.program, run.call.kernel);
    if (kernel.may_print && !hardware_.printed.try_begin(this)) {
        waiting_to_print_.push_back({&run, std::move(work)});
        return StreamId::none;
    }
    const FindAllocation finder = [this](AllocationId id) -> Allocation& { return find(id); };
    for (const Argument& argument : run.call.arguments) {
        const auto* memory = std::get_if<arg::Memory>(&argument);
        if (memory != nullptr && in_flight_ == 0 && find(memory->allocation).views.size() > most_views)
            find(memory->allocation).views = {};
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
        launcher_.enqueue(device, kernel.handle.get(), run, finder, queue, check ? nullptr : last);
        if (check) check->read_after(queue, last);
    };
    if (!kernel.may_print) return submit(device, std::move(work), enqueue);

    work.done = [this, done = std::move(work.done)](const WorkResult& result) mutable {
        --in_flight_;
        if (std::string printed = hardware_.printed.take(); !printed.empty()) {
            print_(std::move(printed));
            ++texts_sent_;
        }
        hardware_.printed.end();
        printed_.emplace_back(texts_sent_, Finished{std::move(done), result});
    };
    try {
        device.streams().submit(std::move(work), enqueue, true);
        ++in_flight_;
        return StreamId::none;  // its queue is free again before it is reported, so nothing may follow it there
    } catch (...) {
        hardware_.printed.end();
        throw;
    }
}

StreamId NativeDriver::load(const Location& from, Range part, const HostBytes& to, Work work) {
    const Allocation& allocation = find(from);
    if (allocation.host) {
        MemoryDriver::load(from, part, to, collected(std::move(work)));
        ++in_flight_;
        return StreamId::none;
    }
    Device& device = *allocation.device;
    const auto pairs = pair_up(slice(from.blocks, part), {{0, part.size()}});
    const auto bounce = device.approach(to, part.size());
    if (bounce) {
        work.done = [bounce, to = to.data, part, done = std::move(work.done)](const WorkResult& result) {
            std::memcpy(to, bounce.get(), part.size());
            done(result);
        };
    }
    return submit(device, std::move(work), [&](cl_command_queue queue, cl_event* last) {
        enqueue_read(queue, allocation, bounce ? bounce.get() : to.data, pairs, last);
    });
}

StreamId NativeDriver::store(const Location& to, Range part, const HostBytes& from, Work work) {
    const Allocation& allocation = find(to);
    if (allocation.host) {
        MemoryDriver::store(to, part, from, collected(std::move(work)));
        ++in_flight_;
        return StreamId::none;
    }
    Device& device = *allocation.device;
    const auto pairs = pair_up({{0, part.size()}}, slice(to.blocks, part));
    const auto bounce = device.approach(from, part.size());
    if (bounce) {
        std::memcpy(bounce.get(), from.data, part.size());
        work.done = [bounce, done = std::move(work.done)](const WorkResult& result) { done(result); };
    }
    return submit(device, std::move(work), [&](cl_command_queue queue, cl_event* last) {
        enqueue_write(queue, bounce ? bounce.get() : from.data, allocation, pairs, last);
    });
}

Reach NativeDriver::reach(const Location& location) {
    const Allocation& allocation = find(location);
    if (!allocation.host) return {};
    const SharedRef shared = allocation.host->shared();
    if (!shared || location.blocks.size() != 1 || location.blocks[0].rows != 1) return {true};
    return {true, Window{shared->name(), location.blocks[0].offset}};
}

bool NativeDriver::poll() {
    for (; !releasing_.empty() && *releasing_.front().first; releasing_.pop_front())
        finished_.push_back({std::move(releasing_.front().second.done)});
    for (; !printed_.empty() && printed_.front().first <= texts_passed_; printed_.pop_front())
        finished_.push_back(std::move(printed_.front().second));
    if (!waiting_to_print_.empty())
        for (WaitingLaunch& waiting : std::exchange(waiting_to_print_, {})) launch_late(std::move(waiting));
    for (Turns& turns : turns_) {
        for (; !turns.waiting.empty() && turns.running < most_independent_kernels; turns.waiting.pop_front()) {
            ++turns.running;
            launch_late(std::move(turns.waiting.front()));
        }
    }
    if (finished_.empty()) return false;
    for (const Finished& finished : std::exchange(finished_, {})) finished.done(finished.result);
    return true;
}

bool NativeDriver::wind_down() {
    hardware_.printed.stop_waiting(this);
    finished_.clear();
    return in_flight_ == 0;
}

}  // namespace flotilla
