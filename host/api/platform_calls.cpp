// The platform and its devices.
#include <CL/cl_ext_flotilla.h>

#include <algorithm>

#include "host/api/call.hpp"
#include "host/api/capabilities.hpp"
#include "host/api/entry_points.hpp"
#include "host/api/info.hpp"
#include "host/objects/pointers.hpp"
#include "runtime/base/version.hpp"

namespace flotilla::api {
namespace {

constexpr cl_version opencl_version = CL_MAKE_VERSION(3, 0, 0);

// Never concurrent: what two devices, or a device and the host, do to one allocation takes turns.
constexpr cl_bitfield usm_capabilities =
    CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL | CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL;

std::string version_text() { return text("OpenCL 3.0 Flotilla {}", version()); }

// Programs pick their platform by a part of its vendor. One that finds the whole text takes the platform for that
// vendor's own, and expects its name and its form of version too.
std::string platform_vendor() {
    const std::vector<DeviceFacts>& devices = session().devices();
    const auto differs = [&](const DeviceFacts& device) { return device.driver.vendor != devices[0].driver.vendor; };
    if (devices.empty() || std::ranges::any_of(devices, differs)) return "Flotilla";
    return text("{} (Flotilla)", devices[0].driver.vendor);
}

// The last three arguments of clGetPlatformIDs and clGetDeviceIDs.
template <class H, class Find>
void give_handles(cl_uint capacity, H* handles, cl_uint* count, Find find) {
    require(handles != nullptr ? capacity > 0 : count != nullptr, CL_INVALID_VALUE, "there is no place for the answer");
    if (count != nullptr) *count = 0;
    const auto found = find();
    if (handles != nullptr) std::copy_n(found.begin(), std::min<size_t>(capacity, found.size()), handles);
    if (count != nullptr) *count = static_cast<cl_uint>(found.size());
}

cl_int clGetPlatformIDs(cl_uint capacity, cl_platform_id* platforms, cl_uint* count) {
    return api_call(
        [&] { give_handles(capacity, platforms, count, [] { return std::array{&platform_or_default(nullptr)}; }); });
}

cl_int clGetPlatformInfo(cl_platform_id handle, cl_platform_info query, size_t capacity, void* value,
                         size_t* size_result) {
    return api_call([&] {
        platform_or_default(handle);
        const Info info{capacity, value, size_result};
        switch (query) {
            case CL_PLATFORM_PROFILE:
                return info.string("FULL_PROFILE");
            case CL_PLATFORM_VERSION:
                return info.string(version_text());
            case CL_PLATFORM_NUMERIC_VERSION:
                return info.value<cl_version>(opencl_version);
            case CL_PLATFORM_NAME:
                return info.string("Flotilla");
            case CL_PLATFORM_VENDOR:
                return info.string(platform_vendor());
            case CL_PLATFORM_EXTENSIONS:
                return info.string(joined_names(platform_extensions()));
            case CL_PLATFORM_EXTENSIONS_WITH_VERSION:
                return info.list(platform_extensions());
            case CL_PLATFORM_HOST_TIMER_RESOLUTION:
                return info.value<cl_ulong>(1);
            case CL_PLATFORM_ICD_SUFFIX_KHR:
                return info.string("FLOTILLA");
            default:
                unknown_query(query);
        }
    });
}

cl_int clGetDeviceIDs(cl_platform_id handle, cl_device_type type, cl_uint capacity, cl_device_id* devices,
                      cl_uint* count) {
    return api_call([&] {
        Platform& platform = platform_or_default(handle);
        give_handles(capacity, devices, count, [&] { return platform.devices_of_type(type); });
    });
}

// What OpenCL 3.0 lets a device answer at the least, for a driver that is older than the query.
void give_least_answer(cl_device_info query, const Info& info) {
    switch (query) {
        case CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS:
        case CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT:
        case CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT:
        case CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT:
        case CL_DEVICE_MAX_NUM_SUB_GROUPS:
        case CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS:
        case CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT:
        case CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT:
        case CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT:
            return info.value<cl_uint>(0);
        case CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE:
        case CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE:
            return info.value<size_t>(0);
        case CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE:
            return info.value<size_t>(1);
        case CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES:
            return info.value<cl_bitfield>(CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP);
        case CL_DEVICE_ATOMIC_FENCE_CAPABILITIES:
            return info.value<cl_bitfield>(CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_ORDER_ACQ_REL |
                                           CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP);
        case CL_DEVICE_IL_VERSION:
            return info.string("");
        case CL_DEVICE_ILS_WITH_VERSION:
            return info.list(NamedVersions());
        default:
            unknown_query(query);
    }
}

// For the optional features that Flotilla does not carry. Other queries go to the driver's answers.
void give_passed_answer(const Device& device, cl_device_info query, const Info& info) {
    switch (query) {
        case CL_DEVICE_PARTITION_MAX_SUB_DEVICES:
        case CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE:
        case CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE:
        case CL_DEVICE_MAX_ON_DEVICE_QUEUES:
        case CL_DEVICE_MAX_ON_DEVICE_EVENTS:
        case CL_DEVICE_PIPE_SUPPORT:
        case CL_DEVICE_MAX_PIPE_ARGS:
        case CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS:
        case CL_DEVICE_PIPE_MAX_PACKET_SIZE:
        case CL_DEVICE_IMAGE_PITCH_ALIGNMENT:
        case CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT:
        case CL_DEVICE_HOST_UNIFIED_MEMORY:
            return info.value<cl_uint>(0);
        case CL_DEVICE_PARTITION_AFFINITY_DOMAIN:
        case CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES:
        case CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES:
        case CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL:
            return info.value<cl_bitfield>(0);
        case CL_DEVICE_PARTITION_PROPERTIES:
        case CL_DEVICE_PARTITION_TYPE:
            return info.value<cl_device_partition_property>(0);
        case CL_DEVICE_PARENT_DEVICE:
            return info.value<cl_device_id>(nullptr);
        case CL_DEVICE_EXECUTION_CAPABILITIES:
            return info.value<cl_device_exec_capabilities>(CL_EXEC_KERNEL);
        case CL_DEVICE_BUILT_IN_KERNELS:
            return info.string("");
        case CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION:
            return info.list(NamedVersions());
        default: {
            const auto native = device.facts().info.find(query);
            return native != device.facts().info.end() ? info.list(native->second) : give_least_answer(query, info);
        }
    }
}

uint64_t free_memory_of(const Device& device) {
    if (!session().one_device().sum_memory) return session().free_memory(device.available_member().id());
    uint64_t sum = 0;
    for (const Device* member : device.members())
        if (session().available(member->id())) sum += session().free_memory(member->id());
    return std::min(sum, device.facts().capacity);
}

cl_int clGetDeviceInfo(cl_device_id handle, cl_device_info query, size_t capacity, void* value, size_t* size_result) {
    return api_call([&] {
        const Device& device = object(handle);
        const Info info{capacity, value, size_result};
        switch (query) {
            case CL_DEVICE_PLATFORM:
                return info.value<cl_platform_id>(Platform::instance()->handle());
            case CL_DEVICE_TYPE:
                return info.value<cl_device_type>(device.facts().type);
            case CL_DEVICE_REFERENCE_COUNT:
                return info.value<cl_uint>(1);
            case CL_DEVICE_AVAILABLE:
                return info.value<cl_bool>(device.is_available() ? CL_TRUE : CL_FALSE);
            // Applications file their cached binaries under either text, so both must differ from the driver's. They
            // also parse the driver's number, which therefore comes first.
            case CL_DRIVER_VERSION:
                return info.string(text("{} Flotilla {}", device.native_text(CL_DRIVER_VERSION), version()));
            case CL_DEVICE_VERSION:
                return info.string(text("{} on {}", version_text(), device.native_text(CL_DEVICE_VERSION)));
            case CL_DEVICE_NUMERIC_VERSION:
                return info.value<cl_version>(opencl_version);
            case CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED:
                return info.string("v0000-01-01-00");  // the form for a product that has not been submitted
            case CL_DEVICE_OPENCL_C_VERSION:
                return info.string(default_language(device).name);
            case CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR:
                return info.value<cl_version>(default_language(device).version);
            case CL_DEVICE_OPENCL_C_ALL_VERSIONS:
                return info.list(language_versions(device));
            case CL_DEVICE_OPENCL_C_FEATURES:
                return info.list(language_features(device));
            case CL_DEVICE_EXTENSIONS:
                return info.string(joined_names(device_extensions(device)));
            case CL_DEVICE_EXTENSIONS_WITH_VERSION:
                return info.list(device_extensions(device));
            case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
                return info.value<cl_ulong>(device.facts().max_allocation);
            case CL_DEVICE_QUEUE_ON_HOST_PROPERTIES:
                return info.value<cl_bitfield>(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE);
            case CL_DEVICE_SVM_CAPABILITIES:
                return info.value<cl_bitfield>(svm_capabilities(device));
            case CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL:
            case CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL:
            case CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL:
            case CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL:
                return info.value<cl_bitfield>(has_pointers(device) ? usm_capabilities : 0);
            case CL_DEVICE_RANK_FLOTILLA:
                return info.value<cl_uint>(number(device.facts().rank));
            case CL_DEVICE_MACHINE_FLOTILLA:
                return info.string(device.facts().machine);
            case CL_DEVICE_FREE_MEMORY_FLOTILLA:
                return info.value<cl_ulong>(free_memory_of(device));
            default:
                return give_passed_answer(device, query, info);
        }
    });
}

// Profiling times are on the application's own clock, so a device's timer is the host's.
cl_int clGetDeviceAndHostTimer(cl_device_id handle, cl_ulong* device_time, cl_ulong* host_time) {
    return api_call([&] {
        object(handle);
        require(device_time != nullptr && host_time != nullptr, CL_INVALID_VALUE, "there is no place for the answer");
        *device_time = *host_time = static_cast<cl_ulong>(now());
    });
}

cl_int clGetHostTimer(cl_device_id handle, cl_ulong* time) { return api::clGetDeviceAndHostTimer(handle, time, time); }

// Root devices are not counted.
cl_int retain_or_release_device(cl_device_id handle) {
    return api_call([&] { object(handle); });
}

}  // namespace

void add_platform_calls(cl_icd_dispatch& table) {
    table.clGetPlatformIDs = clGetPlatformIDs;
    table.clGetPlatformInfo = clGetPlatformInfo;
    table.clGetDeviceIDs = clGetDeviceIDs;
    table.clGetDeviceInfo = clGetDeviceInfo;
    table.clGetDeviceAndHostTimer = clGetDeviceAndHostTimer;
    table.clGetHostTimer = clGetHostTimer;
    table.clRetainDevice = retain_or_release_device;
    table.clReleaseDevice = retain_or_release_device;
}

}  // namespace flotilla::api
