// OpenCL's calls for shared virtual memory.
#include "extensions/common/extensions.hpp"
#include "extensions/shared_memory/pointer_commands.hpp"
#include "host/api/call.hpp"
#include "host/api/mapping.hpp"

namespace flotilla::api {
namespace {

using FreeFunction = void(CL_CALLBACK*)(cl_command_queue, cl_uint, void*[], void*);

void* clSVMAlloc(cl_context handle, cl_svm_mem_flags flags, size_t size, cl_uint alignment) {
    return api_create(nullptr, [&] {
        Context& context = object(handle);
        const bool fine = (flags & CL_MEM_SVM_FINE_GRAIN_BUFFER) != 0;
        const auto has_fine = [](const Device* device) {
            return (svm_capabilities(*device) & CL_DEVICE_SVM_FINE_GRAIN_BUFFER) != 0;
        };
        require(!fine || std::ranges::any_of(context.devices(), has_fine), CL_INVALID_VALUE,
                "no device of the context has fine-grained SVM");
        require((flags & CL_MEM_SVM_ATOMICS) == 0, CL_INVALID_VALUE, "Flotilla's SVM has no atomics between devices");
        flags &= ~cl_svm_mem_flags{CL_MEM_SVM_FINE_GRAIN_BUFFER};
        require(flags == 0 || flags == CL_MEM_READ_WRITE || flags == CL_MEM_WRITE_ONLY || flags == CL_MEM_READ_ONLY,
                CL_INVALID_VALUE, "the flags {:#x} are not valid", flags);
        return allocate_pointer(context, {.family = Allocation::Family::svm,
                                          .size = size,
                                          .alignment = alignment,
                                          .access = flags,
                                          .fine_grained = fine});
    });
}

void clSVMFree(cl_context handle, void* pointer) {
    api_call([&] {
        const Context& context = object(handle);
        Heap& heap = Heap::instance();
        if (pointer != nullptr) heap.free(heap.allocation_at(context, pointer, Allocation::Family::svm));
    });
}

// Nothing can tell when the allocations go, so the queue does not wait for that.
void enqueue_free(Queue& queue, const std::vector<void*>& pointers, const Events& events) {
    std::vector<AllocationRef> doomed;
    const auto spare = [](const std::vector<AllocationRef>& allocations) {
        for (const AllocationRef& allocation : allocations) allocation->free_enqueued = false;
    };
    CommandRef turn;
    try {
        for (const void* pointer : pointers) {
            if (pointer == nullptr) continue;
            AllocationRef found = Heap::instance().allocation_at(queue.context(), pointer, Allocation::Family::svm);
            require(!found->free_enqueued.exchange(true), CL_INVALID_VALUE, "{} is already being freed", pointer);
            doomed.push_back(std::move(found));
        }
        turn = queue.enqueue(CL_COMMAND_SVM_FREE, task::Marker{}, {}, events);
    } catch (...) {
        spare(doomed);
        throw;
    }
    session().on_stage(turn, CL_COMPLETE, [spare, doomed = std::move(doomed)](cl_int status) {
        if (status != CL_COMPLETE) return spare(doomed);
        for (const AllocationRef& allocation : doomed)
            api_call([&] { Heap::instance().free(allocation); }, "clEnqueueSVMFree");
    });
}

// The command is complete once the function has returned.
void enqueue_free_function(Queue& queue, std::vector<void*> pointers, FreeFunction function, void* user_data,
                           const Events& events) {
    const CommandRef turn = queue.enqueue(CL_COMMAND_SVM_FREE, task::Marker{}, {}, {events.wait_count, events.waits});
    const CommandRef called = session().create_user_event("the function of clEnqueueSVMFree");
    session().on_stage(turn, CL_COMPLETE,
                       [=, owner = queue.shared_from_this(), pointers = std::move(pointers)](cl_int status) mutable {
                           if (status == CL_COMPLETE)
                               function(owner->handle(), static_cast<cl_uint>(pointers.size()), pointers.data(),
                                        user_data);
                           session().set_user_event(called, CL_SUCCESS);
                       });
    Submission end{.tasks = {{queue.device().id(), task::Marker{}}}, .waits = {turn, called}};
    queue.enqueue(CL_COMMAND_SVM_FREE, std::move(end), {.result = events.result});
}

cl_int clEnqueueSVMFree(cl_command_queue handle, cl_uint count, void* pointers[], FreeFunction function,
                        void* user_data, cl_uint wait_count, const cl_event* waits, cl_event* event) {
    return api_call([&] {
        Queue& queue = queue_with_pointers(handle);
        require((count == 0) == (pointers == nullptr), CL_INVALID_VALUE, "the count and the list of pointers disagree");
        const std::vector<void*> list(pointers, pointers + count);
        if (function == nullptr) enqueue_free(queue, list, {wait_count, waits, event});
        else enqueue_free_function(queue, list, function, user_data, {wait_count, waits, event});
    });
}

cl_int clEnqueueSVMMemcpy(cl_command_queue queue, cl_bool blocking, void* to, const void* from, size_t size,
                          cl_uint wait_count, const cl_event* waits, cl_event* event) {
    return api_call([&] {
        enqueue_memcpy(CL_COMMAND_SVM_MEMCPY, queue_with_pointers(queue), to, from, size, {wait_count, waits, event},
                       blocking != CL_FALSE);
    });
}

cl_int clEnqueueSVMMemFill(cl_command_queue queue, void* to, const void* pattern, size_t pattern_size, size_t size,
                           cl_uint wait_count, const cl_event* waits, cl_event* event) {
    return api_call([&] {
        enqueue_memfill(CL_COMMAND_SVM_MEMFILL, queue_with_pointers(queue), to, pattern, pattern_size, size,
                        {wait_count, waits, event});
    });
}

HeapPointer svm_pointer(const Queue& queue, const void* pointer) {
    HeapPointer found = Heap::instance().pointer_in(queue.context(), pointer, CL_INVALID_VALUE);
    require(found.allocation->family() == Allocation::Family::svm, CL_INVALID_VALUE, "{} is not SVM", pointer);
    return found;
}

cl_int clEnqueueSVMMap(cl_command_queue handle, cl_bool blocking, cl_map_flags flags, void* pointer, size_t size,
                       cl_uint wait_count, const cl_event* waits, cl_event* event) {
    return api_call([&] {
        Queue& queue = queue_with_pointers(handle);
        const HeapPointer found = svm_pointer(queue, pointer);
        if (found.allocation->needs_no_map()) {
            require(!found.range(size).empty(), CL_INVALID_VALUE, "the size is 0");
            queue.enqueue(CL_COMMAND_SVM_MAP, task::Marker{}, {}, {wait_count, waits, event}, blocking != CL_FALSE);
            return;
        }
        enqueue_map(CL_COMMAND_SVM_MAP, queue, found.allocation->memory(), flags, found.offset, size,
                    {wait_count, waits, event}, blocking != CL_FALSE);
    });
}

cl_int clEnqueueSVMUnmap(cl_command_queue handle, void* pointer, cl_uint wait_count, const cl_event* waits,
                         cl_event* event) {
    return api_call([&] {
        Queue& queue = queue_with_pointers(handle);
        const AllocationRef allocation = svm_pointer(queue, pointer).allocation;
        const Events events{wait_count, waits, event};
        if (allocation->needs_no_map()) queue.enqueue(CL_COMMAND_SVM_UNMAP, task::Marker{}, {}, events);
        else enqueue_unmap(CL_COMMAND_SVM_UNMAP, queue, allocation->memory(), pointer, events);
    });
}

cl_int clEnqueueSVMMigrateMem(cl_command_queue handle, cl_uint count, const void** pointers, const size_t* sizes,
                              cl_mem_migration_flags flags, cl_uint wait_count, const cl_event* waits,
                              cl_event* event) {
    return api_call([&] {
        Queue& queue = queue_with_pointers(handle);
        require(count > 0 && pointers != nullptr, CL_INVALID_VALUE, "no pointers are given");
        enqueue_migration(CL_COMMAND_SVM_MIGRATE_MEM, queue, {pointers, count}, sizes, flags,
                          {wait_count, waits, event});
    });
}

cl_int clSetKernelArgSVMPointer(cl_kernel handle, cl_uint index, const void* pointer) {
    return api_call([&] {
        Kernel& kernel = object(handle);
        require_pointers(kernel.context());
        set_pointer_argument(kernel, index, pointer);
    });
}

std::vector<std::weak_ptr<Memory>> listed_allocations(const Context& context, size_t size, const void* value) {
    require(size % sizeof(void*) == 0 && (value != nullptr || size == 0), CL_INVALID_VALUE,
            "{} bytes at {} are no list of pointers", size, value);
    std::set<Memory*> seen;
    std::vector<std::weak_ptr<Memory>> allocations;
    for (const void* pointer : std::span(static_cast<const void* const*>(value), size / sizeof(void*))) {
        if (pointer == nullptr) continue;
        const HeapPointer found = addressed_pointer(context, pointer, CL_INVALID_VALUE);
        Memory& memory = found.allocation->memory();
        if (seen.insert(&memory).second) allocations.push_back(memory.weak_from_this());
    }
    return allocations;
}

bool boolean_in(size_t size, const void* value) {
    require(size == sizeof(cl_bool) && value != nullptr, CL_INVALID_VALUE, "the value must be one cl_bool");
    return *static_cast<const cl_bool*>(value) != CL_FALSE;
}

cl_int clSetKernelExecInfo(cl_kernel handle, cl_kernel_exec_info name, size_t size, const void* value) {
    return api_call([&] {
        Kernel& kernel = object(handle);
        require_pointers(kernel.context());
        ExecInfo& info = kernel.exec_info();
        const auto set_indirect = [&](cl_unified_shared_memory_type_intel type) {
            const bool reaches = boolean_in(size, value);
            erase_where(info.indirect_types, [&](auto other) { return other == type; });
            if (reaches) info.indirect_types.push_back(type);
        };
        switch (name) {
            case CL_KERNEL_EXEC_INFO_SVM_PTRS:
                return void(info.svm_pointers = listed_allocations(kernel.context(), size, value));
            case CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL:
                return void(info.usm_pointers = listed_allocations(kernel.context(), size, value));
            case CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM:
                return require(!boolean_in(size, value), CL_INVALID_OPERATION, "Flotilla has no system SVM");
            case CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL:
                return set_indirect(CL_MEM_TYPE_HOST_INTEL);
            case CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL:
                return set_indirect(CL_MEM_TYPE_DEVICE_INTEL);
            case CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL:
                return set_indirect(CL_MEM_TYPE_SHARED_INTEL);
            default:
                fail(CL_INVALID_VALUE, "{:#x} is not a known kind of execution information", name);
        }
    });
}

}  // namespace

void add_svm_calls(cl_icd_dispatch& table) {
    table.clSVMAlloc = clSVMAlloc;
    table.clSVMFree = clSVMFree;
    table.clEnqueueSVMFree = clEnqueueSVMFree;
    table.clEnqueueSVMMemcpy = clEnqueueSVMMemcpy;
    table.clEnqueueSVMMemFill = clEnqueueSVMMemFill;
    table.clEnqueueSVMMap = clEnqueueSVMMap;
    table.clEnqueueSVMUnmap = clEnqueueSVMUnmap;
    table.clEnqueueSVMMigrateMem = clEnqueueSVMMigrateMem;
    table.clSetKernelArgSVMPointer = clSetKernelArgSVMPointer;
    table.clSetKernelExecInfo = clSetKernelExecInfo;
}

}  // namespace flotilla::api
