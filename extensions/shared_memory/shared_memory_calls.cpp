// cl_flotilla_shared_memory's functions.
#include "extensions/common/arguments.hpp"
#include "extensions/common/extensions.hpp"
#include "extensions/shared_memory/heap.hpp"
#include "host/api/call.hpp"
#include "host/api/memory_flags.hpp"
#include "host/api/properties.hpp"
#include "host/objects/kernel.hpp"

namespace flotilla::api {
namespace {

// Fine-grained SVM, and USM's host and shared allocations, are such too.
HeapPointer shared_pointer_in(const Context& context, const void* pointer, Status invalid) {
    HeapPointer found = Heap::instance().pointer_in(context, pointer, invalid);
    require(found.allocation->needs_no_map() && found.bytes_left() > 0, invalid, "{} is not in a shared allocation",
            pointer);
    return found;
}

void* clSharedAllocFLOTILLA(cl_context handle, const cl_properties* properties, size_t size, cl_int* status) {
    return api_create(status, [&] {
        Context& context = object(handle);
        read_no_properties(properties, CL_INVALID_PROPERTY);
        const uint64_t largest = largest_allocation(context);
        require(size > 0 && size <= largest, CL_INVALID_BUFFER_SIZE, "the size {} is not between 1 and {}", size,
                largest);
        return Heap::instance().allocate(context, {Allocation::Family::flotilla, size});
    });
}

cl_int clSharedFreeFLOTILLA(cl_context handle, void* pointer) {
    return api_call([&] {
        const Context& context = object(handle);
        Heap& heap = Heap::instance();
        if (pointer != nullptr) heap.free(heap.allocation_at(context, pointer, Allocation::Family::flotilla));
    });
}

cl_int clSetKernelArgSharedFLOTILLA(cl_kernel handle, cl_uint index, const void* pointer) {
    return api_call([&] {
        Kernel& kernel = object(handle);
        const HeapPointer shared = shared_pointer_in(kernel.context(), pointer, CL_INVALID_ARG_VALUE);
        require_aligned_for_any(kernel.context(), shared.offset);
        kernel.require_pointer(index);
        cl_mem view = shared.allocation->view(shared.offset).handle();
        kernel.set(index, sizeof(cl_mem), &view);
    });
}

cl_int clSharedTouchFLOTILLA(cl_context handle, const void* pointer, size_t size, cl_access_flotilla access) {
    return api_call([&] {
        const HeapPointer shared = shared_pointer_in(object(handle), pointer, CL_INVALID_VALUE);
        const Range range = shared.range(size);
        const Access checked = checked_access(access);
        if (TrackedPages* pages = shared.allocation->pages()) return pages->touch(range, checked);
        const Status status = shared.allocation->root()->await_uses();
        require(status == CL_SUCCESS, status, "bytes were lost with a rank, or the command that wrote them failed");
    });
}

}  // namespace

Extension shared_memory_extension() {
    return {"cl_flotilla_shared_memory",
            {FLOTILLA_FUNCTION(clSharedAllocFLOTILLA), FLOTILLA_FUNCTION(clSharedFreeFLOTILLA),
             FLOTILLA_FUNCTION(clSetKernelArgSharedFLOTILLA), FLOTILLA_FUNCTION(clSharedTouchFLOTILLA)}};
}

SharedAllocations& shared_allocations() { return Heap::instance(); }

}  // namespace flotilla::api
