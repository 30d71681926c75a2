// What the ICD loaders look up in the library. All else is reached through the dispatch table.
#include "extensions/common/extensions.hpp"

namespace {

const cl_icd_dispatch& installed_table() {
    static const cl_icd_dispatch& table = []() -> const cl_icd_dispatch& {
        using namespace flotilla::api;
        lowerings = {&shared_allocations()};
        install_entry_points({placement_extension(), collectives_extension(), split_extension(),
                              shared_memory_extension(), usm_extension()});
        add_svm_calls(dispatch_table);
        return dispatch_table;
    }();
    return table;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

[[gnu::visibility("default")]] void* clGetExtensionFunctionAddress(const char* name) {
    return installed_table().clGetExtensionFunctionAddress(name);
}

[[gnu::visibility("default")]] cl_int clIcdGetPlatformIDsKHR(cl_uint capacity, cl_platform_id* platforms,
                                                             cl_uint* count) {
    void* address = installed_table().clGetExtensionFunctionAddress("clIcdGetPlatformIDsKHR");
    return reinterpret_cast<decltype(&clIcdGetPlatformIDsKHR)>(address)(capacity, platforms, count);
}

[[gnu::visibility("default")]] cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info query,
                                                        size_t capacity, void* value, size_t* size_result) {
    return installed_table().clGetPlatformInfo(platform, query, capacity, value, size_result);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
