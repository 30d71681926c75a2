// Each mistake gets the spec's error code from the call that made it, and harms nothing.
#include <atomic>

#include "opencl.hpp"

namespace flotilla::testing {
namespace {

// A live object of one type, passed as another.
template <class Wanted, class Actual>
Wanted posing_as(const Actual& handle) {
    return reinterpret_cast<Wanted>(*handle.address());
}

}  // namespace

TEST_CASE_METHOD(Rig, "null and wrong-typed handles are errors", "[errors]") {
    const Memory x = buffer(16);
    const Kernel add = kernel_of(code, "add");
    const size_t one = 1;
    cl_uint word = 0;
    for (cl_mem bad : {cl_mem{}, posing_as<cl_mem>(add)}) {
        CHECK(clEnqueueReadBuffer(a, bad, CL_TRUE, 0, 4, &word, 0, nullptr, nullptr) == CL_INVALID_MEM_OBJECT);
        CHECK(clEnqueueMigrateMemObjects(a, 1, &bad, 0, 0, nullptr, nullptr) == CL_INVALID_MEM_OBJECT);
        CHECK(clRetainMemObject(bad) == CL_INVALID_MEM_OBJECT);
    }
    for (cl_event bad : {cl_event{}, posing_as<cl_event>(x)}) {
        CHECK(clEnqueueMarkerWithWaitList(a, 1, &bad, nullptr) == CL_INVALID_EVENT_WAIT_LIST);
        CHECK(clWaitForEvents(1, &bad) == CL_INVALID_EVENT);
    }
    for (cl_kernel bad : {cl_kernel{}, posing_as<cl_kernel>(x)})
        CHECK(clEnqueueNDRangeKernel(a, bad, 1, nullptr, &one, &one, 0, nullptr, nullptr) == CL_INVALID_KERNEL);
    for (cl_device_id bad : {cl_device_id{}, posing_as<cl_device_id>(x)})
        CHECK(STATUS_OF(clCreateCommandQueue, context, bad, 0) == CL_INVALID_DEVICE);
    CHECK(clFinish(posing_as<cl_command_queue>(x)) == CL_INVALID_COMMAND_QUEUE);
    CHECK(STATUS_OF(clCreateBuffer, posing_as<cl_context>(a), 0, 4, nullptr) == CL_INVALID_CONTEXT);
    CHECK(STATUS_OF(clCreateKernel, posing_as<cl_program>(x), "add") == CL_INVALID_PROGRAM);
    CHECK(clRetainSampler(posing_as<cl_sampler>(x)) == CL_INVALID_SAMPLER);
    CHECK(clSetKernelArg(add, 0, sizeof(cl_mem), a.address()) == CL_INVALID_MEM_OBJECT);
}

TEST_CASE_METHOD(Rig, "objects of another context are refused", "[errors]") {
    const Cluster other;
    const Memory foreign = other.buffer(16), x = buffer(16);
    const Event foreign_event = other.user_event(), own_event = user_event();
    const Kernel add = kernel_of(code, "add");
    set_args(add, x, 1u);
    CHECK(clEnqueueCopyBuffer(a, foreign, x, 0, 0, 4, 0, nullptr, nullptr) == CL_INVALID_CONTEXT);
    CHECK(clEnqueueMarkerWithWaitList(a, 1, foreign_event.address(), nullptr) == CL_INVALID_CONTEXT);
    CHECK(clEnqueueTask(other.queues[0], add, 0, nullptr, nullptr) == CL_INVALID_CONTEXT);
    const cl_event both[] = {own_event, foreign_event};
    for (cl_event event : both) CL(clSetUserEventStatus(event, CL_COMPLETE));
    CHECK(clWaitForEvents(2, both) == CL_INVALID_CONTEXT);
}

TEST_CASE_METHOD(Rig, "mistakes in making memory objects", "[errors]") {
    cl_uint word = 0;
    CHECK(STATUS_OF(clCreateBuffer, context, 0, 0, nullptr) == CL_INVALID_BUFFER_SIZE);
    CHECK(STATUS_OF(clCreateBuffer, context, 0, SIZE_MAX, nullptr) == CL_INVALID_BUFFER_SIZE);
    CHECK(STATUS_OF(clCreateBuffer, context, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 4, nullptr) == CL_INVALID_VALUE);
    CHECK(STATUS_OF(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, 4, nullptr) == CL_INVALID_HOST_PTR);
    CHECK(STATUS_OF(clCreateBuffer, context, 0, 4, &word) == CL_INVALID_HOST_PTR);

    const size_t unit = sub_buffer_alignment(*this);
    const Memory parent = buffer(2 * unit, CL_MEM_READ_ONLY);
    const auto part = [](cl_mem of, cl_mem_flags flags, cl_buffer_region region) {
        return STATUS_OF(clCreateSubBuffer, of, flags, CL_BUFFER_CREATE_TYPE_REGION, &region);
    };
    CHECK(part(parent, 0, {1, 4}) == CL_MISALIGNED_SUB_BUFFER_OFFSET);
    CHECK(part(parent, 0, {unit, unit + 1}) == CL_INVALID_VALUE);
    CHECK(part(parent, 0, {unit, SIZE_MAX}) == CL_INVALID_VALUE);
    CHECK(part(parent, 0, {0, 0}) == CL_INVALID_BUFFER_SIZE);
    CHECK(part(parent, CL_MEM_WRITE_ONLY, {0, 4}) == CL_INVALID_VALUE);
    CHECK(part(sub_buffer(parent, 0, unit), 0, {0, 4}) == CL_INVALID_MEM_OBJECT);

    const cl_image_format good{CL_RGBA, CL_FLOAT}, senseless{CL_RGBA, 1};
    const cl_image_desc small{CL_MEM_OBJECT_IMAGE2D, 4, 4}, wide{CL_MEM_OBJECT_IMAGE2D, size_t{1} << 30, 4};
    CHECK(STATUS_OF(clCreateImage, context, 0, &senseless, &small, nullptr) == CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
    CHECK(STATUS_OF(clCreateImage, context, 0, &good, nullptr, nullptr) == CL_INVALID_IMAGE_DESCRIPTOR);
    CHECK(STATUS_OF(clCreateImage, context, 0, &good, &wide, nullptr) == CL_INVALID_IMAGE_SIZE);
}

TEST_CASE_METHOD(Rig, "mistakes in transfers leave the buffer as it was", "[errors]") {
    const Words before{1, 2, 3, 4};
    const Memory x = buffer_of(before), hidden = buffer(16, CL_MEM_HOST_NO_ACCESS);
    Words host(8);
    const auto write_at = [&](cl_mem to, size_t offset, size_t bytes, const void* from) {
        return clEnqueueWriteBuffer(a, to, CL_TRUE, offset, bytes, from, 0, nullptr, nullptr);
    };
    CHECK(write_at(x, 4, 16, host.data()) == CL_INVALID_VALUE);
    CHECK(write_at(x, SIZE_MAX, 2, host.data()) == CL_INVALID_VALUE);
    CHECK(write_at(x, 0, 4, nullptr) == CL_INVALID_VALUE);
    CHECK(write_at(hidden, 0, 4, host.data()) == CL_INVALID_OPERATION);
    CHECK(clEnqueueCopyBuffer(a, x, x, 0, 4, 8, 0, nullptr, nullptr) == CL_MEM_COPY_OVERLAP);
    CHECK(clEnqueueCopyBuffer(a, sub_buffer(x, 0, 16), sub_buffer(x, 0, 12), 0, 4, 8, 0, nullptr, nullptr) ==
          CL_MEM_COPY_OVERLAP);
    CHECK(clEnqueueFillBuffer(a, x, host.data(), 3, 0, 12, 0, nullptr, nullptr) == CL_INVALID_VALUE);
    CHECK(clEnqueueFillBuffer(a, x, host.data(), 4, 2, 4, 0, nullptr, nullptr) == CL_INVALID_VALUE);
    CHECK(STATUS_OF(clEnqueueMapBuffer, a, x, CL_TRUE, CL_MAP_READ, 8, 12, 0, nullptr, nullptr) == CL_INVALID_VALUE);
    CHECK(clEnqueueUnmapMemObject(a, x, host.data(), 0, nullptr, nullptr) == CL_INVALID_VALUE);
    CHECK(clEnqueueCopyBuffer(a, hidden, x, 0, 0, 4, 1, nullptr, nullptr) == CL_INVALID_EVENT_WAIT_LIST);

    const size_t corner[] = {0, 0, 0}, region[] = {8, 2, 1};
    for (size_t row_pitch : {size_t{4}, size_t{12}, SIZE_MAX})
        CHECK(clEnqueueWriteBufferRect(a, x, CL_TRUE, corner, corner, region, row_pitch, 0, 0, 0, host.data(), 0,
                                       nullptr, nullptr) == CL_INVALID_VALUE);
    CHECK(contents(b, x) == before);
}

TEST_CASE_METHOD(Rig, "mistakes with kernels are found before anything runs", "[errors]") {
    const Memory x = buffer_of(Words{1});
    const Kernel add = kernel_of(code, "add");
    const cl_ulong wide = 1;
    const auto start = [&](cl_uint dimensions, size_t global, size_t local) {
        const size_t globals[] = {global, 1, 1, 1}, locals[] = {local, 1, 1, 1};
        return clEnqueueNDRangeKernel(b, add, dimensions, nullptr, globals, locals, 0, nullptr, nullptr);
    };
    CHECK(STATUS_OF(clCreateKernel, code, "absent") == CL_INVALID_KERNEL_NAME);
    CHECK(clBuildProgram(code, 0, nullptr, "", nullptr, nullptr) == CL_INVALID_OPERATION);
    CHECK(clSetKernelArg(add, 2, 4, &wide) == CL_INVALID_ARG_INDEX);
    CHECK(clSetKernelArg(add, 1, 8, &wide) == CL_INVALID_ARG_SIZE);
    CHECK(clSetKernelArg(add, 0, 4, x.address()) == CL_INVALID_ARG_SIZE);
    CHECK(clSetKernelArg(add, 1, 4, nullptr) == CL_INVALID_ARG_VALUE);
    CHECK(start(1, 1, 1) == CL_INVALID_KERNEL_ARGS);
    set_args(add, x, 1u);
    CHECK(start(0, 1, 1) == CL_INVALID_WORK_DIMENSION);
    CHECK(start(4, 1, 1) == CL_INVALID_WORK_DIMENSION);
    CHECK(start(1, 3, 2) == CL_INVALID_WORK_GROUP_SIZE);
    CHECK(contents(b, x) == Words{1});
}

TEST_CASE_METHOD(Rig, "mistakes with events and queries", "[errors]") {
    const Event gate = user_event(), done = apply(a, "set", buffer(4), 1u);
    wait({done});
    cl_ulong answer = 0;
    CHECK(clSetUserEventStatus(done, CL_COMPLETE) == CL_INVALID_EVENT);
    CHECK(clSetUserEventStatus(gate, CL_RUNNING) == CL_INVALID_VALUE);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE) == CL_SUCCESS);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE) == CL_INVALID_OPERATION);
    CHECK(clSetEventCallback(done, CL_COMPLETE, nullptr, nullptr) == CL_INVALID_VALUE);
    CHECK(clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_END, 8, &answer, nullptr) ==
          CL_PROFILING_INFO_NOT_AVAILABLE);
    CHECK(clGetDeviceInfo(device_b, CL_DEVICE_GLOBAL_MEM_SIZE, 4, &answer, nullptr) == CL_INVALID_VALUE);
    CHECK(clGetDeviceInfo(device_b, CL_MEM_SIZE, 8, &answer, nullptr) == CL_INVALID_VALUE);
}

TEST_CASE_METHOD(Rig, "optional features that are not carried answer as absent", "[errors]") {
    CHECK((info<cl_bitfield>(clGetDeviceInfo, device_b, CL_DEVICE_SVM_CAPABILITIES) &
           (CL_DEVICE_SVM_FINE_GRAIN_SYSTEM | CL_DEVICE_SVM_ATOMICS)) == 0);
    CHECK(clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS, 16, 0) == nullptr);
    CHECK(info<cl_bool>(clGetDeviceInfo, device_b, CL_DEVICE_PIPE_SUPPORT) == CL_FALSE);
    CHECK(STATUS_OF(clCreatePipe, context, 0, 4, 4, nullptr) == CL_INVALID_OPERATION);
    CHECK(info<cl_uint>(clGetDeviceInfo, device_b, CL_DEVICE_PARTITION_MAX_SUB_DEVICES) == 0);
    CHECK(info<cl_device_exec_capabilities>(clGetDeviceInfo, device_b, CL_DEVICE_EXECUTION_CAPABILITIES) ==
          CL_EXEC_KERNEL);
    const auto nothing = [](void*) {};
    CHECK(clEnqueueNativeKernel(b, nothing, nullptr, 0, 0, nullptr, nullptr, 0, nullptr, nullptr) ==
          CL_INVALID_OPERATION);
}

TEST_CASE_METHOD(Rig, "the context's callback hears the reason for an error", "[errors]") {
    static std::atomic<size_t> reason_length{0};
    const auto hear = [](const char* reason, const void*, size_t, void*) { reason_length = std::strlen(reason); };
    const Context listening(CL_CREATE(clCreateContext, nullptr, 1, &device_b, hear, nullptr));
    CHECK(STATUS_OF(clCreateBuffer, listening, 0, 0, nullptr) == CL_INVALID_BUFFER_SIZE);
    CHECK(eventually([] { return reason_length > 0; }));
}

}  // namespace flotilla::testing
