// What the calls of SVM and of USM have in common. Either takes the other's pointers.
#pragma once
#include "extensions/shared_memory/heap.hpp"
#include "host/objects/pointers.hpp"
#include "host/objects/queue.hpp"

namespace flotilla::api {

// These throw CL_INVALID_OPERATION unless some device of the context, or the queue's, has SVM and USM.
void require_pointers(const Context& context);
Queue& queue_with_pointers(cl_command_queue handle);

// Throws `invalid` unless it is in SVM or USM of that context.
HeapPointer addressed_pointer(const Context& context, const void* pointer, Status invalid);

// Throws CL_INVALID_BUFFER_SIZE, or CL_INVALID_VALUE for the alignment, unless the devices take it.
void* allocate_pointer(Context& context, const Allocation::Description& description);

void set_pointer_argument(Kernel& kernel, cl_uint index, const void* pointer);

void enqueue_memcpy(cl_command_type type, Queue& queue, void* to, const void* from, uint64_t size, const Events& events,
                    bool blocking);
void enqueue_memfill(cl_command_type type, Queue& queue, void* to, const void* pattern, uint64_t pattern_size,
                     uint64_t size, const Events& events);

// A size of 0 stands for the whole allocation.
void enqueue_migration(cl_command_type type, Queue& queue, std::span<const void* const> pointers, const size_t* sizes,
                       cl_mem_migration_flags flags, const Events& events);

}  // namespace flotilla::api
