#include "runtime/base/error.hpp"

#include <cerrno>
#include <system_error>

namespace flotilla {

void throw_error(Status status, fmt::string_view reason, fmt::format_args arguments) {
    throw Error(status, format_text(reason, arguments));
}

long check_system(long result, std::string_view doing) {
    if (result < 0) fail(CL_OUT_OF_HOST_MEMORY, "cannot {}: {}", doing, std::generic_category().message(errno));
    return result;
}

}  // namespace flotilla
