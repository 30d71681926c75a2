// The frame around every entry point: errors are thrown inside it and become a code, a log line and a callback here.
#pragma once
#include "host/objects/handle.hpp"

namespace flotilla::api {

// Gives the code of the exception in flight, and tells the log and the calling context's callback its reason.
Status report_failure(const char* call) noexcept;

template <class Body>
cl_int api_call(Body&& body, const char* call = __builtin_FUNCTION()) noexcept {
    // A callback may make calls of its own inside this one.
    const Context* const outer = std::exchange(calling_context, nullptr);
    Status status = CL_SUCCESS;
    try {
        body();
    } catch (...) {
        status = report_failure(call);
    }
    calling_context = outer;
    return status;
}

// For calls that return a handle or a pointer, which is null on failure.
template <class Body>
auto api_create(cl_int* status, Body&& body, const char* call = __builtin_FUNCTION()) noexcept {
    decltype(body()) result = nullptr;
    const Status outcome = api_call([&] { result = body(); }, call);
    if (status != nullptr) *status = outcome;
    return result;
}

// Every clRetain and clRelease call: `table.clRetainEvent = retain_call`.
template <class H>
cl_int retain_call(H* handle) {
    return api_call([&] { object(handle).retain(); }, "clRetain");
}

template <class H>
cl_int release_call(H* handle) {
    return api_call([&] { object(handle).release(); }, "clRelease");
}

}  // namespace flotilla::api
