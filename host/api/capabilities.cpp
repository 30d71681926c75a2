#include "host/api/capabilities.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <sstream>

#include "host/api/entry_points.hpp"

namespace flotilla::api {
namespace {

// Extensions of the kernel language, and of queries that are passed on. Any other needs calls that Flotilla lacks.
constexpr std::array carried_extensions{
    "cl_*_atomics",
    "cl_*_device_attribute_query",
    "cl_*_fp16",
    "cl_*_fp64",
    "cl_*_integer_dot_product*",
    "cl_*_spirv_*",
    "cl_*_subgroup*",
    "cl_amd_media_ops*",
    "cl_amd_popcnt",
    "cl_amd_printf",
    "cl_amd_vec3",
    "cl_arm_core_id",
    "cl_ext_cxx_for_opencl",
    "cl_intel_bfloat16_conversions",
    "cl_khr_3d_image_writes",
    "cl_khr_async_work_group_copy_fence",
    "cl_khr_byte_addressable_store",
    "cl_khr_depth_images",
    "cl_khr_device_uuid",
    "cl_khr_expect_assume",
    "cl_khr_extended_async_copies",
    "cl_khr_extended_bit_ops",
    "cl_khr_il_program",
    "cl_khr_kernel_clock",
    "cl_khr_pci_bus_info",
    "cl_khr_select_fprounding_mode",
    "cl_khr_srgb_image_writes",
    "cl_khr_work_group_uniform_arithmetic",
    "cl_nv_compiler_options",
    "cl_nv_pragma_unroll",
    "cles_khr_int64",
};

cl_name_version named_version(const std::string& name, cl_version version = CL_MAKE_VERSION(1, 0, 0)) {
    cl_name_version entry{version, {}};
    name.copy(entry.name, sizeof entry.name - 1);
    return entry;
}

// Empty if the driver is older than the query.
NamedVersions native_list(const Device& device, cl_device_info query) {
    const auto found = device.facts().info.find(query);
    if (found == device.facts().info.end()) return {};
    NamedVersions list(found->second.size() / sizeof(cl_name_version));
    if (!list.empty()) std::memcpy(list.data(), found->second.data(), list.size() * sizeof(cl_name_version));
    return list;
}

}  // namespace

NamedVersions platform_extensions() {
    NamedVersions list{named_version("cl_khr_icd"), named_version("cl_khr_create_command_queue"),
                       named_version("cl_khr_extended_versioning")};
    for (const Extension& extension : installed_extensions()) list.push_back(named_version(extension.name));
    return list;
}

NamedVersions device_extensions(const Device& device) {
    NamedVersions list = native_list(device, CL_DEVICE_EXTENSIONS_WITH_VERSION);
    if (list.empty()) {
        std::istringstream names(device.native_text(CL_DEVICE_EXTENSIONS));
        for (std::string name; names >> name;) list.push_back(named_version(name));
    }
    std::erase_if(list, [](const cl_name_version& extension) {
        const auto matches = [&](const char* pattern) { return fnmatch(pattern, extension.name, 0) == 0; };
        return std::none_of(carried_extensions.begin(), carried_extensions.end(), matches);
    });
    const NamedVersions own = platform_extensions();
    list.insert(list.end(), own.begin(), own.end());
    return list;
}

cl_name_version default_language(const Device& device) {
    const std::string native = device.native_text(CL_DEVICE_OPENCL_C_VERSION);
    for (const cl_uint minor : {0, 1, 2})
        if (native.starts_with(text("OpenCL C 1.{}", minor)))
            return named_version(native, CL_MAKE_VERSION(1, minor, 0));
    return named_version("OpenCL C 1.2 ", CL_MAKE_VERSION(1, 2, 0));
}

NamedVersions language_versions(const Device& device) {
    NamedVersions list = native_list(device, CL_DEVICE_OPENCL_C_ALL_VERSIONS);
    if (list.empty())
        for (const cl_uint minor : {0, 1, 2}) list.push_back(named_version("OpenCL C", CL_MAKE_VERSION(1, minor, 0)));
    // OpenCL C 2.0 cannot be had without pipes and device-side queues.
    std::erase_if(list, [](const cl_name_version& language) { return CL_VERSION_MAJOR(language.version) == 2; });
    return list;
}

NamedVersions language_features(const Device& device) {
    NamedVersions list = native_list(device, CL_DEVICE_OPENCL_C_FEATURES);
    std::erase_if(list, [](const cl_name_version& feature) {
        const std::string_view name = feature.name;
        return name == "__opencl_c_pipes" || name == "__opencl_c_device_enqueue";
    });
    return list;
}

std::string joined_names(const NamedVersions& list) {
    std::string names;
    for (const cl_name_version& entry : list) names.append(names.empty() ? "" : " ").append(entry.name);
    return names;
}

}  // namespace flotilla::api
