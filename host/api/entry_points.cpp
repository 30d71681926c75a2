#include "host/api/entry_points.hpp"

#include <string_view>

#include "host/api/call.hpp"
#include "host/objects/platform.hpp"

namespace flotilla::api {
namespace {

// Never destroyed: other threads may make calls while the process exits.
const std::vector<Extension>* extension_list = nullptr;

cl_int clIcdGetPlatformIDsKHR(cl_uint capacity, cl_platform_id* platforms, cl_uint* count) {
    bool reachable = false;
    const Status status = api_call([&] { reachable = Platform::instance() != nullptr; });
    if (reachable) return dispatch_table.clGetPlatformIDs(capacity, platforms, count);
    if (count != nullptr) *count = 0;
    return status != CL_SUCCESS ? status : CL_PLATFORM_NOT_FOUND_KHR;
}

void* clGetExtensionFunctionAddress(const char* name) {
    if (name == nullptr) return nullptr;
    const std::string_view wanted = name;
    if (wanted == "clIcdGetPlatformIDsKHR") return reinterpret_cast<void*>(&clIcdGetPlatformIDsKHR);
    // ocl-icd looks this core call up by name.
    if (wanted == "clGetPlatformInfo") return reinterpret_cast<void*>(dispatch_table.clGetPlatformInfo);
    // Khronos extensions that became core calls.
    if (wanted == "clCreateCommandQueueWithPropertiesKHR")
        return reinterpret_cast<void*>(dispatch_table.clCreateCommandQueueWithProperties);
    if (wanted == "clCreateProgramWithILKHR") return reinterpret_cast<void*>(dispatch_table.clCreateProgramWithIL);
    if (wanted == "clGetKernelSubGroupInfoKHR") return reinterpret_cast<void*>(dispatch_table.clGetKernelSubGroupInfo);
    for (const Extension& extension : installed_extensions())
        for (const auto& function : extension.functions)
            if (function.first == wanted) return function.second;
    return nullptr;
}

void* clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char* name) {
    return is_valid(platform) ? clGetExtensionFunctionAddress(name) : nullptr;
}

}  // namespace

void install_entry_points(std::vector<Extension> extensions) {
    extension_list = new std::vector<Extension>(std::move(extensions));
    cl_icd_dispatch& table = dispatch_table;
    for (const auto add :
         {add_absent_feature_calls, add_platform_calls, add_program_calls, add_kernel_calls, add_context_calls,
          add_queue_calls, add_event_calls, add_memory_calls, add_buffer_calls, add_buffer_command_calls,
          add_image_calls, add_image_command_calls, add_mapping_calls, add_sampler_calls})
        add(table);
    table.clRetainDeviceEXT = table.clRetainDevice;
    table.clReleaseDeviceEXT = table.clReleaseDevice;
    table.clGetKernelSubGroupInfoKHR = table.clGetKernelSubGroupInfo;
    table.clGetExtensionFunctionAddress = clGetExtensionFunctionAddress;
    table.clGetExtensionFunctionAddressForPlatform = clGetExtensionFunctionAddressForPlatform;
}

const std::vector<Extension>& installed_extensions() { return *extension_list; }

}  // namespace flotilla::api
