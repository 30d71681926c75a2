#pragma once
#include <string>

namespace flotilla {

// Such as "0.1.0".
std::string version();

// The version with a digest of the sources, such as "0.1.0+3fa9c2e81b07". Processes that differ in it refuse each
// other.
std::string build_name();

}  // namespace flotilla
