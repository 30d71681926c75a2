// Mapping and unmapping buffers and images.
#include "host/api/call.hpp"
#include "host/api/entry_points.hpp"
#include "host/api/geometry.hpp"
#include "host/api/mapping.hpp"
#include "host/objects/image_support.hpp"

namespace flotilla::api {
namespace {

Access checked_map_access(const Memory& memory, cl_map_flags flags) {
    const bool invalidates = flags == CL_MAP_WRITE_INVALIDATE_REGION;
    require(invalidates || (flags & ~cl_map_flags{CL_MAP_READ | CL_MAP_WRITE}) == 0, CL_INVALID_VALUE,
            "the map flags {:#x} are not valid", flags);
    if ((flags & CL_MAP_READ) != 0) memory.require_host_access(Access::read);
    if ((flags & ~cl_map_flags{CL_MAP_READ}) != 0) memory.require_host_access(Access::overwrite);
    if (invalidates) return Access::overwrite;
    return flags == CL_MAP_READ ? Access::read : Access::read_write;
}

Action map_action(Root& root, const Mapping& mapping) {
    const RootBox region{root.id(), mapping.box};
    if (!mapping.padded_host) {
        root.mirror();  // an object with a host pointer into SVM may have none yet
        return task::Map{region, mapping.access};
    }
    if (mapping.access == Access::overwrite) return task::Marker{};
    return task::Read{region, *mapping.padded_host};
}

Action unmap_action(RootId root, const Mapping& mapping) {
    const RootBox region{root, mapping.box};
    if (!mapping.padded_host) return task::Unmap{region, mapping.access};
    if (mapping.access == Access::read) return task::Marker{};
    return task::Write{*mapping.padded_host, region};
}

void* clEnqueueMapBuffer(cl_command_queue queue_handle, cl_mem handle, cl_bool blocking, cl_map_flags flags,
                         size_t offset, size_t size, cl_uint wait_count, const cl_event* waits, cl_event* event,
                         cl_int* status) {
    return api_create(status, [&]() -> void* {
        Queue& queue = object(queue_handle);
        return enqueue_map(CL_COMMAND_MAP_BUFFER, queue, buffer_on(queue, handle), flags, offset, size,
                           {wait_count, waits, event}, blocking != CL_FALSE);
    });
}

void* clEnqueueMapImage(cl_command_queue queue_handle, cl_mem handle, cl_bool blocking, cl_map_flags flags,
                        const size_t* origin, const size_t* region, size_t* row_pitch, size_t* slice_pitch,
                        cl_uint wait_count, const cl_event* waits, cl_event* event, cl_int* status) {
    return api_create(status, [&]() -> void* {
        Queue& queue = object(queue_handle);
        Memory& image = image_on(queue, handle);
        const MemoryDescription& description = image.description();
        require(row_pitch != nullptr && (slice_pitch != nullptr || !has_slice_pitch(image.type())), CL_INVALID_VALUE,
                "there is no place for a pitch");
        Mapping mapping{image_region(image, origin, region).box, checked_map_access(image, flags)};
        std::byte* pointer = nullptr;
        if (description.host_pointer != nullptr) {
            const Box pixels = pixel_box(*image.image(), size3(origin), size3(region), description.pitches);
            if (description.padded && !image.root()->shape().host_copy)
                mapping.padded_host = host_box(description.host_pointer, pixels);
            pointer = description.host_pointer + pixels.offset;
        } else {
            pointer = image.root()->mirror() + mapping.box.offset;
        }
        mapping.command = queue.enqueue(CL_COMMAND_MAP_IMAGE, map_action(*image.root(), mapping), {&image},
                                        {wait_count, waits, event}, blocking != CL_FALSE);
        image.add_mapping(pointer, mapping);
        *row_pitch = description.pitches.row;
        if (slice_pitch != nullptr) *slice_pitch = description.pitches.slice;
        return pointer;
    });
}

cl_int clEnqueueUnmapMemObject(cl_command_queue queue_handle, cl_mem handle, void* pointer, cl_uint wait_count,
                               const cl_event* waits, cl_event* event) {
    return api_call([&] {
        Queue& queue = object(queue_handle);
        enqueue_unmap(CL_COMMAND_UNMAP_MEM_OBJECT, queue, object_in(queue.context(), handle), pointer,
                      {wait_count, waits, event});
    });
}

}  // namespace

void* enqueue_map(cl_command_type type, Queue& queue, Memory& buffer, cl_map_flags flags, uint64_t offset,
                  uint64_t size, const Events& events, bool blocking) {
    require(size > 0, CL_INVALID_VALUE, "the size is 0");
    Mapping mapping{Box::of(buffer.range(offset, size)), checked_map_access(buffer, flags)};
    std::byte* const host = buffer.description().host_pointer;
    std::byte* pointer = host != nullptr ? host + offset : buffer.root()->mirror() + mapping.box.offset;
    mapping.command = queue.enqueue(type, map_action(*buffer.root(), mapping), {&buffer}, events, blocking);
    buffer.add_mapping(pointer, mapping);
    return pointer;
}

void enqueue_unmap(cl_command_type type, Queue& queue, Memory& memory, const void* pointer, const Events& events) {
    Mapping mapping = memory.take_mapping(pointer);
    // A map that fails leaves old bytes there, which must not become the object's content.
    Submission submission{.roots = {memory.root()}};
    if (session().status(mapping.command) < 0) mapping.access = Access::read;
    else if (mapping.access != Access::read) submission.waits = {mapping.command};
    submission.tasks = {{queue.device().id(), unmap_action(memory.root()->id(), mapping)}};
    try {
        queue.enqueue(type, std::move(submission), events);
    } catch (...) {
        memory.add_mapping(pointer, mapping);
        throw;
    }
}

void add_mapping_calls(cl_icd_dispatch& table) {
    table.clEnqueueMapBuffer = clEnqueueMapBuffer;
    table.clEnqueueMapImage = clEnqueueMapImage;
    table.clEnqueueUnmapMemObject = clEnqueueUnmapMemObject;
}

}  // namespace flotilla::api
