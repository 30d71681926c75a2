// Each bad argument of an extension's call gets its error.
#include <functional>

#include "extended_rig.hpp"

namespace flotilla::testing {
namespace {

// Good arguments for any collective of two, for a case to spoil.
struct CollectiveArguments {
    cl_uint count = 2;
    std::vector<cl_command_queue> queues;
    const cl_properties* properties = nullptr;
    std::vector<At> src, dst;
    size_t size = 8;
    cl_uint type = CL_ELEMENT_UINT_FLOTILLA, operation = CL_REDUCE_SUM_FLOTILLA;
    cl_uint wait_count = 0;
    const cl_event* waits = nullptr;
};

template <class T>
const T* or_null(const std::vector<T>& list) {
    return list.empty() ? nullptr : list.data();
}

using Statuses = std::vector<cl_int>;

Statuses try_reductions(const cl_functions_flotilla& fl, const CollectiveArguments& with) {
    Statuses statuses;
    for (const auto call : {fl.clEnqueueReduceBufferFLOTILLA, fl.clEnqueueAllReduceBufferFLOTILLA,
                            fl.clEnqueueReduceScatterBufferFLOTILLA, fl.clEnqueueScanBufferFLOTILLA})
        statuses.push_back(call(with.count, or_null(with.queues), with.properties, or_null(with.src), or_null(with.dst),
                                with.size, with.type, with.operation, with.wait_count, with.waits, nullptr));
    return statuses;
}

Statuses try_collectives(const cl_functions_flotilla& fl, const CollectiveArguments& with) {
    Statuses statuses = try_reductions(fl, with);
    for (const auto call :
         {fl.clEnqueueBroadcastBufferFLOTILLA, fl.clEnqueueScatterBufferFLOTILLA, fl.clEnqueueGatherBufferFLOTILLA,
          fl.clEnqueueAllGatherBufferFLOTILLA, fl.clEnqueueAllToAllBufferFLOTILLA})
        statuses.push_back(call(with.count, or_null(with.queues), with.properties, or_null(with.src), or_null(with.dst),
                                with.size, with.wait_count, with.waits, nullptr));
    const std::vector<size_t> sizes(4, with.size);
    statuses.push_back(fl.clEnqueueAllToAllVBufferFLOTILLA(with.count, or_null(with.queues), with.properties,
                                                           or_null(with.src), or_null(with.dst), sizes.data(),
                                                           with.wait_count, with.waits, nullptr));
    return statuses;
}

Memory small_image(cl_context context) {
    const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT8};
    return Memory(CL_CREATE(clCreateImage2D, context, 0, &format, 64, 64, 0, nullptr));
}

}  // namespace

TEST_CASE_METHOD(ExtendedRig, "every collective refuses each bad argument", "[arguments]") {
    const Cluster other;
    const Memory x = buffer(512), y = buffer(512), foreign = other.buffer(512), image = small_image(context);
    const Event foreign_event = other.user_event();
    const cl_properties unknown[] = {CL_MEM_SPANNING_FLOTILLA, CL_TRUE, 0}, none[] = {0};
    const CollectiveArguments good{
        .queues = {a, b}, .src = {{x, 0}, {x, 128}, {x, 256}, {x, 384}}, .dst = {{y, 0}, {y, 128}, {y, 256}, {y, 384}}};
    using Spoil = void(CollectiveArguments&);
    const auto all = [&](const std::function<Spoil>& spoil, auto attempt) {
        CollectiveArguments with = good;
        spoil(with);
        Statuses statuses = attempt(fl, with);
        statuses.erase(std::unique(statuses.begin(), statuses.end()), statuses.end());
        return statuses;
    };
#define ALL_GIVE(status, change) CHECK(all([&](auto& with) { change; }, try_collectives) == Statuses{status})
#define REDUCTIONS_GIVE(status, change) CHECK(all([&](auto& with) { change; }, try_reductions) == Statuses{status})
    ALL_GIVE(CL_SUCCESS, with.properties = none);
    ALL_GIVE(CL_SUCCESS, with.size = 0);
    ALL_GIVE(CL_INVALID_VALUE, with.count = 0);
    ALL_GIVE(CL_INVALID_VALUE, with.queues.clear());
    ALL_GIVE(CL_INVALID_COMMAND_QUEUE, with.queues[1] = nullptr);
    ALL_GIVE(CL_INVALID_CONTEXT, with.queues[1] = other.queues[0]);
    ALL_GIVE(CL_INVALID_PROPERTY, with.properties = unknown);
    ALL_GIVE(CL_INVALID_VALUE, with.src.clear());
    ALL_GIVE(CL_INVALID_VALUE, with.dst.clear());
    ALL_GIVE(CL_INVALID_MEM_OBJECT, with.src[0].buffer = nullptr);
    ALL_GIVE(CL_INVALID_MEM_OBJECT, with.dst[0].buffer = image);
    ALL_GIVE(CL_INVALID_CONTEXT, with.dst[0].buffer = foreign);
    ALL_GIVE(CL_INVALID_VALUE, with.src[0].offset = 508);
    ALL_GIVE(CL_INVALID_VALUE, with.dst[0].offset = SIZE_MAX - 3);
    ALL_GIVE(CL_INVALID_VALUE, with.size = SIZE_MAX / 2 + 2);
    ALL_GIVE(CL_MEM_COPY_OVERLAP, (with.dst[0] = {x, 4}));
    ALL_GIVE(CL_INVALID_EVENT_WAIT_LIST, with.wait_count = 1);
    ALL_GIVE(CL_INVALID_CONTEXT, (with.wait_count = 1, with.waits = foreign_event.address()));
    REDUCTIONS_GIVE(CL_INVALID_VALUE, with.type = CL_REDUCE_SUM_FLOTILLA);
    REDUCTIONS_GIVE(CL_INVALID_VALUE, with.operation = CL_REDUCE_MAX_FLOTILLA + 1);
    REDUCTIONS_GIVE(CL_INVALID_VALUE, with.src[1].offset += 2);
    REDUCTIONS_GIVE(CL_INVALID_VALUE, with.size = SIZE_MAX / 4 + 2);

    const cl_command_queue* two = good.queues.data();
    const At twice[] = {{y, 0}, {y, 0}}, swapped[] = {good.src[1], good.src[0]};
    const At* src = good.src.data();
    CHECK(fl.clEnqueueScatterBufferFLOTILLA(2, two, nullptr, src, twice, 8, NO_EVENTS) == CL_MEM_COPY_OVERLAP);
    CHECK(fl.clEnqueueAllToAllBufferFLOTILLA(2, two, nullptr, src, src, 8, NO_EVENTS) == CL_MEM_COPY_OVERLAP);
    CHECK(fl.clEnqueueScanBufferFLOTILLA(2, two, nullptr, src, swapped, 2, good.type, good.operation, NO_EVENTS) ==
          CL_MEM_COPY_OVERLAP);
    CHECK(fl.clEnqueueAllToAllVBufferFLOTILLA(2, two, nullptr, src, good.dst.data(), nullptr, NO_EVENTS) ==
          CL_INVALID_VALUE);
    CHECK(clFinish(a) == CL_SUCCESS);
}

TEST_CASE_METHOD(ExtendedRig, "placement refuses each bad argument", "[arguments]") {
    const Context narrow(CL_CREATE(clCreateContext, nullptr, 1, &device_a, nullptr, nullptr));
    const Queue narrow_queue(CL_CREATE(clCreateCommandQueue, narrow, device_a, 0));
    const Memory x = buffer(64), foreign(CL_CREATE(clCreateBuffer, narrow, 0, 64, nullptr)),
                 image = small_image(context);
    const auto place_call = fl.clEnqueuePlaceBufferFLOTILLA;
    CHECK(place_call(nullptr, x, 0, 64, 1, &device_a, 0, NO_EVENTS) == CL_INVALID_COMMAND_QUEUE);
    CHECK(place_call(a, image, 0, 64, 1, &device_a, 0, NO_EVENTS) == CL_INVALID_MEM_OBJECT);
    CHECK(place_call(a, foreign, 0, 64, 1, &device_a, 0, NO_EVENTS) == CL_INVALID_CONTEXT);
    CHECK(place_call(a, x, 1, 64, 1, &device_a, 0, NO_EVENTS) == CL_INVALID_VALUE);
    CHECK(place_call(a, x, 0, 64, 0, &device_a, 0, NO_EVENTS) == CL_INVALID_VALUE);
    CHECK(place_call(a, x, 0, 64, 1, nullptr, 0, NO_EVENTS) == CL_INVALID_VALUE);
    CHECK(place_call(narrow_queue, foreign, 0, 64, 1, &device_b, 0, NO_EVENTS) == CL_INVALID_DEVICE);
    CHECK(place_call(a, x, 0, 64, 1, &device_a, 0, 1, nullptr, nullptr) == CL_INVALID_EVENT_WAIT_LIST);
    CHECK(place(x, {device_a}, 1 << 20) == CL_INVALID_VALUE);
    CHECK(place(x, {device_a}, CL_PLACE_PIN_FLOTILLA | CL_PLACE_UNPIN_FLOTILLA) == CL_INVALID_VALUE);

    CHECK(fl.clEnqueueEvictBufferFLOTILLA(nullptr, x, 0, 64, 0, NO_EVENTS) == CL_INVALID_COMMAND_QUEUE);
    CHECK(fl.clEnqueueEvictBufferFLOTILLA(a, nullptr, 0, 64, 0, NO_EVENTS) == CL_INVALID_MEM_OBJECT);
    CHECK(fl.clEnqueueEvictBufferFLOTILLA(a, x, 64, 1, 0, NO_EVENTS) == CL_INVALID_VALUE);
    CHECK(fl.clEnqueueEvictBufferFLOTILLA(a, x, 0, 64, CL_PLACE_PIN_FLOTILLA, NO_EVENTS) == CL_INVALID_VALUE);

    size_t valid = 0;
    CHECK(fl.clGetBufferResidencyFLOTILLA(image, 0, 64, device_a, &valid) == CL_INVALID_MEM_OBJECT);
    CHECK(fl.clGetBufferResidencyFLOTILLA(x, 0, 65, device_a, &valid) == CL_INVALID_VALUE);
    CHECK(fl.clGetBufferResidencyFLOTILLA(foreign, 0, 64, device_b, &valid) == CL_INVALID_DEVICE);
    CHECK(fl.clGetBufferResidencyFLOTILLA(x, 0, 64, device_a, nullptr) == CL_INVALID_VALUE);

    const Kernel add = kernel_of(code, "add");
    const auto promise = fl.clSetKernelArgAccessFLOTILLA;
    CHECK(promise(add, 0, CL_ACCESS_READ_FLOTILLA, 0, 4) == CL_INVALID_ARG_VALUE);
    set_args(add, x, 1u);
    CHECK(promise(nullptr, 0, CL_ACCESS_READ_FLOTILLA, 0, 4) == CL_INVALID_KERNEL);
    CHECK(promise(add, 2, CL_ACCESS_READ_FLOTILLA, 0, 4) == CL_INVALID_ARG_INDEX);
    CHECK(promise(add, 1, CL_ACCESS_READ_FLOTILLA, 0, 4) == CL_INVALID_ARG_VALUE);
    CHECK(promise(add, 0, CL_ACCESS_READ_FLOTILLA | CL_ACCESS_OVERWRITE_FLOTILLA, 0, 4) == CL_INVALID_VALUE);
    CHECK(promise(add, 0, CL_ACCESS_READ_FLOTILLA, 62, 4) == CL_INVALID_VALUE);

    const cl_mem_properties unclear[] = {CL_MEM_SPANNING_FLOTILLA, 2, 0};
    CHECK(STATUS_OF(clCreateBufferWithProperties, context, unclear, 0, 64, nullptr) == CL_INVALID_PROPERTY);
}

TEST_CASE_METHOD(ExtendedRig, "shared allocations refuse each bad argument", "[arguments]") {
    const Cluster other;
    const SharedWords shared(*this, 1024);
    cl_uint* const words = shared;
    cl_uint plain = 0;
    const cl_properties unknown[] = {1, 1, 0};
    CHECK(STATUS_OF(fl.clSharedAllocFLOTILLA, nullptr, nullptr, 4) == CL_INVALID_CONTEXT);
    CHECK(STATUS_OF(fl.clSharedAllocFLOTILLA, context, unknown, 4) == CL_INVALID_PROPERTY);
    CHECK(STATUS_OF(fl.clSharedAllocFLOTILLA, context, nullptr, 0) == CL_INVALID_BUFFER_SIZE);
    CHECK(STATUS_OF(fl.clSharedAllocFLOTILLA, context, nullptr, SIZE_MAX) == CL_INVALID_BUFFER_SIZE);

    CHECK(fl.clSharedFreeFLOTILLA(context, nullptr) == CL_SUCCESS);
    CHECK(fl.clSharedFreeFLOTILLA(nullptr, words) == CL_INVALID_CONTEXT);
    CHECK(fl.clSharedFreeFLOTILLA(other.context, words) == CL_INVALID_VALUE);
    CHECK(fl.clSharedFreeFLOTILLA(context, words + 1) == CL_INVALID_VALUE);
    CHECK(fl.clSharedFreeFLOTILLA(context, &plain) == CL_INVALID_VALUE);

    const Kernel add = kernel_of(code, "add");
    CHECK(fl.clSetKernelArgSharedFLOTILLA(nullptr, 0, words) == CL_INVALID_KERNEL);
    CHECK(fl.clSetKernelArgSharedFLOTILLA(add, 2, words) == CL_INVALID_ARG_INDEX);
    CHECK(fl.clSetKernelArgSharedFLOTILLA(add, 1, words) == CL_INVALID_ARG_VALUE);
    CHECK(fl.clSetKernelArgSharedFLOTILLA(add, 0, &plain) == CL_INVALID_ARG_VALUE);
    CHECK(fl.clSetKernelArgSharedFLOTILLA(add, 0, words + 1) == CL_MISALIGNED_SUB_BUFFER_OFFSET);

    CHECK(fl.clSharedTouchFLOTILLA(context, &plain, 4, CL_ACCESS_READ_FLOTILLA) == CL_INVALID_VALUE);
    CHECK(fl.clSharedTouchFLOTILLA(context, words + 1, 4096, CL_ACCESS_READ_FLOTILLA) == CL_INVALID_VALUE);
    CHECK(fl.clSharedTouchFLOTILLA(context, words, 4, 0) == CL_INVALID_VALUE);

    CHECK(STATUS_OF(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, 4, words) == CL_INVALID_HOST_PTR);
    CHECK(clEnqueueReadBuffer(a, buffer(8192), CL_TRUE, 0, 8192, words, NO_EVENTS) == CL_INVALID_VALUE);

    void* freed = CL_CREATE(fl.clSharedAllocFLOTILLA, context, nullptr, 4);
    set_args(add, cl_mem{}, 1u);
    CL(fl.clSetKernelArgSharedFLOTILLA(add, 0, freed));
    CL(fl.clSharedFreeFLOTILLA(context, freed));
    CHECK(fl.clSharedFreeFLOTILLA(context, freed) == CL_INVALID_VALUE);
    CHECK(clEnqueueTask(a, add, NO_EVENTS) != CL_SUCCESS);
}

}  // namespace flotilla::testing
