// cl_flotilla_placement's functions. Its device queries and its buffer property are part of the core calls.
#include "extensions/common/arguments.hpp"
#include "extensions/common/extensions.hpp"
#include "host/api/call.hpp"
#include "host/objects/kernel.hpp"
#include "host/objects/memory.hpp"

namespace flotilla::api {
namespace {

void enqueue_placement(Queue& queue, cl_command_type type, std::string_view name, const Memory& buffer, Action&& action,
                       const Events& events) {
    Submission submission{.tasks = {{queue.device().id(), std::move(action)}}, .name = name, .roots = {buffer.root()}};
    queue.enqueue(type, std::move(submission), events);
}

cl_int clEnqueuePlaceBufferFLOTILLA(cl_command_queue queue_handle, cl_mem handle, size_t offset, size_t size,
                                    cl_uint device_count, const cl_device_id* devices, cl_bitfield flags,
                                    cl_uint wait_count, const cl_event* waits, cl_event* event) {
    return api_call([&] {
        Queue& queue = object(queue_handle);
        const Memory& buffer = buffer_in(queue.context(), handle);
        task::Place place{buffer.root()->id(), buffer.range(offset, size)};
        require(device_count > 0 && devices != nullptr, CL_INVALID_VALUE, "no devices are given");
        for (cl_device_id device : std::span(devices, device_count))
            place.devices.push_back(queue.context().device(device).id());

        constexpr cl_bitfield known =
            CL_PLACE_MOVE_FLOTILLA | CL_PLACE_PIN_FLOTILLA | CL_PLACE_UNPIN_FLOTILLA | CL_PLACE_DISCARD_FLOTILLA;
        require((flags & ~known) == 0, CL_INVALID_VALUE, "the placement flags {:#x} have unknown bits", flags);
        place.move = (flags & CL_PLACE_MOVE_FLOTILLA) != 0;
        place.pin = (flags & CL_PLACE_PIN_FLOTILLA) != 0;
        place.unpin = (flags & CL_PLACE_UNPIN_FLOTILLA) != 0;
        place.discard = (flags & CL_PLACE_DISCARD_FLOTILLA) != 0;
        require(!place.pin || !place.unpin, CL_INVALID_VALUE, "the flags both pin and unpin");
        enqueue_placement(queue, CL_COMMAND_PLACE_BUFFER_FLOTILLA, "place", buffer, std::move(place),
                          {wait_count, waits, event});
    });
}

cl_int clEnqueueEvictBufferFLOTILLA(cl_command_queue queue_handle, cl_mem handle, size_t offset, size_t size,
                                    cl_bitfield flags, cl_uint wait_count, const cl_event* waits, cl_event* event) {
    return api_call([&] {
        Queue& queue = object(queue_handle);
        const Memory& buffer = buffer_in(queue.context(), handle);
        require(flags == 0 || flags == CL_PLACE_DISCARD_FLOTILLA, CL_INVALID_VALUE,
                "an eviction's flags are 0 or CL_PLACE_DISCARD_FLOTILLA, not {:#x}", flags);
        const task::Evict evict{buffer.root()->id(), buffer.range(offset, size), flags != 0};
        enqueue_placement(queue, CL_COMMAND_EVICT_BUFFER_FLOTILLA, "evict", buffer, evict, {wait_count, waits, event});
    });
}

cl_int clGetBufferResidencyFLOTILLA(cl_mem handle, size_t offset, size_t size, cl_device_id device_handle,
                                    size_t* valid_bytes) {
    return api_call([&] {
        const Memory& buffer = buffer_in(object(handle).context(), handle);
        const Range range = buffer.range(offset, size);
        const Device& device = buffer.context().device(device_handle);
        require(valid_bytes != nullptr, CL_INVALID_VALUE, "there is no place for the answer");
        *valid_bytes = session().residency(*buffer.root(), range, device.member_ids());
    });
}

cl_int clSetKernelArgAccessFLOTILLA(cl_kernel handle, cl_uint index, cl_access_flotilla access, size_t offset,
                                    size_t size) {
    return api_call([&] {
        Kernel& kernel = object(handle);
        kernel.promise_access(index, checked_access(access), offset, size);
    });
}

}  // namespace

Extension placement_extension() {
    return {"cl_flotilla_placement",
            {FLOTILLA_FUNCTION(clEnqueuePlaceBufferFLOTILLA), FLOTILLA_FUNCTION(clEnqueueEvictBufferFLOTILLA),
             FLOTILLA_FUNCTION(clGetBufferResidencyFLOTILLA), FLOTILLA_FUNCTION(clSetKernelArgAccessFLOTILLA)}};
}

}  // namespace flotilla::api
