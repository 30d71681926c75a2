// Queues, and the commands that only order others.
#include "host/api/call.hpp"
#include "host/api/entry_points.hpp"
#include "host/api/info.hpp"
#include "host/api/properties.hpp"
#include "host/objects/queue.hpp"

namespace flotilla::api {
namespace {

constexpr cl_command_queue_properties host_queue_bits =
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

void check_queue_bits(cl_command_queue_properties bits) {
    require((bits & ~host_queue_bits) == 0, CL_INVALID_VALUE, "the queue properties {:#x} are not valid", bits);
}

cl_command_queue clCreateCommandQueue(cl_context context_handle, cl_device_id device_handle,
                                      cl_command_queue_properties bits, cl_int* status) {
    return api_create(status, [&] {
        Context& context = object(context_handle);
        Device& device = context.device(device_handle);
        check_queue_bits(bits);
        return std::make_shared<Queue>(context, device, bits, std::vector<cl_queue_properties>{})->retain();
    });
}

cl_command_queue clCreateCommandQueueWithProperties(cl_context context_handle, cl_device_id device_handle,
                                                    const cl_queue_properties* properties, cl_int* status) {
    return api_create(status, [&] {
        Context& context = object(context_handle);
        Device& device = context.device(device_handle);
        cl_command_queue_properties bits = 0;
        bool sized = false;
        auto list =
            read_properties(properties, CL_INVALID_VALUE, [&](cl_queue_properties name, cl_queue_properties value) {
                if (name == CL_QUEUE_PROPERTIES) bits = value;
                else if (name == CL_QUEUE_SIZE) sized = true;
                else return false;
                return true;
            });
        constexpr cl_command_queue_properties on_device = CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
        require((bits & ~cl_bitfield{CL_QUEUE_ON_DEVICE_DEFAULT | CL_QUEUE_PROFILING_ENABLE}) != on_device,
                CL_INVALID_QUEUE_PROPERTIES, "Flotilla has no device-side queues");
        check_queue_bits(bits);
        require(!sized, CL_INVALID_VALUE, "only a device-side queue has a size");
        return std::make_shared<Queue>(context, device, bits, std::move(list))->retain();
    });
}

cl_int clGetCommandQueueInfo(cl_command_queue handle, cl_command_queue_info query, size_t capacity, void* value,
                             size_t* size_result) {
    return api_call([&] {
        const Queue& queue = object(handle);
        const Info info{capacity, value, size_result};
        switch (query) {
            case CL_QUEUE_CONTEXT:
                return info.value<cl_context>(queue.context().handle());
            case CL_QUEUE_DEVICE:
                return info.value<cl_device_id>(queue.device().handle());
            case CL_QUEUE_REFERENCE_COUNT:
                return info.value<cl_uint>(queue.reference_count());
            case CL_QUEUE_PROPERTIES:
                return info.value<cl_command_queue_properties>(queue.properties());
            case CL_QUEUE_PROPERTIES_ARRAY:
                return info.list(queue.property_list());
            case CL_QUEUE_DEVICE_DEFAULT:
                return info.value<cl_command_queue>(nullptr);
            case CL_QUEUE_SIZE:
                fail(CL_INVALID_COMMAND_QUEUE, "only a device-side queue has a size");
            default:
                unknown_query(query);
        }
    });
}

cl_int clSetCommandQueueProperty(cl_command_queue handle, cl_command_queue_properties bits, cl_bool enable,
                                 cl_command_queue_properties* old_bits) {
    return api_call([&] {
        Queue& queue = object(handle);
        check_queue_bits(bits);
        const cl_command_queue_properties before = queue.change_properties(bits, enable != CL_FALSE);
        if (old_bits != nullptr) *old_bits = before;
    });
}

// Commands are sent as they are enqueued.
cl_int clFlush(cl_command_queue handle) {
    return api_call([&] { object(handle); });
}

cl_int clFinish(cl_command_queue handle) {
    return api_call([&] {
        const Queue& queue = object(handle);
        const Status status = session().finish(queue.lane());
        require(status == CL_SUCCESS, status, "a command in the queue failed");
    });
}

void enqueue_marker(Queue& queue, cl_command_type type, const Events& events) {
    Submission submission;
    submission.tasks.push_back({queue.device().id(), task::Marker{}});
    submission.after_all = events.wait_count == 0;
    // In an in-order queue a barrier adds nothing, and need not make each device wait for all.
    submission.barrier = type == CL_COMMAND_BARRIER && !queue.in_order();
    queue.enqueue(type, std::move(submission), events);
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue handle, cl_uint wait_count, const cl_event* waits,
                                   cl_event* event) {
    return api_call([&] { enqueue_marker(object(handle), CL_COMMAND_MARKER, {wait_count, waits, event}); });
}

cl_int clEnqueueBarrierWithWaitList(cl_command_queue handle, cl_uint wait_count, const cl_event* waits,
                                    cl_event* event) {
    return api_call([&] { enqueue_marker(object(handle), CL_COMMAND_BARRIER, {wait_count, waits, event}); });
}

cl_int clEnqueueMarker(cl_command_queue handle, cl_event* event) {
    return api_call([&] {
        Queue& queue = object(handle);
        require(event != nullptr, CL_INVALID_VALUE, "there is no place for the event");
        enqueue_marker(queue, CL_COMMAND_MARKER, {0, nullptr, event});
    });
}

cl_int clEnqueueBarrier(cl_command_queue handle) {
    return api_call([&] { enqueue_marker(object(handle), CL_COMMAND_BARRIER, {}); });
}

cl_int clEnqueueWaitForEvents(cl_command_queue handle, cl_uint count, const cl_event* events) {
    return api_call([&] {
        Queue& queue = object(handle);
        require(count > 0 && events != nullptr, CL_INVALID_VALUE, "no events are given");
        for (cl_event event : std::span(events, count)) object(event);
        enqueue_marker(queue, CL_COMMAND_BARRIER, {count, events, nullptr});
    });
}

}  // namespace

void add_queue_calls(cl_icd_dispatch& table) {
    table.clCreateCommandQueue = clCreateCommandQueue;
    table.clCreateCommandQueueWithProperties = clCreateCommandQueueWithProperties;
    table.clGetCommandQueueInfo = clGetCommandQueueInfo;
    table.clSetCommandQueueProperty = clSetCommandQueueProperty;
    table.clFlush = clFlush;
    table.clFinish = clFinish;
    table.clEnqueueMarkerWithWaitList = clEnqueueMarkerWithWaitList;
    table.clEnqueueBarrierWithWaitList = clEnqueueBarrierWithWaitList;
    table.clEnqueueMarker = clEnqueueMarker;
    table.clEnqueueBarrier = clEnqueueBarrier;
    table.clEnqueueWaitForEvents = clEnqueueWaitForEvents;
    table.clRetainCommandQueue = retain_call;
    table.clReleaseCommandQueue = release_call;
}

}  // namespace flotilla::api
