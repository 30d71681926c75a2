#include "host/api/call.hpp"

#include "host/objects/context.hpp"
#include "runtime/base/log.hpp"

namespace flotilla::api {
namespace {

Status tell_failure(const char* call, Status status, const char* reason) noexcept {
    try {
        const std::string line = text("{} returned {}: {}", call, status, reason);
        log(LogLevel::error, "{}", line);
        if (calling_context != nullptr) calling_context->report(line);
    } catch (...) {
        return status;  // with no memory even for the reason, the code must do
    }
    return status;
}

}  // namespace

Status report_failure(const char* call) noexcept {
    try {
        throw;
    } catch (const Error& error) {
        return tell_failure(call, error.status(), error.what());
    } catch (const std::bad_alloc&) {
        return tell_failure(call, CL_OUT_OF_HOST_MEMORY, "out of memory");
    } catch (const std::exception& error) {
        return tell_failure(call, CL_OUT_OF_RESOURCES, error.what());
    } catch (...) {
        return tell_failure(call, CL_OUT_OF_RESOURCES, "a callback threw an exception");
    }
}

}  // namespace flotilla::api
