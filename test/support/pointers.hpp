// SVM and USM for end-to-end tests.
#pragma once
#include <CL/cl_ext.h>

#include <array>
#include <memory>

#include "app.hpp"

#define USM_FUNCTION(name) \
    name##_fn name = reinterpret_cast<name##_fn>(clGetExtensionFunctionAddressForPlatform(platform, #name))

namespace flotilla::testing {

using namespace app;

struct UsmFunctions {
    cl_platform_id platform = nullptr;
    USM_FUNCTION(clHostMemAllocINTEL);
    USM_FUNCTION(clDeviceMemAllocINTEL);
    USM_FUNCTION(clSharedMemAllocINTEL);
    USM_FUNCTION(clMemFreeINTEL);
    USM_FUNCTION(clMemBlockingFreeINTEL);
    USM_FUNCTION(clGetMemAllocInfoINTEL);
    USM_FUNCTION(clSetKernelArgMemPointerINTEL);
    USM_FUNCTION(clEnqueueMemFillINTEL);
    USM_FUNCTION(clEnqueueMemcpyINTEL);
    USM_FUNCTION(clEnqueueMigrateMemINTEL);
};

enum class PointerKind : uint8_t { svm, device, host, shared };
inline constexpr std::array pointer_kinds{PointerKind::svm, PointerKind::device, PointerKind::host,
                                          PointerKind::shared};

inline bool host_may_touch(PointerKind kind) { return kind == PointerKind::host || kind == PointerKind::shared; }

inline bool has_pointers(const Cluster& cluster) {
    return std::ranges::all_of(cluster.devices, [](cl_device_id device) {
        return info<cl_bitfield>(clGetDeviceInfo, device, CL_DEVICE_SVM_CAPABILITIES) != 0;
    });
}

// Whether kernels may follow pointers that are stored in memory, if there are pointers at all.
inline bool addresses_match() {
    const char* mode = std::getenv("FLOTILLA_SVM");
    return mode == nullptr || std::string_view(mode) != "arguments";
}

template <class T>
std::shared_ptr<T[]> allocate(const Cluster& cluster, PointerKind kind, cl_device_id device, size_t count) {
    const UsmFunctions usm{cluster.platform};
    const Context context = cluster.context;
    const size_t bytes = count * sizeof(T);
    void* made = nullptr;
    if (kind == PointerKind::svm) made = clSVMAlloc(context, CL_MEM_READ_WRITE, bytes, 0);
    else if (kind == PointerKind::host) made = CL_CREATE(usm.clHostMemAllocINTEL, context, nullptr, bytes, 0);
    else if (kind == PointerKind::device)
        made = CL_CREATE(usm.clDeviceMemAllocINTEL, context, device, nullptr, bytes, 0);
    else made = CL_CREATE(usm.clSharedMemAllocINTEL, context, nullptr, nullptr, bytes, 0);
    if (made == nullptr) throw Error(CL_OUT_OF_RESOURCES, "clSVMAlloc");
    return {static_cast<T*>(made), [=](T* pointer) {
                if (kind == PointerKind::svm) clSVMFree(context, pointer);
                else usm.clMemFreeINTEL(context, pointer);
            }};
}

// Lets the kernel follow stored pointers into this allocation, and no other that was listed before.
inline void list_pointer(cl_kernel kernel, const void* pointer) {
    CL(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof pointer, static_cast<const void*>(&pointer)));
}

// Lets it follow them into all USM, or none that is not listed.
inline void set_indirect_access(cl_kernel kernel, cl_bool allowed) {
    for (const cl_kernel_exec_info name :
         {CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL, CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL,
          CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL})
        CL(clSetKernelExecInfo(kernel, name, sizeof allowed, &allowed));
}

}  // namespace flotilla::testing
