// What the maps of buffers, images and SVM have in common.
#pragma once
#include "host/objects/memory.hpp"
#include "host/objects/queue.hpp"

namespace flotilla::api {

// As clEnqueueMapBuffer.
void* enqueue_map(cl_command_type type, Queue& queue, Memory& buffer, cl_map_flags flags, uint64_t offset,
                  uint64_t size, const Events& events, bool blocking);
// As clEnqueueUnmapMemObject.
void enqueue_unmap(cl_command_type type, Queue& queue, Memory& memory, const void* pointer, const Events& events);

}  // namespace flotilla::api
