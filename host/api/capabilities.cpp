#include "host/api/capabilities.hpp"

#include <algorithm>
#include <sstream>

#include "host/api/entry_points.hpp"

namespace flotilla::api {
namespace {

// Extensions of the kernel language, and of queries that are passed on. Each is named in full, since the next of a
// family may need a call or a query that Flotilla lacks.
constexpr std::array carried_extensions{
    "cl_amd_c11_atomics",
    "cl_amd_device_attribute_query",
    "cl_amd_fp64",
    "cl_amd_media_ops",
    "cl_amd_media_ops2",
    "cl_amd_popcnt",
    "cl_amd_printf",
    "cl_amd_vec3",
    "cl_arm_core_id",
    "cl_arm_integer_dot_product_accumulate_int16",
    "cl_arm_integer_dot_product_accumulate_int8",
    "cl_arm_integer_dot_product_accumulate_saturate_int8",
    "cl_arm_integer_dot_product_int8",
    "cl_ext_cxx_for_opencl",
    "cl_ext_float_atomics",
    "cl_intel_bfloat16_conversions",
    "cl_intel_device_attribute_query",
    "cl_intel_global_float_atomics",
    "cl_intel_required_subgroup_size",
    "cl_intel_spirv_subgroups",
    "cl_intel_subgroup_2d_block_io",
    "cl_intel_subgroup_buffer_prefetch",
    "cl_intel_subgroup_extended_block_read",
    "cl_intel_subgroup_local_block_io",
    "cl_intel_subgroup_matrix_multiply_accumulate",
    "cl_intel_subgroup_matrix_multiply_accumulate_tf32",
    "cl_intel_subgroup_split_matrix_multiply_accumulate",
    "cl_intel_subgroups",
    "cl_intel_subgroups_char",
    "cl_intel_subgroups_long",
    "cl_intel_subgroups_short",
    "cl_khr_3d_image_writes",
    "cl_khr_async_work_group_copy_fence",
    "cl_khr_byte_addressable_store",
    "cl_khr_depth_images",
    "cl_khr_device_uuid",
    "cl_khr_expect_assume",
    "cl_khr_extended_async_copies",
    "cl_khr_extended_bit_ops",
    "cl_khr_fp16",
    "cl_khr_fp64",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_il_program",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_khr_integer_dot_product",
    "cl_khr_kernel_clock",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_pci_bus_info",
    "cl_khr_select_fprounding_mode",
    "cl_khr_spirv_extended_debug_info",
    "cl_khr_spirv_linkonce_odr",
    "cl_khr_spirv_no_integer_wrap_decoration",
    "cl_khr_srgb_image_writes",
    "cl_khr_subgroup_ballot",
    "cl_khr_subgroup_clustered_reduce",
    "cl_khr_subgroup_extended_types",
    "cl_khr_subgroup_named_barrier",
    "cl_khr_subgroup_non_uniform_arithmetic",
    "cl_khr_subgroup_non_uniform_vote",
    "cl_khr_subgroup_rotate",
    "cl_khr_subgroup_shuffle",
    "cl_khr_subgroup_shuffle_relative",
    "cl_khr_subgroups",
    "cl_khr_work_group_uniform_arithmetic",
    "cl_nv_compiler_options",
    "cl_nv_device_attribute_query",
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

// Those that all of these devices have.
NamedVersions own_extensions(std::span<const Device* const> devices) {
    NamedVersions list{named_version("cl_khr_icd"), named_version("cl_khr_create_command_queue"),
                       named_version("cl_khr_extended_versioning")};
    for (const Extension& extension : installed_extensions())
        if (std::ranges::all_of(devices, [&](const Device* device) { return extension.offered(*device); }))
            list.push_back(named_version(extension.name));
    return list;
}

}  // namespace

NamedVersions platform_extensions() { return own_extensions(Platform::instance()->shown_devices()); }

NamedVersions device_extensions(const Device& device) {
    NamedVersions list = native_list(device, CL_DEVICE_EXTENSIONS_WITH_VERSION);
    if (list.empty()) {
        std::istringstream names(device.native_text(CL_DEVICE_EXTENSIONS));
        for (std::string name; names >> name;) list.push_back(named_version(name));
    }
    std::erase_if(list, [](const cl_name_version& extension) {
        return std::ranges::count(carried_extensions, std::string_view(extension.name)) == 0;
    });
    const NamedVersions own = own_extensions(std::array{&device});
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
