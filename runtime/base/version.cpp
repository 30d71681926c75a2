#include "runtime/base/version.hpp"

namespace flotilla {

std::string version() { return FLOTILLA_VERSION; }

}  // namespace flotilla
