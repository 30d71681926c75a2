// cl_flotilla_shared_memory's functions.
#include "extensions/common/arguments.hpp"
#include "extensions/common/extensions.hpp"
#include "extensions/shared_memory/shared_heap.hpp"
#include "host/api/call.hpp"
#include "host/api/memory_flags.hpp"
#include "host/api/properties.hpp"
#include "host/objects/kernel.hpp"

namespace flotilla::api {
namespace {

struct SharedPointer {
    SharedHeap::Allocation allocation;
    uint64_t offset = 0;
};

SharedPointer shared_pointer_in(const Context& context, const void* pointer, Status invalid) {
    const SharedHeap::Allocation allocation = SharedHeap::holding(pointer, invalid);
    require(&allocation->context() == &context, invalid, "the shared allocation belongs to another context");
    return {allocation, reinterpret_cast<uintptr_t>(pointer) - allocation->addresses().begin};
}

void* clSharedAllocFLOTILLA(cl_context handle, const cl_properties* properties, size_t size, cl_int* status) {
    return api_create(status, [&] {
        Context& context = object(handle);
        read_no_properties(properties, CL_INVALID_PROPERTY);
        const uint64_t largest = largest_allocation(context);
        require(size > 0 && size <= largest, CL_INVALID_BUFFER_SIZE, "the size {} is not between 1 and {}", size,
                largest);
        return SharedHeap::allocate(context, size);
    });
}

cl_int clSharedFreeFLOTILLA(cl_context handle, void* pointer) {
    return api_call([&] {
        const Context& context = object(handle);
        if (pointer == nullptr) return;
        const SharedPointer shared = shared_pointer_in(context, pointer, CL_INVALID_VALUE);
        require(shared.offset == 0, CL_INVALID_VALUE, "the pointer is {} bytes into its allocation", shared.offset);
        SharedHeap::free(*shared.allocation);
    });
}

cl_int clSetKernelArgSharedFLOTILLA(cl_kernel handle, cl_uint index, const void* pointer) {
    return api_call([&] {
        Kernel& kernel = object(handle);
        const SharedPointer shared = shared_pointer_in(kernel.context(), pointer, CL_INVALID_ARG_VALUE);
        require_aligned_for_any(kernel.context(), shared.offset);
        require(kernel.parameter(index).facts->kind == programs::ArgumentKind::buffer, CL_INVALID_ARG_VALUE,
                "argument {} of {} is not a pointer to global or constant memory", index, kernel.name());
        cl_mem view = shared.allocation->view(shared.offset).handle();
        kernel.set(index, sizeof(cl_mem), &view);
    });
}

cl_int clSharedTouchFLOTILLA(cl_context handle, const void* pointer, size_t size, cl_access_flotilla access) {
    return api_call([&] {
        const SharedPointer shared = shared_pointer_in(object(handle), pointer, CL_INVALID_VALUE);
        const uint64_t left = shared.allocation->addresses().size() - shared.offset;
        require(size <= left, CL_INVALID_VALUE, "the allocation has {} bytes from there on, not {}", left, size);
        shared.allocation->touch(Range::sized(shared.offset, size), checked_access(access));
    });
}

}  // namespace

Extension shared_memory_extension() {
    return {"cl_flotilla_shared_memory",
            {FLOTILLA_FUNCTION(clSharedAllocFLOTILLA), FLOTILLA_FUNCTION(clSharedFreeFLOTILLA),
             FLOTILLA_FUNCTION(clSetKernelArgSharedFLOTILLA), FLOTILLA_FUNCTION(clSharedTouchFLOTILLA)}};
}

SharedAllocations& shared_allocations() { return SharedHeap::instance(); }

}  // namespace flotilla::api
