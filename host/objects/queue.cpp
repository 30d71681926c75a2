#include "host/objects/queue.hpp"

#include "host/objects/kernel_facts.hpp"
#include "host/objects/lowerings.hpp"
#include "host/objects/memory.hpp"

namespace flotilla::api {
namespace {

bool is_in_order(cl_command_queue_properties properties) {
    return (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
}

bool is_profiling(cl_command_queue_properties properties) { return (properties & CL_QUEUE_PROFILING_ENABLE) != 0; }

std::string_view command_name(cl_command_type type) {
    switch (type) {
        case CL_COMMAND_READ_BUFFER:
        case CL_COMMAND_READ_BUFFER_RECT:
        case CL_COMMAND_READ_IMAGE:
            return "read";
        case CL_COMMAND_WRITE_BUFFER:
        case CL_COMMAND_WRITE_BUFFER_RECT:
        case CL_COMMAND_WRITE_IMAGE:
            return "write";
        case CL_COMMAND_COPY_BUFFER:
        case CL_COMMAND_COPY_BUFFER_RECT:
        case CL_COMMAND_COPY_IMAGE:
        case CL_COMMAND_COPY_IMAGE_TO_BUFFER:
        case CL_COMMAND_COPY_BUFFER_TO_IMAGE:
            return "copy";
        case CL_COMMAND_FILL_BUFFER:
        case CL_COMMAND_FILL_IMAGE:
            return "fill";
        case CL_COMMAND_MAP_BUFFER:
        case CL_COMMAND_MAP_IMAGE:
        case CL_COMMAND_SVM_MAP:
            return "map";
        case CL_COMMAND_UNMAP_MEM_OBJECT:
        case CL_COMMAND_SVM_UNMAP:
            return "unmap";
        case CL_COMMAND_SVM_FREE:
            return "free";
        case CL_COMMAND_MIGRATE_MEM_OBJECTS:
            return "migrate";
        case CL_COMMAND_MARKER:
            return "marker";
        case CL_COMMAND_BARRIER:
            return "barrier";
        default:
            return "command";
    }
}

bool any_failed(const Events& events) {
    for (cl_event handle : std::span(events.waits, events.wait_count))
        if (is_valid(handle) && session().status(object(handle).command()) < 0) return true;
    return false;
}

}  // namespace

Queue::Queue(Context& context, Device& device, cl_command_queue_properties properties,
             std::vector<cl_queue_properties> property_list)
    : context_(context.shared_from_this()),
      device_(device),
      property_list_(std::move(property_list)),
      properties_(properties) {
    auto on_error = [owner = context.weak_from_this()](const std::string& reason) {
        if (const auto alive = owner.lock()) alive->report(reason);
    };
    lane_ = session().create_lane({device.id(), is_in_order(properties), is_profiling(properties), on_error});
}

bool Queue::in_order() const { return is_in_order(properties()); }

cl_command_queue_properties Queue::change_properties(cl_command_queue_properties which, bool enable) {
    const std::lock_guard lock(change_mutex_);
    const cl_command_queue_properties before = properties_;
    const cl_command_queue_properties after = enable ? before | which : before & ~which;
    if (after != before) session().reconfigure(lane_, is_in_order(after), is_profiling(after));
    properties_ = after;
    return before;
}

CommandRef Queue::enqueue(cl_command_type type, Submission&& submission, const Events& events, bool blocking) {
    std::vector<CommandRef> waits = wait_list(*context_, events);
    waits.insert(waits.end(), submission.waits.begin(), submission.waits.end());
    submission.waits = std::move(waits);
    if (submission.lanes.empty()) submission.lanes = {&lane_, 1};
    if (submission.name.empty()) submission.name = command_name(type);
    const std::string_view name = submission.name;
    submission.of_program = true;
    submission.observed |= blocking || events.result != nullptr;
    lowerings.shared_allocations->lower_accesses(submission);
    if (device_.is_composite()) submission.members = &members_of(device_);

    const bool timed = is_profiling(properties());
    CommandRef command = session().submit(std::move(submission));
    if (const Status status = blocking ? session().wait(command) : CL_SUCCESS; status != CL_SUCCESS) {
        session().hear(command);
        require(!any_failed(events), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "an event in the wait list failed");
        fail(status, "the {} failed", name);
    }
    if (events.result != nullptr) *events.result = std::make_shared<Event>(*this, type, command, timed)->retain();
    return command;
}

CommandRef Queue::enqueue(cl_command_type type, Action&& action, std::initializer_list<const Memory*> used,
                          const Events& events, bool blocking) {
    Submission submission;
    submission.tasks.push_back({device_.id(), std::move(action)});
    submission.roots.reserve(used.size());
    for (const Memory* memory : used) submission.roots.push_back(memory->root());
    return enqueue(type, std::move(submission), events, blocking);
}

}  // namespace flotilla::api
