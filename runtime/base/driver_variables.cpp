#include "runtime/base/driver_variables.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

namespace flotilla {
namespace {

// How their names begin. Plain CUDA_ and GPU_ would take in those of toolkits and schedulers.
constexpr std::array driver_prefixes{
    "AMD_OCL_",
    "CL_CONFIG_",
    "CUDA_CACHE_",
    "CUDA_DEVICE_",
    "CUDA_FORCE_",
    "CUDA_VISIBLE_DEVICES=",
    "GPU_DEVICE_ORDINAL=",
    "GPU_FORCE_",
    "GPU_MAX_",
    "GPU_SINGLE_",
    "GPU_USE_",
    "HSA_",
    "IGC_",
    "NEO_CACHE_",
    "POCL_",
    "ROCR_",
    "RUSTICL_",
    "ZE_AFFINITY_MASK=",
};

}  // namespace

std::map<std::string, std::string> driver_variables() {
    std::map<std::string, std::string> found;
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
        const std::string_view assignment = *entry;
        const size_t equals = assignment.find('=');
        const auto begins = [&](const char* prefix) { return assignment.starts_with(prefix); };
        if (equals != std::string_view::npos && std::ranges::any_of(driver_prefixes, begins))
            found.emplace(assignment.substr(0, equals), assignment.substr(equals + 1));
    }
    return found;
}

}  // namespace flotilla
