#pragma once
#include <map>
#include <string>

namespace flotilla {

// Those of this process's environment variables that configure an OpenCL driver.
std::map<std::string, std::string> driver_variables();

}  // namespace flotilla
