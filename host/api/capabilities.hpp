// What the platform and its devices say that they can do: what the driver can, less what Flotilla does not carry.
#pragma once
#include <vector>

#include "host/objects/platform.hpp"

namespace flotilla::api {

using NamedVersions = std::vector<cl_name_version>;

// Those that every device has too.
NamedVersions platform_extensions();
NamedVersions device_extensions(const Device& device);
// Its name is the text of CL_DEVICE_OPENCL_C_VERSION.
cl_name_version default_language(const Device& device);
NamedVersions language_versions(const Device& device);
NamedVersions language_features(const Device& device);

// With a space between each two.
std::string joined_names(const NamedVersions& list);

}  // namespace flotilla::api
