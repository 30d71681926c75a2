// NVIDIA's GPUs. CUDA only allocates, and gives MPI addresses: a copy of its own between two OpenCL kernels would cost
// two switches of context. The declarations follow its driver API, so that neither its headers nor a stub are needed.
#include <CL/cl_ext.h>
#include <dlfcn.h>

#include "compute-node/devices/query.hpp"
#include "compute-node/gpu_direct/vendor.hpp"

namespace flotilla {

namespace {

using Uuid = std::array<unsigned char, CL_UUID_SIZE_KHR>;

constexpr int posix_descriptor = 1;
constexpr int rdma_with_mapped_memory = 110;  // a device's attribute

struct MemoryLocation {
    int type = 1;  // a device
    int device = 0;
};

struct AllocationProperties {
    int type = 1;  // pinned
    int handle_types = posix_descriptor;
    MemoryLocation location;
    void* windows_only = nullptr;
    unsigned char compression = 0;
    unsigned char rdma_capable = 0;
    std::array<unsigned char, 6> unused{};
};

struct AccessDescription {
    MemoryLocation location;
    int protection = 3;  // reads and writes
};

// Never unloaded.
void* cuda_library() {
    static void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    require(library != nullptr, CL_INVALID_OPERATION, "CUDA's driver library, libcuda.so.1, cannot be loaded");
    return library;
}

// The arguments must have the very types that the function takes.
template <class... Arguments>
int try_cuda(const char* name, Arguments... arguments) {
    constexpr int not_found = 500;
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(cuda_library(), name));
    return function != nullptr ? function(arguments...) : not_found;
}

template <class... Arguments>
void call_cuda(const char* name, Arguments... arguments) {
    const int result = try_cuda(name, arguments...);
    const char* meaning = "an unknown error";
    if (result != 0) try_cuda("cuGetErrorName", result, &meaning);
    require(result == 0, CL_OUT_OF_RESOURCES, "CUDA's {} returned {} ({})", name, result,
            meaning != nullptr ? meaning : "unknown");
}

constexpr uint64_t no_flags = 0;

class CudaMemory : public GpuMemory {
public:
    CudaMemory(uint64_t size, const AllocationProperties& properties) : size_(size), location_(properties.location) {
        call_cuda("cuMemCreate", &handle_, size, &properties, no_flags);
    }
    CudaMemory(const CudaMemory&) = delete;
    // NOLINTNEXTLINE(bugprone-exception-escape): the library has been loaded.
    ~CudaMemory() override {
        if (mapped_) try_cuda("cuMemUnmap", address_, size_);
        if (address_ != 0) try_cuda("cuMemAddressFree", address_, size_);
        try_cuda("cuMemRelease", handle_);
    }

    Descriptor share() override {
        int descriptor = -1;
        call_cuda("cuMemExportToShareableHandle", &descriptor, handle_, posix_descriptor, no_flags);
        return Descriptor(descriptor);
    }

    std::byte* address() override {
        if (!accessible_) {
            constexpr uint64_t any = 0;
            if (address_ == 0) call_cuda("cuMemAddressReserve", &address_, size_, any, any, no_flags);
            if (!mapped_) call_cuda("cuMemMap", address_, size_, uint64_t{0}, handle_, no_flags);
            mapped_ = true;
            const AccessDescription access{location_};
            call_cuda("cuMemSetAccess", address_, size_, &access, size_t{1});
            accessible_ = true;
        }
        return pointer_to(address_);
    }

private:
    const uint64_t size_;
    const MemoryLocation location_;
    uint64_t handle_ = 0;
    uint64_t address_ = 0;
    bool mapped_ = false;
    bool accessible_ = false;
};

class Cuda : public GpuVendor {
public:
    explicit Cuda(const Uuid& wanted) {
        call_cuda("cuInit", 0U);
        int count = 0;
        call_cuda("cuDeviceGetCount", &count);
        int& device = properties_.location.device;
        for (int ordinal = 0;; ++ordinal) {
            require(ordinal < count, CL_DEVICE_NOT_FOUND, "CUDA does not know this GPU");
            Uuid uuid{};
            call_cuda("cuDeviceGet", &device, ordinal);
            call_cuda("cuDeviceGetUuid_v2", &uuid, device);
            if (uuid == wanted) break;
        }
        int rdma = 0;
        try_cuda("cuDeviceGetAttribute", &rdma, rdma_with_mapped_memory, device);
        properties_.rdma_capable = rdma != 0 ? 1 : 0;
        constexpr int least = 0;
        call_cuda("cuMemGetAllocationGranularity", &granule_, &properties_, least);
    }

    uint64_t granule() const override { return granule_; }
    std::unique_ptr<GpuMemory> allocate(uint64_t size) override {
        return std::make_unique<CudaMemory>(size, properties_);
    }

    void prepare_for_mpi() override { call_cuda("cuDevicePrimaryCtxRetain", &context_, properties_.location.device); }
    void enter_thread() override { call_cuda("cuCtxSetCurrent", context_); }

private:
    AllocationProperties properties_;
    uint64_t granule_ = 0;
    void* context_ = nullptr;
};

}  // namespace

std::unique_ptr<GpuVendor> open_cuda(const NativeDevice& device) {
    return std::make_unique<Cuda>(query_value<Uuid>(clGetDeviceInfo, device.id, CL_DEVICE_UUID_KHR));
}

}  // namespace flotilla
