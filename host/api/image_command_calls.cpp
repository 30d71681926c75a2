// Reading, writing, copying and filling images.
#include <cstring>

#include "host/api/call.hpp"
#include "host/api/entry_points.hpp"
#include "host/api/geometry.hpp"
#include "host/objects/image_support.hpp"
#include "host/objects/queue.hpp"

namespace flotilla::api {
namespace {

Box host_pixels(const Memory& image, const void* pointer, const size_t* region, Pitches given) {
    const ImageShape& shape = *image.image();
    const Size3 extent = size3(region);
    return host_box(pointer, pixel_box(shape, {}, extent, resolve_pitches(shape, extent, given, CL_INVALID_VALUE)));
}

void require_not_its_buffer(const Memory& image, const Memory& buffer) {
    require(image.description().parent.get() != &buffer, CL_INVALID_MEM_OBJECT, "the image was made from that buffer");
}

cl_int clEnqueueReadImage(cl_command_queue queue_handle, cl_mem handle, cl_bool blocking, const size_t* origin,
                          const size_t* region, size_t row_pitch, size_t slice_pitch, void* pointer, cl_uint wait_count,
                          const cl_event* waits, cl_event* event) {
    return api_call([&] {
        Queue& queue = object(queue_handle);
        const Memory& image = image_on(queue, handle);
        const RootBox from = image_region(image, origin, region);
        const Box to = host_pixels(image, pointer, region, {row_pitch, slice_pitch});
        image.require_host_access(Access::read);
        queue.enqueue(CL_COMMAND_READ_IMAGE, task::Read{from, to}, {&image}, {wait_count, waits, event},
                      blocking != CL_FALSE);
    });
}

cl_int clEnqueueWriteImage(cl_command_queue queue_handle, cl_mem handle, cl_bool blocking, const size_t* origin,
                           const size_t* region, size_t row_pitch, size_t slice_pitch, const void* pointer,
                           cl_uint wait_count, const cl_event* waits, cl_event* event) {
    return api_call([&] {
        Queue& queue = object(queue_handle);
        const Memory& image = image_on(queue, handle);
        const RootBox to = image_region(image, origin, region);
        const Box from = host_pixels(image, pointer, region, {row_pitch, slice_pitch});
        image.require_host_access(Access::overwrite);
        queue.enqueue(CL_COMMAND_WRITE_IMAGE, task::Write{from, to}, {&image}, {wait_count, waits, event},
                      blocking != CL_FALSE);
    });
}

cl_int clEnqueueCopyImage(cl_command_queue queue_handle, cl_mem from_handle, cl_mem to_handle,
                          const size_t* from_origin, const size_t* to_origin, const size_t* region, cl_uint wait_count,
                          const cl_event* waits, cl_event* event) {
    return api_call([&] {
        Queue& queue = object(queue_handle);
        const Memory& from = image_on(queue, from_handle);
        const Memory& to = image_on(queue, to_handle);
        require(contains_format({from.image()->format}, to.image()->format), CL_IMAGE_FORMAT_MISMATCH,
                "the images have different formats");
        const task::Copy copy =
            checked_copy(image_region(from, from_origin, region), image_region(to, to_origin, region));
        queue.enqueue(CL_COMMAND_COPY_IMAGE, copy, {&from, &to}, {wait_count, waits, event});
    });
}

cl_int clEnqueueCopyImageToBuffer(cl_command_queue queue_handle, cl_mem image_handle, cl_mem buffer_handle,
                                  const size_t* origin, const size_t* region, size_t offset, cl_uint wait_count,
                                  const cl_event* waits, cl_event* event) {
    return api_call([&] {
        Queue& queue = object(queue_handle);
        const Memory& image = image_on(queue, image_handle);
        const Memory& buffer = buffer_on(queue, buffer_handle);
        require_not_its_buffer(image, buffer);
        const RootBox from = image_region(image, origin, region);
        const task::Copy copy = checked_copy(from, buffer.region(offset, from.box.size()));
        queue.enqueue(CL_COMMAND_COPY_IMAGE_TO_BUFFER, copy, {&image, &buffer}, {wait_count, waits, event});
    });
}

cl_int clEnqueueCopyBufferToImage(cl_command_queue queue_handle, cl_mem buffer_handle, cl_mem image_handle,
                                  size_t offset, const size_t* origin, const size_t* region, cl_uint wait_count,
                                  const cl_event* waits, cl_event* event) {
    return api_call([&] {
        Queue& queue = object(queue_handle);
        const Memory& buffer = buffer_on(queue, buffer_handle);
        const Memory& image = image_on(queue, image_handle);
        require_not_its_buffer(image, buffer);
        const RootBox to = image_region(image, origin, region);
        const task::Copy copy = checked_copy(buffer.region(offset, to.box.size()), to);
        queue.enqueue(CL_COMMAND_COPY_BUFFER_TO_IMAGE, copy, {&buffer, &image}, {wait_count, waits, event});
    });
}

cl_int clEnqueueFillImage(cl_command_queue queue_handle, cl_mem handle, const void* color, const size_t* origin,
                          const size_t* region, cl_uint wait_count, const cl_event* waits, cl_event* event) {
    return api_call([&] {
        Queue& queue = object(queue_handle);
        const Memory& image = image_on(queue, handle);
        require(color != nullptr, CL_INVALID_VALUE, "the colour is null");
        const RootBox to = image_region(image, origin, region);
        task::FillImage fill{to, image.view(), *image.image(), size3(origin), size3(region)};
        std::memcpy(fill.color.data(), color,
                    fill.image.format.image_channel_order == CL_DEPTH ? sizeof(cl_float) : fill.color.size());
        queue.enqueue(CL_COMMAND_FILL_IMAGE, fill, {&image}, {wait_count, waits, event});
    });
}

}  // namespace

void add_image_command_calls(cl_icd_dispatch& table) {
    table.clEnqueueReadImage = clEnqueueReadImage;
    table.clEnqueueWriteImage = clEnqueueWriteImage;
    table.clEnqueueCopyImage = clEnqueueCopyImage;
    table.clEnqueueCopyImageToBuffer = clEnqueueCopyImageToBuffer;
    table.clEnqueueCopyBufferToImage = clEnqueueCopyBufferToImage;
    table.clEnqueueFillImage = clEnqueueFillImage;
}

}  // namespace flotilla::api
