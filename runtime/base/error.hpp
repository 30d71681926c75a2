// Errors are thrown with an OpenCL code and a reason, and caught once: at an entry point, a step or a frame.
#pragma once
#include <CL/cl.h>

#include <stdexcept>

#include "runtime/base/text.hpp"

namespace flotilla {

// CL_SUCCESS (which equals CL_COMPLETE) or an error code.
using Status = cl_int;

// The status of whatever needed a rank that is gone.
constexpr Status status_lost = CL_OUT_OF_RESOURCES;

class Error : public std::runtime_error {
public:
    Error(Status status, const std::string& reason) : std::runtime_error(reason), status_(status) {}
    Status status() const { return status_; }

private:
    Status status_;
};

[[noreturn]] void throw_error(Status status, fmt::string_view reason, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void fail(Status status, fmt::format_string<Args...> reason, Args&&... arguments) {
    throw_error(status, unchecked(reason), fmt::make_format_args(arguments...));
}

template <class... Args>
void require(bool condition, Status status, fmt::format_string<Args...> reason, Args&&... arguments) {
    if (!condition) throw_error(status, unchecked(reason), fmt::make_format_args(arguments...));
}

// Returns a system call's result, or throws with errno's text if that is negative.
long check_system(long result, std::string_view doing);

// Throws if a call to the native driver failed.
inline void check_driver(Status status, const char* call) {
    require(status == CL_SUCCESS, status, "the driver's {} returned {}", call, status);
}

}  // namespace flotilla
