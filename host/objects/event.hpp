// An event: the application's view of a command. It never changes, so any thread may use it.
#pragma once
#include "host/objects/context.hpp"

namespace flotilla::api {

class Event : public Counted<_cl_event> {
public:
    // A user event.
    explicit Event(Context& context);
    Event(Queue& queue, cl_command_type type, CommandRef command, bool timed);

    Context& context() const;
    Queue* queue() const { return queue_.get(); }  // null for a user event
    cl_command_type type() const { return type_; }
    const CommandRef& command() const { return command_; }
    bool timed() const { return timed_; }

private:
    std::shared_ptr<Context> context_;  // only of a user event
    std::shared_ptr<Queue> queue_;
    cl_command_type type_;
    CommandRef command_;
    bool timed_ = false;
};

// The last three arguments of every clEnqueue call.
struct Events {
    cl_uint wait_count = 0;
    const cl_event* waits = nullptr;
    cl_event* result = nullptr;
};

// Throws CL_INVALID_EVENT_WAIT_LIST, or CL_INVALID_CONTEXT for another context's event.
std::vector<CommandRef> wait_list(const Context& context, const Events& events);

}  // namespace flotilla::api
