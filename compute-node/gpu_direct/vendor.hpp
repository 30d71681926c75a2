// All of going from GPU to GPU that differs between vendors: making memory that others can use. Importing it is
// OpenCL's own cl_khr_external_memory_opaque_fd. One thread at a time may use each object, and all calls throw Error.
#pragma once

#include "compute-node/devices/native_device.hpp"
#include "runtime/base/descriptor.hpp"

namespace flotilla {

class GpuMemory {
public:
    virtual ~GpuMemory() = default;

    // A new descriptor. The memory stays for as long as that does, or a buffer that was imported from it.
    virtual Descriptor share() = 0;
    // For MPI, once the vendor is prepared for that.
    virtual std::byte* address() = 0;
};

class GpuVendor {
public:
    virtual ~GpuVendor() = default;

    virtual uint64_t granule() const = 0;
    // `size` is a multiple of the granule.
    virtual std::unique_ptr<GpuMemory> allocate(uint64_t size) = 0;

    // This takes long, and some of the GPU's memory.
    virtual void prepare_for_mpi() = 0;
    // After that, each thread calls this before it gives MPI such memory.
    virtual void enter_thread() = 0;
};

// With CUDA's driver library, which is loaded now.
std::unique_ptr<GpuVendor> open_cuda(const NativeDevice& device);

}  // namespace flotilla
