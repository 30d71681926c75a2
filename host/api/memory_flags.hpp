// The rules for flags and patterns that buffers, images and pointers share.
// They throw CL_INVALID_VALUE unless they say otherwise.
#pragma once
#include "host/objects/memory.hpp"

namespace flotilla::api {

void check_memory_flags(cl_mem_flags flags);
void check_migration_flags(cl_mem_migration_flags flags);
void check_fill_pattern(const void* pattern, size_t size);

// Throws CL_INVALID_HOST_PTR unless there is a pointer exactly when the flags use or copy one.
void check_host_pointer(cl_mem_flags flags, const void* pointer);

// A view of `range` in the parent's root, which narrows or inherits the parent's flags.
MemoryDescription describe_view(Memory& parent, cl_mem_flags flags, Range range);

// An object with a new root. `content` is where its bytes lie if the flags use or copy `host_pointer`.
MemoryDescription describe_root(const Context& context, const RootShape& shape, cl_mem_flags flags, void* host_pointer,
                                const Box& content, bool padded);

// Throws CL_MISALIGNED_SUB_BUFFER_OFFSET unless some device of the context takes a view that starts there.
void require_aligned_for_any(const Context& context, uint64_t origin);

// The most that some device of the context allocates at once.
uint64_t largest_allocation(const Context& context);

}  // namespace flotilla::api
