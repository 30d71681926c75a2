#include "compute-node/devices/facts.hpp"

#include <CL/cl_ext.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "compute-node/devices/query.hpp"
#include "runtime/base/settings.hpp"
#include "runtime/base/text.hpp"
#include "runtime/protocol/programs.hpp"

namespace flotilla {
namespace {

struct QueryBlock {
    const char* extension;  // that a device must have to be asked; part of a name will do
    cl_device_info first;
    cl_device_info last;
};

// By number, as the registry hands them out, since drivers answer more than the installed headers name.
constexpr std::array<QueryBlock, 12> query_blocks{{
    {"", CL_DEVICE_TYPE, 0x107F},
    {"cl_khr_subgroup_named_barrier", 0x2035, 0x2035},
    {"cl_khr_pci_bus_info", 0x410F, 0x410F},
    {"cl_nv_device_attribute_query", 0x4000, 0x400A},
    {"cl_amd_device_attribute_query", 0x4030, 0x404C},
    {"cl_ext_atomic_counters", 0x4032, 0x4032},
    {"cl_ext_cxx_for_opencl", 0x4230, 0x4230},
    {"cl_ext_float_atomics", 0x4231, 0x4233},
    {"cl_intel_required_subgroup_size", 0x4108, 0x4108},
    {"cl_intel_device_attribute_query", 0x4250, 0x4256},
    {"cl_arm_core_id", 0x40BF, 0x40BF},
    {"cl_qcom_ext_host_ptr", 0x40A0, 0x40A1},
}};

std::map<cl_device_info, Bytes> native_answers(cl_device_id device) {
    const std::string extensions = query_text(clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS);
    std::map<cl_device_info, Bytes> answers;
    for (const QueryBlock& block : query_blocks) {
        if (extensions.find(block.extension) == std::string::npos) continue;
        for (cl_device_info query = block.first; query <= block.last; ++query)
            if (auto answer = query_bytes(clGetDeviceInfo, device, query)) answers[query] = std::move(*answer);
    }
    // These are addresses in this process.
    answers.erase(CL_DEVICE_PLATFORM);
    answers.erase(CL_DEVICE_PARENT_DEVICE);
    return answers;
}

// A driver before OpenCL 2.1, such as ROCm's, may have sub-groups as an extension. An OpenCL 3.0 device must then
// answer the core queries too.
void add_sub_group_answers(DeviceFacts& facts, const std::string& extensions) {
    const bool khronos = extensions.find("cl_khr_subgroups") != std::string::npos;
    if (!khronos && extensions.find("cl_intel_subgroups") == std::string::npos) return;
    const auto width = std::max<cl_uint>(facts.native<cl_uint>(CL_DEVICE_WAVEFRONT_WIDTH_AMD), 1);
    const auto most =
        std::max<cl_uint>(static_cast<cl_uint>(facts.native<size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE)) / width, 1);
    const cl_bool independent = khronos ? CL_TRUE : CL_FALSE;
    facts.info.try_emplace(CL_DEVICE_MAX_NUM_SUB_GROUPS, copy_of(&most, sizeof most));
    facts.info.try_emplace(CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS, copy_of(&independent, sizeof independent));
}

std::vector<ImageFormatSupport> image_formats_of(cl_context context) {
    std::vector<ImageFormatSupport> all;
    for (cl_mem_object_type type = CL_MEM_OBJECT_IMAGE2D; type <= CL_MEM_OBJECT_IMAGE1D_BUFFER; ++type)
        for (const cl_mem_flags access :
             {CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY, CL_MEM_READ_WRITE, CL_MEM_KERNEL_READ_AND_WRITE})
            all.push_back(
                {type, access, query_list<cl_image_format>(clGetSupportedImageFormats, context, access, type)});
    return all;
}

// A GPU's driver keeps each process's context, code and kernel stacks in the device's memory.
uint64_t driver_reserve(uint64_t memory, uint32_t sharers) {
    return std::min(std::min(memory / 8, 1_GiB) * sharers, memory / 2);
}

// Whether kernels take pointers into any of the process's memory. PoCL's do on a CPU, though it says so only of late.
bool takes_any_address(const DeviceFacts& facts) {
    const bool system_svm =
        (facts.native<cl_bitfield>(CL_DEVICE_SVM_CAPABILITIES) & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM) != 0;
    const bool local_pocl =
        facts.platform == programs::pocl_platform && facts.native<cl_bool>(CL_DEVICE_HOST_UNIFIED_MEMORY) != CL_FALSE;
    return facts.is_cpu() && facts.has_native_svm() && (system_svm || local_pocl);
}

}  // namespace

DeviceFacts collect_facts(cl_device_id device, cl_context context, uint64_t memory_cap, uint32_t sharers) {
    cl_platform_id platform = nullptr;
    clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), static_cast<void*>(&platform), nullptr);

    DeviceFacts facts;
    facts.info = native_answers(device);
    add_sub_group_answers(facts, query_text(clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS));
    facts.name = query_text(clGetDeviceInfo, device, CL_DEVICE_NAME);
    facts.platform = query_text(clGetPlatformInfo, platform, CL_PLATFORM_NAME);
    facts.driver.vendor = query_text(clGetPlatformInfo, platform, CL_PLATFORM_VENDOR);
    facts.kind = text("{}, {} {}", facts.name, facts.platform, query_text(clGetDeviceInfo, device, CL_DRIVER_VERSION));
    facts.type = facts.native<cl_device_type>(CL_DEVICE_TYPE) & ~cl_device_type{CL_DEVICE_TYPE_DEFAULT};
    facts.alignment = std::max<uint64_t>(facts.native<cl_uint>(CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8, 1);
    if (facts.native<cl_bool>(CL_DEVICE_IMAGE_SUPPORT) != CL_FALSE) facts.image_formats = image_formats_of(context);

    const auto memory = facts.native<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE);
    facts.capacity = facts.is_cpu() ? memory : memory - driver_reserve(memory, sharers);
    facts.hardware.capacity = facts.capacity;
    if (memory_cap != 0 && memory_cap < facts.capacity) {
        facts.capacity = memory_cap;
        facts.lower_answer<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE, memory_cap);
    }
    facts.limit_allocations(std::min(facts.native<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE), facts.capacity));
    facts.matches_addresses = takes_any_address(facts) && settings::direct_memory.enabled();
    if (facts.matches_addresses) facts.driver.page = static_cast<uint64_t>(getpagesize());
    return facts;
}

}  // namespace flotilla
