// Preloaded into ranks, it stands for CUDA's driver library, for NVIDIA's import of its memory into OpenCL, and for
// an MPI that knows of both. The memory is that of anonymous files, and has old bytes in it.
//
// FAKE_CUDA_FAULT=NAME has a call fail, and NAME:N only from its Nth time on. Besides CUDA's there are `import`,
// `import_foreign` for another process's memory, and `garble`, with which that import succeeds but has other bytes.
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <string>

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

namespace {

constexpr int cuda_error = 999;
constexpr size_t granule = size_t{2} << 20;
constexpr int uuid_byte = 7;

bool fails(const std::string& call) {
    static const std::string fault = std::getenv("FAKE_CUDA_FAULT") != nullptr ? std::getenv("FAKE_CUDA_FAULT") : "";
    static std::atomic<int> times;
    const size_t colon = fault.find(':');
    return fault.substr(0, colon) == call &&
           ++times >= (colon == std::string::npos ? 1 : std::stoi(fault.substr(colon + 1)));
}

template <class Action>
int attempt(const char* call, Action action) {
    if (fails(call)) return cuda_error;
    action();
    return 0;
}

std::string own_name() { return "fake-gpu-" + std::to_string(getpid()) + "-"; }

int answer(const void* value, size_t size, size_t room, void* to, size_t* size_out) {
    if (size_out != nullptr) *size_out = size;
    if (to != nullptr && room < size) return CL_INVALID_VALUE;
    if (to != nullptr) std::memcpy(to, value, size);
    return CL_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

int MPIX_Query_cuda_support() { return fails(__func__) ? 0 : 1; }

int cuGetErrorName(int, const char** name) {
    return attempt(__func__, [&] { *name = "CUDA_ERROR_UNKNOWN"; });
}
int cuInit(unsigned) {
    return attempt(__func__, [] {});
}
int cuDeviceGetCount(int* count) {
    return attempt(__func__, [&] { *count = 2; });
}
int cuDeviceGet(int* device, int ordinal) {
    return attempt(__func__, [&] { *device = ordinal; });
}
int cuDeviceGetUuid_v2(void* uuid, int device) {
    return attempt(__func__, [&] { std::memset(uuid, device * uuid_byte, CL_UUID_SIZE_KHR); });
}
int cuDeviceGetAttribute(int* value, int, int) {
    return attempt(__func__, [&] { *value = 1; });
}
int cuMemGetAllocationGranularity(size_t* size, const void*, int) {
    return attempt(__func__, [&] { *size = granule; });
}
int cuDevicePrimaryCtxRetain(void** context, int) {
    return attempt(__func__, [&] { *context = context; });
}
int cuCtxSetCurrent(void*) {
    return attempt(__func__, [] {});
}

int cuMemCreate(uint64_t* handle, size_t size, const void*, uint64_t) {
    if (size % granule != 0 || fails(__func__)) return cuda_error;
    const int file = memfd_create(own_name().c_str(), MFD_CLOEXEC);
    const std::string old_bytes(size, '\xa5');
    *handle = static_cast<uint64_t>(file);
    return write(file, old_bytes.data(), size) == static_cast<ssize_t>(size) ? 0 : cuda_error;
}
int cuMemRelease(uint64_t handle) { return close(static_cast<int>(handle)); }
int cuMemExportToShareableHandle(int* descriptor, uint64_t handle, int, uint64_t) {
    return attempt(__func__, [&] { *descriptor = dup(static_cast<int>(handle)); });
}

int cuMemAddressReserve(void** address, size_t size, size_t, uint64_t, uint64_t) {
    return attempt(__func__, [&] { *address = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); });
}
int cuMemMap(void* address, size_t size, size_t, uint64_t handle, uint64_t) {
    return fails(__func__) ||
                   mmap(address, size, PROT_NONE, MAP_SHARED | MAP_FIXED, static_cast<int>(handle), 0) != address
               ? cuda_error
               : 0;
}
int cuMemSetAccess(void* address, size_t size, const void*, size_t) {
    return attempt(__func__, [&] { mprotect(address, size, PROT_READ | PROT_WRITE); });
}
int cuMemUnmap(void* address, size_t size) { return mprotect(address, size, PROT_NONE); }
int cuMemAddressFree(void* address, size_t size) { return munmap(address, size); }

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info query, size_t room, void* to, size_t* size_out) {
    if (query == CL_DEVICE_UUID_KHR)
        return answer(std::string(CL_UUID_SIZE_KHR, uuid_byte).data(), CL_UUID_SIZE_KHR, room, to, size_out);
    if (query != CL_DEVICE_EXTENSIONS) return REAL(clGetDeviceInfo)(device, query, room, to, size_out);
    std::string names(16384, '\0');
    REAL(clGetDeviceInfo)(device, query, names.size(), names.data(), nullptr);
    names = names.substr(0, names.find('\0')) + " cl_khr_external_memory_opaque_fd";
    return answer(names.c_str(), names.size() + 1, room, to, size_out);
}

cl_mem clCreateBufferWithProperties(cl_context context, const cl_mem_properties* properties, cl_mem_flags flags,
                                    size_t size, void*, cl_int* status) {
    const int file = static_cast<int>(properties[1]);
    const std::string name = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(file));
    const bool foreign = name.find(own_name()) == std::string::npos;
    *status = CL_INVALID_PROPERTY;
    if (fails("import") || (foreign && fails("import_foreign"))) return nullptr;
    const int sharing = foreign && fails("garble") ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    using Mapping = std::pair<void*, size_t>;
    auto* const mapping = new Mapping(mmap(nullptr, size, PROT_READ | PROT_WRITE, sharing, file, 0), size);
    close(file);
    cl_mem buffer = clCreateBuffer(context, flags | CL_MEM_USE_HOST_PTR, size, mapping->first, status);
    const auto unmap = [](cl_mem, void* data) {
        const std::unique_ptr<Mapping> owned(static_cast<Mapping*>(data));
        munmap(owned->first, owned->second);
    };
    clSetMemObjectDestructorCallback(buffer, unmap, mapping);
    return buffer;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
