#pragma once
#include <string>

namespace flotilla {

// Such as "0.1.0". Processes of different versions refuse each other.
std::string version();

}  // namespace flotilla
