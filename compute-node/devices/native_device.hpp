// A device of the native driver, opened by this rank.
#pragma once
#include <CL/cl.h>

#include <memory>

#include "runtime/protocol/devices.hpp"

namespace flotilla {

struct DriverRelease {
    void operator()(cl_context handle) const { clReleaseContext(handle); }
    void operator()(cl_command_queue handle) const { clReleaseCommandQueue(handle); }
    void operator()(cl_mem handle) const { clReleaseMemObject(handle); }
    void operator()(cl_sampler handle) const { clReleaseSampler(handle); }
    void operator()(cl_program handle) const { clReleaseProgram(handle); }
    void operator()(cl_kernel handle) const { clReleaseKernel(handle); }
    void operator()(cl_event handle) const { clReleaseEvent(handle); }
};

// Owns one reference to a driver object.
template <class Handle>
using Native = std::unique_ptr<std::remove_pointer_t<Handle>, DriverRelease>;

struct NativeDevice {
    cl_device_id id{};
    Native<cl_context> context;  // of this device alone
    DeviceFacts facts;
};

}  // namespace flotilla
