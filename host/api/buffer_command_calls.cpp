// Reading, writing, copying and filling buffers.

#include "host/api/call.hpp"
#include "host/api/entry_points.hpp"
#include "host/api/geometry.hpp"
#include "host/api/memory_flags.hpp"
#include "host/objects/queue.hpp"

namespace flotilla::api {
namespace {

// Since OpenCL 2.1 a transfer of no bytes is legal, and only takes its turn.
Action unless_empty(size_t size, Action&& action) { return size > 0 ? std::move(action) : task::Marker{}; }

cl_int clEnqueueReadBuffer(cl_command_queue queue_handle, cl_mem handle, cl_bool blocking, size_t offset, size_t size,
                           void* pointer, cl_uint wait_count, const cl_event* waits, cl_event* event) {
    return api_call([&] {
        Queue& queue = object(queue_handle);
        const Memory& buffer = buffer_on(queue, handle);
        const task::Read read{buffer.region(offset, size), host_box(pointer, {0, size})};
        buffer.require_host_access(Access::read);
        queue.enqueue(CL_COMMAND_READ_BUFFER, unless_empty(size, read), {&buffer}, {wait_count, waits, event},
                      blocking != CL_FALSE);
    });
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue_handle, cl_mem handle, cl_bool blocking, size_t offset, size_t size,
                            const void* pointer, cl_uint wait_count, const cl_event* waits, cl_event* event) {
    return api_call([&] {
        Queue& queue = object(queue_handle);
        const Memory& buffer = buffer_on(queue, handle);
        const task::Write write{host_box(pointer, {0, size}), buffer.region(offset, size)};
        buffer.require_host_access(Access::overwrite);
        queue.enqueue(CL_COMMAND_WRITE_BUFFER, unless_empty(size, write), {&buffer}, {wait_count, waits, event},
                      blocking != CL_FALSE);
    });
}

cl_int clEnqueueCopyBuffer(cl_command_queue queue_handle, cl_mem from_handle, cl_mem to_handle, size_t from_offset,
                           size_t to_offset, size_t size, cl_uint wait_count, const cl_event* waits, cl_event* event) {
    return api_call([&] {
        Queue& queue = object(queue_handle);
        const Memory& from = buffer_on(queue, from_handle);
        const Memory& to = buffer_on(queue, to_handle);
        const task::Copy copy = checked_copy(from.region(from_offset, size), to.region(to_offset, size));
        queue.enqueue(CL_COMMAND_COPY_BUFFER, unless_empty(size, copy), {&from, &to}, {wait_count, waits, event});
    });
}

cl_int clEnqueueFillBuffer(cl_command_queue queue_handle, cl_mem handle, const void* pattern, size_t pattern_size,
                           size_t offset, size_t size, cl_uint wait_count, const cl_event* waits, cl_event* event) {
    return api_call([&] {
        Queue& queue = object(queue_handle);
        const Memory& buffer = buffer_on(queue, handle);
        check_fill_pattern(pattern, pattern_size);
        require(offset % pattern_size == 0 && size % pattern_size == 0, CL_INVALID_VALUE,
                "the offset {} and the size {} must be multiples of the pattern's {} bytes", offset, size,
                pattern_size);
        task::Fill fill{buffer.root()->id(), buffer.range(offset, size), copy_of(pattern, pattern_size)};
        queue.enqueue(CL_COMMAND_FILL_BUFFER, unless_empty(size, std::move(fill)), {&buffer},
                      {wait_count, waits, event});
    });
}

cl_int clEnqueueReadBufferRect(cl_command_queue queue_handle, cl_mem handle, cl_bool blocking, const size_t* origin,
                               const size_t* host_origin, const size_t* region, size_t row_pitch, size_t slice_pitch,
                               size_t host_row_pitch, size_t host_slice_pitch, void* pointer, cl_uint wait_count,
                               const cl_event* waits, cl_event* event) {
    return api_call([&] {
        Queue& queue = object(queue_handle);
        const Memory& buffer = buffer_on(queue, handle);
        const RootBox from = buffer_region(buffer, rect_box(origin, region, {row_pitch, slice_pitch}));
        const Box to = host_box(pointer, rect_box(host_origin, region, {host_row_pitch, host_slice_pitch}));
        buffer.require_host_access(Access::read);
        queue.enqueue(CL_COMMAND_READ_BUFFER_RECT, task::Read{from, to}, {&buffer}, {wait_count, waits, event},
                      blocking != CL_FALSE);
    });
}

cl_int clEnqueueWriteBufferRect(cl_command_queue queue_handle, cl_mem handle, cl_bool blocking, const size_t* origin,
                                const size_t* host_origin, const size_t* region, size_t row_pitch, size_t slice_pitch,
                                size_t host_row_pitch, size_t host_slice_pitch, const void* pointer, cl_uint wait_count,
                                const cl_event* waits, cl_event* event) {
    return api_call([&] {
        Queue& queue = object(queue_handle);
        const Memory& buffer = buffer_on(queue, handle);
        const Box from = host_box(pointer, rect_box(host_origin, region, {host_row_pitch, host_slice_pitch}));
        const RootBox to = buffer_region(buffer, rect_box(origin, region, {row_pitch, slice_pitch}));
        buffer.require_host_access(Access::overwrite);
        queue.enqueue(CL_COMMAND_WRITE_BUFFER_RECT, task::Write{from, to}, {&buffer}, {wait_count, waits, event},
                      blocking != CL_FALSE);
    });
}

cl_int clEnqueueCopyBufferRect(cl_command_queue queue_handle, cl_mem from_handle, cl_mem to_handle,
                               const size_t* from_origin, const size_t* to_origin, const size_t* region,
                               size_t from_row_pitch, size_t from_slice_pitch, size_t to_row_pitch,
                               size_t to_slice_pitch, cl_uint wait_count, const cl_event* waits, cl_event* event) {
    return api_call([&] {
        Queue& queue = object(queue_handle);
        const Memory& from = buffer_on(queue, from_handle);
        const Memory& to = buffer_on(queue, to_handle);
        const Box source = rect_box(from_origin, region, {from_row_pitch, from_slice_pitch});
        const Box target = rect_box(to_origin, region, {to_row_pitch, to_slice_pitch});
        require(&from != &to || source.row_pitch == target.row_pitch || source.slice_pitch == target.slice_pitch,
                CL_INVALID_VALUE, "a copy within one buffer must keep the row pitch or the slice pitch");
        const task::Copy copy = checked_copy(buffer_region(from, source), buffer_region(to, target));
        queue.enqueue(CL_COMMAND_COPY_BUFFER_RECT, copy, {&from, &to}, {wait_count, waits, event});
    });
}

}  // namespace

void add_buffer_command_calls(cl_icd_dispatch& table) {
    table.clEnqueueReadBuffer = clEnqueueReadBuffer;
    table.clEnqueueWriteBuffer = clEnqueueWriteBuffer;
    table.clEnqueueCopyBuffer = clEnqueueCopyBuffer;
    table.clEnqueueFillBuffer = clEnqueueFillBuffer;
    table.clEnqueueReadBufferRect = clEnqueueReadBufferRect;
    table.clEnqueueWriteBufferRect = clEnqueueWriteBufferRect;
    table.clEnqueueCopyBufferRect = clEnqueueCopyBufferRect;
}

}  // namespace flotilla::api
