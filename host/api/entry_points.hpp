// How entry points reach the loader. Each file defines its own in an anonymous namespace, under their OpenCL names,
// and puts them into the table in its add_..._calls function.
#pragma once
#include <map>
#include <string>
#include <vector>

#include "host/objects/handle.hpp"

namespace flotilla::api {

// An extension that Flotilla itself provides. The platform lists those that every device has.
struct Extension {
    std::string name;
    std::map<std::string, void*> functions;
    bool (*offered)(const Device& device) = [](const Device&) { return true; };
};

// Fills `dispatch_table`. Call it once, before any handle is given out.
void install_entry_points(std::vector<Extension> extensions);
const std::vector<Extension>& installed_extensions();

// clGetPlatformIDs, clGetPlatformInfo, clGetDeviceIDs, clGetDeviceInfo, clRetainDevice and clReleaseDevice.
void add_platform_calls(cl_icd_dispatch& table);
// All that takes or makes a program, and unloading the compiler.
void add_program_calls(cl_icd_dispatch& table);
// All that takes or makes a kernel, SVM aside.
void add_kernel_calls(cl_icd_dispatch& table);

void add_context_calls(cl_icd_dispatch& table);
void add_queue_calls(cl_icd_dispatch& table);
void add_event_calls(cl_icd_dispatch& table);
void add_memory_calls(cl_icd_dispatch& table);
void add_buffer_calls(cl_icd_dispatch& table);
void add_buffer_command_calls(cl_icd_dispatch& table);
void add_image_calls(cl_icd_dispatch& table);
void add_image_command_calls(cl_icd_dispatch& table);
void add_mapping_calls(cl_icd_dispatch& table);
void add_sampler_calls(cl_icd_dispatch& table);
// GL and EGL sharing, pipes, device-side queues, native kernels and sub-devices.
void add_absent_feature_calls(cl_icd_dispatch& table);

}  // namespace flotilla::api
