#include "host/api/call.hpp"
#include "host/api/entry_points.hpp"
#include "host/api/info.hpp"
#include "host/objects/queue.hpp"

namespace flotilla::api {
namespace {

// A command's status on its way to the program.
cl_int told(const CommandRef& command, cl_int status) {
    if (status < 0) session().hear(command);
    return status;
}

cl_event clCreateUserEvent(cl_context context, cl_int* status) {
    return api_create(status, [&] { return std::make_shared<Event>(object(context))->retain(); });
}

cl_int clSetUserEventStatus(cl_event handle, cl_int status) {
    return api_call([&] {
        // A thread or callback that this wakes may release the event before the call returns.
        const auto event = object(handle).shared_from_this();
        require(event->type() == CL_COMMAND_USER, CL_INVALID_EVENT, "the event is not a user event");
        require(status <= CL_COMPLETE, CL_INVALID_VALUE, "{} is neither CL_COMPLETE nor an error", status);
        require(session().set_user_event(event->command(), status), CL_INVALID_OPERATION, "the event is already set");
    });
}

cl_int clWaitForEvents(cl_uint count, const cl_event* handles) {
    return api_call([&] {
        require(count > 0 && handles != nullptr, CL_INVALID_VALUE, "no events are given");
        const Context& context = object(handles[0]).context();
        std::vector<CommandRef> commands;
        commands.reserve(count);
        for (cl_event handle : std::span(handles, count)) commands.push_back(object_in(context, handle).command());
        Status failure = CL_SUCCESS;
        for (const CommandRef& command : commands)
            if (const Status status = told(command, session().wait(command)); failure == CL_SUCCESS) failure = status;
        require(failure == CL_SUCCESS, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "an event ended with {}", failure);
    });
}

cl_int clGetEventInfo(cl_event handle, cl_event_info query, size_t capacity, void* value, size_t* size_result) {
    return api_call([&] {
        const Event& event = object(handle);
        const Info info{capacity, value, size_result};
        switch (query) {
            case CL_EVENT_COMMAND_QUEUE:
                return info.value<cl_command_queue>(event.queue());
            case CL_EVENT_CONTEXT:
                return info.value<cl_context>(event.context().handle());
            case CL_EVENT_COMMAND_TYPE:
                return info.value<cl_command_type>(event.type());
            case CL_EVENT_COMMAND_EXECUTION_STATUS: {
                const cl_int status = told(event.command(), session().status(event.command()));
                return info.value<cl_int>(event.type() == CL_COMMAND_USER ? std::min(status, CL_SUBMITTED) : status);
            }
            case CL_EVENT_REFERENCE_COUNT:
                return info.value<cl_uint>(event.reference_count());
            default:
                unknown_query(query);
        }
    });
}

cl_int clSetEventCallback(cl_event handle, cl_int stage, void(CL_CALLBACK* notify)(cl_event, cl_int, void*),
                          void* user_data) {
    return api_call([&] {
        const auto event = object(handle).shared_from_this();
        require(notify != nullptr, CL_INVALID_VALUE, "the callback is null");
        require(stage == CL_SUBMITTED || stage == CL_RUNNING || stage == CL_COMPLETE, CL_INVALID_VALUE,
                "{} is not CL_SUBMITTED, CL_RUNNING or CL_COMPLETE", stage);
        session().on_stage(event->command(), stage,
                           [=](cl_int status) { notify(event->handle(), told(event->command(), status), user_data); });
    });
}

Nanos Times::*profiled_time(cl_profiling_info query) {
    switch (query) {
        case CL_PROFILING_COMMAND_QUEUED:
            return &Times::queued;
        case CL_PROFILING_COMMAND_SUBMIT:
            return &Times::submitted;
        case CL_PROFILING_COMMAND_START:
            return &Times::started;
        case CL_PROFILING_COMMAND_END:
        case CL_PROFILING_COMMAND_COMPLETE:
            return &Times::ended;
        default:
            unknown_query(query);
    }
}

cl_int clGetEventProfilingInfo(cl_event handle, cl_profiling_info query, size_t capacity, void* value,
                               size_t* size_result) {
    return api_call([&] {
        const Event& event = object(handle);
        const Info info{capacity, value, size_result};
        require(event.timed(), CL_PROFILING_INFO_NOT_AVAILABLE, "the event is not from a queue with profiling");
        const auto time = profiled_time(query);
        require(session().status(event.command()) == CL_COMPLETE, CL_PROFILING_INFO_NOT_AVAILABLE,
                "the command has not completed");
        info.value<cl_ulong>(static_cast<cl_ulong>(session().times(event.command()).*time));
    });
}

}  // namespace

void add_event_calls(cl_icd_dispatch& table) {
    table.clCreateUserEvent = clCreateUserEvent;
    table.clSetUserEventStatus = clSetUserEventStatus;
    table.clWaitForEvents = clWaitForEvents;
    table.clGetEventInfo = clGetEventInfo;
    table.clSetEventCallback = clSetEventCallback;
    table.clGetEventProfilingInfo = clGetEventProfilingInfo;
    table.clRetainEvent = retain_call;
    table.clReleaseEvent = release_call;
}

}  // namespace flotilla::api
