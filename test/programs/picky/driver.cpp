// Preloaded into the ranks, it gives their driver habits of others. Like NVIDIA's, it cannot make an executable
// with -cl-kernel-arg-info if a kernel has no arguments. Like Intel's, it tells of arguments only after a build from
// source.
#include <CL/cl.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <mutex>

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

namespace {

std::mutex mutex;
std::map<cl_program, bool> informative;

bool is_informative(cl_program program) {
    const std::lock_guard lock(mutex);
    return informative[program];
}

void note(cl_program program, bool has_information) {
    const std::lock_guard lock(mutex);
    informative[program] = has_information;
}

bool asks(cl_program program, const char* options) {
    size_t source_size = 0;
    clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, nullptr, &source_size);
    return source_size > 1 && options != nullptr && std::strstr(options, "-cl-kernel-arg-info") != nullptr;
}

bool is_refused(cl_program program) {
    std::array<cl_kernel, 16> kernels{};
    cl_uint count = 0;
    if (!is_informative(program) || clCreateKernelsInProgram(program, kernels.size(), kernels.data(), &count) != 0)
        return false;
    bool refused = false;
    for (cl_uint i = 0; i < count; ++i) {
        cl_uint arguments = 0;
        clGetKernelInfo(kernels[i], CL_KERNEL_NUM_ARGS, sizeof arguments, &arguments, nullptr);
        refused = refused || arguments == 0;
        clReleaseKernel(kernels[i]);
    }
    return refused;
}

using Notify = void(CL_CALLBACK*)(cl_program, void*);

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id* devices, const char* options,
                      Notify notify, void* data) {
    note(program, asks(program, options));
    const cl_int status = REAL(clBuildProgram)(program, count, devices, options, notify, data);
    return status == CL_SUCCESS && is_refused(program) ? CL_BUILD_PROGRAM_FAILURE : status;
}

cl_int clCompileProgram(cl_program program, cl_uint count, const cl_device_id* devices, const char* options,
                        cl_uint header_count, const cl_program* headers, const char** names, Notify notify,
                        void* data) {
    note(program, asks(program, options));
    return REAL(clCompileProgram)(program, count, devices, options, header_count, headers, names, notify, data);
}

cl_program clLinkProgram(cl_context context, cl_uint count, const cl_device_id* devices, const char* options,
                         cl_uint input_count, const cl_program* inputs, Notify notify, void* data, cl_int* status) {
    cl_program linked =
        REAL(clLinkProgram)(context, count, devices, options, input_count, inputs, notify, data, status);
    note(linked, std::any_of(inputs, inputs + input_count, is_informative));
    if (*status == CL_SUCCESS && is_refused(linked)) *status = CL_LINK_PROGRAM_FAILURE;
    return linked;
}

cl_int clGetKernelArgInfo(cl_kernel kernel, cl_uint index, cl_kernel_arg_info query, size_t capacity, void* value,
                          size_t* size) {
    cl_program program = nullptr;
    clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof(cl_program), static_cast<void*>(&program), nullptr);
    if (!is_informative(program)) return CL_KERNEL_ARG_INFO_NOT_AVAILABLE;
    return REAL(clGetKernelArgInfo)(kernel, index, query, capacity, value, size);
}

// Also like NVIDIA's, it does not look at the size of a buffer with no value.
cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
    const cl_int status = REAL(clSetKernelArg)(kernel, index, size, value);
    return status != CL_SUCCESS && value == nullptr ? REAL(clSetKernelArg)(kernel, index, sizeof(cl_mem), nullptr)
                                                    : status;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
