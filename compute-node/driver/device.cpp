#include "compute-node/driver/device.hpp"

#include <algorithm>

#include "runtime/base/log.hpp"
#include "runtime/base/settings.hpp"
#include "runtime/exec/host_storage.hpp"

namespace flotilla {

namespace {

constexpr uint64_t bounce_size = 64_KiB;
constexpr uint64_t bounce_count = 64;

// Where Device::pin is known to help. Rusticl would write its own copy over the memory whatever the flag, and Intel's
// driver would keep a copy in a discrete GPU's memory, of which the planner knows nothing.
constexpr std::array<std::string_view, 2> pinning_platforms{"NVIDIA CUDA", "AMD Accelerated Parallel Processing"};

}  // namespace

Device::Device(const NativeDevice& native, Worker& reaper, const GpuDirectOptions& gpu_direct)
    : native_(native), reaper_(reaper), streams_(native), exporter_(native, gpu_direct) {
    const bool in_place = facts().is_cpu() && uses_host_memory(4_KiB) && uses_host_memory(16);
    direct_ = in_place && settings::direct_memory.enabled();
    pins_memory_ = in_place || std::ranges::count(pinning_platforms, facts().platform) > 0;
    if (!direct_) streams_.spare_events();
}

cl_command_queue Device::service_queue() {
    cl_int status = CL_SUCCESS;
    if (!service_queue_) service_queue_.reset(clCreateCommandQueue(context(), native_.id, 0, &status));
    check_driver(status, "clCreateCommandQueue");
    return service_queue_.get();
}

// OpenCL lets a driver keep a copy of a CL_MEM_USE_HOST_PTR buffer, so see whether this one does, in either direction.
// It may depend on the buffer's alignment, which depends on its size.
bool Device::uses_host_memory(uint64_t size) {
    const HostStorage storage(size, false);
    std::byte* bytes = storage.data();
    const Native<cl_mem> buffer(clCreateBuffer(context(), CL_MEM_USE_HOST_PTR, size, bytes, nullptr));
    if (!buffer) return false;
    for (const std::byte value : {std::byte{1}, std::byte{2}}) {
        bytes[0] = value;
        clEnqueueCopyBuffer(service_queue(), buffer.get(), buffer.get(), 0, 1, 1, 0, nullptr, nullptr);
        if (clFinish(service_queue()) != CL_SUCCESS || bytes[1] != value) return false;
    }
    return true;
}

void Device::Pin::make(cl_context context, cl_command_queue queue) {
    std::call_once(made, [&] {
        // Else the driver takes the pages one by one, under a lock that stops the rank's every other call.
        if (is_staging) memory->take_huge_pages();
        range = std::make_unique<PinnedRange>(context, queue, ByteSpan(memory->data(), memory->hot_size()));
    });
}

const std::shared_ptr<Device::Pin>& Device::pin_of(const SharedRef& memory) {
    std::shared_ptr<Pin>& pin = pins_[memory.get()];
    if (!pin) pin = std::make_shared<Pin>(memory);
    return pin;
}

void Device::provide_bounces() {
    if (bounce_memory_) return;
    bounce_memory_ = SharedMemory::create_private(bounce_size * bounce_count);
    for (uint64_t i = 0; i < bounce_count; ++i) bounces_.push_back(bounce_memory_->data() + i * bounce_size);
}

void Device::pin_ahead(const SharedRef& staging) {
    if (!pins_memory()) return;
    provide_bounces();
    for (const SharedRef& memory : {bounce_memory_, staging}) {
        if (!memory || pins_.contains(memory.get())) continue;
        Pin& pin = *pin_of(memory);
        pin.is_staging = true;
        pin.ahead = start_thread("flotilla-pin",
                                 [&pin, context = context(), queue = service_queue()] { pin.make(context, queue); });
    }
}

void Device::tidy() {
    for (auto next = pins_.begin(); next != pins_.end();) {
        const auto entry = next++;
        // Memory of this process is not marked abandoned while a pin holds it.
        const SharedRef& memory = entry->second->memory;
        const long references = memory.use_count();  // first, since another thread may be dropping a pin
        if (references > memory->pins && !memory->abandoned()) continue;
        reaper_.post([pin = std::move(pins_.extract(entry).mapped())] {
            pin->settle();
            pin->range.reset();
        });
    }
}

std::shared_ptr<std::byte> Device::pin_or_bounce(const HostBytes& bytes, uint64_t size) {
    if (!pins_memory()) return nullptr;
    if (!bytes.pinnable) provide_bounces();
    pin_of(bytes.pinnable ? bytes.pinnable : bounce_memory_)->make(context(), service_queue());
    if (bytes.pinnable || size > bounce_size || bounces_.empty()) return nullptr;
    std::byte* bounce = bounces_.back();
    bounces_.pop_back();
    return {bounce, [this](std::byte* used) { bounces_.push_back(used); }};
}

}  // namespace flotilla
