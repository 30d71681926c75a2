#pragma once
#include <map>
#include <string>

namespace flotilla::launcher {

using Environment = std::map<std::string, std::string>;

Environment own_environment();

// Empty if it is not set.
std::string lookup(const Environment& environment, const std::string& name);

}  // namespace flotilla::launcher
