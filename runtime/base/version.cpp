#include "runtime/base/version.hpp"

#include "source_digest.hpp"

namespace flotilla {

std::string version() { return FLOTILLA_VERSION; }

std::string build_name() { return FLOTILLA_VERSION "+" FLOTILLA_SOURCE_DIGEST; }

}  // namespace flotilla
