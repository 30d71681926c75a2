// What buffers and images have in common.
#include "host/api/call.hpp"
#include "host/api/entry_points.hpp"
#include "host/api/info.hpp"
#include "host/api/memory_flags.hpp"
#include "host/objects/memory.hpp"
#include "host/objects/queue.hpp"

namespace flotilla::api {
namespace {

cl_int clGetMemObjectInfo(cl_mem handle, cl_mem_info query, size_t capacity, void* value, size_t* size_result) {
    return api_call([&] {
        const Memory& memory = object(handle);
        const MemoryDescription& description = memory.description();
        const Info info{capacity, value, size_result};
        switch (query) {
            case CL_MEM_TYPE:
                return info.value<cl_mem_object_type>(memory.type());
            case CL_MEM_FLAGS:
                return info.value<cl_mem_flags>(memory.flags());
            case CL_MEM_SIZE:
                return info.value<size_t>(memory.size());
            case CL_MEM_HOST_PTR:
                return info.value<void*>(description.host_pointer);
            case CL_MEM_MAP_COUNT:
                return info.value<cl_uint>(static_cast<cl_uint>(memory.mapping_count()));
            case CL_MEM_REFERENCE_COUNT:
                return info.value<cl_uint>(memory.reference_count());
            case CL_MEM_CONTEXT:
                return info.value<cl_context>(memory.context().handle());
            case CL_MEM_ASSOCIATED_MEMOBJECT:
                return info.value<cl_mem>(description.parent.get());
            case CL_MEM_OFFSET:
                return info.value<size_t>(
                    memory.image() || !description.parent ? 0 : memory.view().begin - description.parent->view().begin);
            case CL_MEM_USES_SVM_POINTER:
                return info.value<cl_bool>(description.allocation && !memory.root()->shape().set ? CL_TRUE : CL_FALSE);
            case CL_MEM_PROPERTIES:
                return info.list(description.properties);
            default:
                unknown_query(query);
        }
    });
}

cl_int clSetMemObjectDestructorCallback(cl_mem handle, void(CL_CALLBACK* notify)(cl_mem, void*), void* user_data) {
    return api_call([&] {
        Memory& memory = object(handle);
        require(notify != nullptr, CL_INVALID_VALUE, "the callback is null");
        memory.on_destroyed([=] { notify(handle, user_data); });
    });
}

cl_int clEnqueueMigrateMemObjects(cl_command_queue queue_handle, cl_uint count, const cl_mem* handles,
                                  cl_mem_migration_flags flags, cl_uint wait_count, const cl_event* waits,
                                  cl_event* event) {
    return api_call([&] {
        Queue& queue = object(queue_handle);
        require(count > 0 && handles != nullptr, CL_INVALID_VALUE, "no memory objects are given");
        check_migration_flags(flags);
        Submission submission;
        for (cl_mem handle : std::span(handles, count)) {
            const Memory& memory = object_in(queue.context(), handle);
            task::Place place{memory.root()->id(), memory.view()};
            place.move = true;
            place.discard = (flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED) != 0;
            if ((flags & CL_MIGRATE_MEM_OBJECT_HOST) != 0) memory.root()->mirror();
            else place.devices.push_back(queue.device().id());
            submission.tasks.push_back({queue.device().id(), std::move(place)});
            submission.roots.push_back(memory.root());
        }
        queue.enqueue(CL_COMMAND_MIGRATE_MEM_OBJECTS, std::move(submission), {wait_count, waits, event});
    });
}

}  // namespace

void add_memory_calls(cl_icd_dispatch& table) {
    table.clGetMemObjectInfo = clGetMemObjectInfo;
    table.clSetMemObjectDestructorCallback = clSetMemObjectDestructorCallback;
    table.clEnqueueMigrateMemObjects = clEnqueueMigrateMemObjects;
    table.clRetainMemObject = retain_call;
    table.clReleaseMemObject = release_call;
}

}  // namespace flotilla::api
