// What a rank keeps for one of its devices, for all clients. The progress loop owns it.
#pragma once
#include "compute-node/driver/packer.hpp"
#include "compute-node/driver/pinning.hpp"
#include "compute-node/driver/streams.hpp"
#include "compute-node/gpu_direct/exporter.hpp"
#include "runtime/base/worker.hpp"

namespace flotilla {

class Device {
public:
    // Slow releases go to `reaper`.
    Device(const NativeDevice& native, Worker& reaper, const GpuDirectOptions& gpu_direct);
    Device(const Device&) = delete;

    cl_context context() const { return native_.context.get(); }
    const DeviceFacts& facts() const { return native_.facts; }
    Streams& streams() { return streams_; }
    Packer& packer() { return packer_; }
    Exporter& exporter() { return exporter_; }
    // For what is no client's step. Throws Error.
    cl_command_queue service_queue();

    // Its buffers are the very host memory that they are made over, so bytes need no driver to get in and out.
    bool direct() const { return direct_; }

    // Lets the device reach `bytes` by DMA, without which drivers copy slowly and synchronously. Memory that is worth
    // it is pinned for as long as its owner keeps it; for a small transfer, the result is pinned room to go through.
    std::shared_ptr<std::byte> pin_or_bounce(const HostBytes& bytes, uint64_t size);
    bool pins_memory() const { return pins_memory_ && !direct_; }
    // Pins, on another thread, staging memory that transfers are about to go through. It may be null.
    void pin_ahead(const SharedRef& staging);
    // Unpins what has been abandoned.
    void tidy();

private:
    struct Pin {
        explicit Pin(SharedRef pinned) : memory(std::move(pinned)) { ++memory->pins; }
        ~Pin() {
            settle();
            --memory->pins;
        }

        SharedRef memory;
        std::unique_ptr<PinnedRange> range;
        std::once_flag made;
        std::thread ahead;  // one each: a client's first read must not wait for the rank's own pin
        bool is_staging = false;

        // Any thread. It returns when the memory is pinned, whoever does that.
        void make(cl_context context, cl_command_queue queue);
        void settle() {
            if (ahead.joinable()) ahead.join();
        }
    };

    bool uses_host_memory(uint64_t size);
    const std::shared_ptr<Pin>& pin_of(const SharedRef& memory);
    void provide_bounces();

    const NativeDevice& native_;
    Worker& reaper_;
    Streams streams_;
    Packer packer_{native_.context.get(), native_.id};
    Exporter exporter_;
    Native<cl_command_queue> service_queue_;
    bool direct_ = false;
    bool pins_memory_ = false;
    std::map<const SharedMemory*, std::shared_ptr<Pin>> pins_;
    SharedRef bounce_memory_;
    std::vector<std::byte*> bounces_;
};

}  // namespace flotilla
