// cl_intel_unified_shared_memory's functions, as its version 1.0.0 has them. clSetKernelExecInfo is in svm_calls.cpp.
#include "extensions/common/arguments.hpp"
#include "extensions/common/extensions.hpp"
#include "extensions/shared_memory/pointer_commands.hpp"
#include "host/api/call.hpp"
#include "host/api/info.hpp"
#include "host/api/properties.hpp"

namespace flotilla::api {
namespace {

// The flags are hints, and change nothing.
void* allocate_usm(cl_unified_shared_memory_type_intel type, Context& context, const Device* device,
                   const cl_mem_properties_intel* properties, size_t size, cl_uint alignment) {
    constexpr cl_mem_alloc_flags_intel placements =
        CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL;
    const cl_mem_alloc_flags_intel known =
        CL_MEM_ALLOC_WRITE_COMBINED_INTEL | (type == CL_MEM_TYPE_SHARED_INTEL ? placements : 0);
    cl_mem_alloc_flags_intel flags = 0;
    read_properties(properties, CL_INVALID_PROPERTY, [&](cl_mem_properties_intel name, cl_mem_properties_intel value) {
        flags = value;
        return name == CL_MEM_ALLOC_FLAGS_INTEL;
    });
    require((flags & ~known) == 0 && (flags & placements) != placements, CL_INVALID_PROPERTY,
            "the flags {:#x} are not valid for this kind of allocation", flags);
    return allocate_pointer(context,
                            {Allocation::Family::usm, size, alignment, CL_MEM_READ_WRITE, type, device, flags});
}

void* clHostMemAllocINTEL(cl_context handle, const cl_mem_properties_intel* properties, size_t size, cl_uint alignment,
                          cl_int* status) {
    return api_create(status, [&] {
        return allocate_usm(CL_MEM_TYPE_HOST_INTEL, object(handle), nullptr, properties, size, alignment);
    });
}

void* clDeviceMemAllocINTEL(cl_context handle, cl_device_id device, const cl_mem_properties_intel* properties,
                            size_t size, cl_uint alignment, cl_int* status) {
    return api_create(status, [&] {
        Context& context = object(handle);
        return allocate_usm(CL_MEM_TYPE_DEVICE_INTEL, context, &context.device(device), properties, size, alignment);
    });
}

void* clSharedMemAllocINTEL(cl_context handle, cl_device_id device, const cl_mem_properties_intel* properties,
                            size_t size, cl_uint alignment, cl_int* status) {
    return api_create(status, [&] {
        Context& context = object(handle);
        return allocate_usm(CL_MEM_TYPE_SHARED_INTEL, context, device != nullptr ? &context.device(device) : nullptr,
                            properties, size, alignment);
    });
}

void free_usm(const Context& context, const void* pointer, bool blocking) {
    if (pointer == nullptr) return;
    const AllocationRef allocation = Heap::instance().allocation_at(context, pointer, Allocation::Family::usm);
    if (blocking) allocation->root()->await_uses();
    Heap::instance().free(allocation);
}

cl_int clMemFreeINTEL(cl_context context, void* pointer) {
    return api_call([&] { free_usm(object(context), pointer, false); });
}

cl_int clMemBlockingFreeINTEL(cl_context context, void* pointer) {
    return api_call([&] { free_usm(object(context), pointer, true); });
}

cl_int clGetMemAllocInfoINTEL(cl_context handle, const void* pointer, cl_mem_info_intel query, size_t capacity,
                              void* value, size_t* size_result) {
    return api_call([&] {
        const Context& context = object(handle);
        const HeapPointer found = Heap::instance().find(pointer);
        const bool known = found.allocation && found.allocation->family() == Allocation::Family::usm &&
                           &found.allocation->context() == &context && found.bytes_left() > 0;
        const Allocation::Description description = known ? found.allocation->description() : Allocation::Description();
        const Info info{capacity, value, size_result};
        switch (query) {
            case CL_MEM_ALLOC_TYPE_INTEL:
                return info.value<cl_unified_shared_memory_type_intel>(description.type);
            case CL_MEM_ALLOC_BASE_PTR_INTEL:
                return info.value<void*>(known ? found.allocation->pointer() : nullptr);
            case CL_MEM_ALLOC_SIZE_INTEL:
                return info.value<size_t>(description.size);
            case CL_MEM_ALLOC_DEVICE_INTEL:
                return info.value<cl_device_id>(description.device != nullptr ? description.device->handle() : nullptr);
            case CL_MEM_ALLOC_FLAGS_INTEL:
                return info.value<cl_mem_alloc_flags_intel>(description.flags);
            default:
                unknown_query(query);
        }
    });
}

cl_int clSetKernelArgMemPointerINTEL(cl_kernel kernel, cl_uint index, const void* pointer) {
    return api_call([&] { set_pointer_argument(object(kernel), index, pointer); });
}

cl_int clEnqueueMemFillINTEL(cl_command_queue queue, void* to, const void* pattern, size_t pattern_size, size_t size,
                             cl_uint wait_count, const cl_event* waits, cl_event* event) {
    return api_call([&] {
        enqueue_memfill(CL_COMMAND_MEMFILL_INTEL, queue_with_pointers(queue), to, pattern, pattern_size, size,
                        {wait_count, waits, event});
    });
}

cl_int clEnqueueMemsetINTEL(cl_command_queue queue, void* to, cl_int value, size_t size, cl_uint wait_count,
                            const cl_event* waits, cl_event* event) {
    const auto byte = static_cast<cl_uchar>(value);
    return api::clEnqueueMemFillINTEL(queue, to, &byte, 1, size, wait_count, waits, event);
}

cl_int clEnqueueMemcpyINTEL(cl_command_queue queue, cl_bool blocking, void* to, const void* from, size_t size,
                            cl_uint wait_count, const cl_event* waits, cl_event* event) {
    return api_call([&] {
        enqueue_memcpy(CL_COMMAND_MEMCPY_INTEL, queue_with_pointers(queue), to, from, size, {wait_count, waits, event},
                       blocking != CL_FALSE);
    });
}

cl_int clEnqueueMigrateMemINTEL(cl_command_queue handle, const void* pointer, size_t size, cl_mem_migration_flags flags,
                                cl_uint wait_count, const cl_event* waits, cl_event* event) {
    return api_call([&] {
        enqueue_migration(CL_COMMAND_MIGRATEMEM_INTEL, queue_with_pointers(handle), {&pointer, size > 0 ? 1U : 0U},
                          &size, flags, {wait_count, waits, event});
    });
}

cl_int clEnqueueMemAdviseINTEL(cl_command_queue handle, const void* pointer, size_t size, cl_mem_advice_intel advice,
                               cl_uint wait_count, const cl_event* waits, cl_event* event) {
    return api_call([&] {
        Queue& queue = queue_with_pointers(handle);
        addressed_pointer(queue.context(), pointer, CL_INVALID_VALUE).range(size);
        require(advice == 0, CL_INVALID_VALUE, "the extension defines no advice, and {:#x} is not known", advice);
        queue.enqueue(CL_COMMAND_MEMADVISE_INTEL, task::Marker{}, {}, {wait_count, waits, event});
    });
}

}  // namespace

Extension usm_extension() {
    return {.name = "cl_intel_unified_shared_memory",
            .functions = {FLOTILLA_FUNCTION(clHostMemAllocINTEL), FLOTILLA_FUNCTION(clDeviceMemAllocINTEL),
                          FLOTILLA_FUNCTION(clSharedMemAllocINTEL), FLOTILLA_FUNCTION(clMemFreeINTEL),
                          FLOTILLA_FUNCTION(clMemBlockingFreeINTEL), FLOTILLA_FUNCTION(clGetMemAllocInfoINTEL),
                          FLOTILLA_FUNCTION(clSetKernelArgMemPointerINTEL), FLOTILLA_FUNCTION(clEnqueueMemFillINTEL),
                          FLOTILLA_FUNCTION(clEnqueueMemsetINTEL), FLOTILLA_FUNCTION(clEnqueueMemcpyINTEL),
                          FLOTILLA_FUNCTION(clEnqueueMigrateMemINTEL), FLOTILLA_FUNCTION(clEnqueueMemAdviseINTEL)},
            .offered = has_pointers};
}

}  // namespace flotilla::api
