// A device answers what it advertises.
#include <CL/cl_ext.h>

#include <map>
#include <sstream>

#include "opencl.hpp"

namespace flotilla::testing {
namespace {

TEST_CASE_METHOD(Rig, "the queries of each advertised extension are answered", "[ranks]") {
    // From the extensions' specifications; by number, since they are newer than some headers.
    const std::multimap<std::string, cl_device_info> device_queries{{"cl_amd_device_attribute_query", 0x4043},
                                                                    {"cl_ext_float_atomics", 0x4231},
                                                                    {"cl_intel_device_attribute_query", 0x4250},
                                                                    {"cl_intel_required_subgroup_size", 0x4108},
                                                                    {"cl_khr_device_uuid", 0x106A},
                                                                    {"cl_khr_integer_dot_product", 0x1073},
                                                                    {"cl_khr_kernel_clock", 0x1076},
                                                                    {"cl_khr_pci_bus_info", 0x410F},
                                                                    {"cl_khr_spirv_queries", 0x12B9},
                                                                    {"cl_nv_device_attribute_query", 0x4000}};
    const Kernel kernel = kernel_of(code, "add");
    std::istringstream names(info_text(clGetDeviceInfo, device_b, CL_DEVICE_EXTENSIONS));
    for (std::string name; names >> name;) {
        INFO(name);
        size_t size = 0;
        for (auto [query, end] = device_queries.equal_range(name); query != end; ++query)
            CHECK(clGetDeviceInfo(device_b, query->second, 0, nullptr, &size) == CL_SUCCESS);
        if (name == "cl_intel_required_subgroup_size")
            CHECK(clGetKernelWorkGroupInfo(kernel, device_b, CL_KERNEL_SPILL_MEM_SIZE_INTEL, 0, nullptr, &size) ==
                  CL_SUCCESS);
        if (name != "cl_khr_subgroups" && name != "cl_intel_subgroups") continue;
        const size_t group = 64;
        CHECK(info<cl_uint>(clGetDeviceInfo, device_b, CL_DEVICE_MAX_NUM_SUB_GROUPS) > 0);
        CHECK(info<size_t>(clGetKernelSubGroupInfo, kernel, device_b, CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE,
                           sizeof group, &group) > 0);
    }
}

TEST_CASE_METHOD(Rig, "a command's times lie between two readings of the device's timer", "[ranks]") {
    CHECK(info<cl_ulong>(clGetPlatformInfo, platform, CL_PLATFORM_HOST_TIMER_RESOLUTION) > 0);
    cl_ulong before = 0, after = 0, host = 0, later = 0;
    CL(clGetDeviceAndHostTimer(device_b, &before, &host));
    const Event done = apply(queue(device_b, CL_QUEUE_PROFILING_ENABLE), "set", buffer(4), 1U);
    wait({done});
    CL(clGetHostTimer(device_b, &later));
    CHECK(later > host);
    CL(clGetDeviceAndHostTimer(device_b, &after, &host));
    CHECK(before <= info<cl_ulong>(clGetEventProfilingInfo, done, CL_PROFILING_COMMAND_QUEUED));
    CHECK(after >= info<cl_ulong>(clGetEventProfilingInfo, done, CL_PROFILING_COMMAND_END));
    CHECK(clGetHostTimer(device_b, nullptr) == CL_INVALID_VALUE);
}

}  // namespace
}  // namespace flotilla::testing
