#include "host/objects/event.hpp"

#include "host/objects/queue.hpp"
#include "runtime/base/limits.hpp"

namespace flotilla::api {

Event::Event(Context& context)
    : context_(context.shared_from_this()), type_(CL_COMMAND_USER), command_(session().create_user_event()) {}

Event::Event(Queue& queue, cl_command_type type, CommandRef command, bool timed)
    : queue_(queue.shared_from_this()), type_(type), command_(std::move(command)), timed_(timed) {}

Context& Event::context() const { return queue_ ? queue_->context() : *context_; }

std::vector<CommandRef> wait_list(const Context& context, const Events& events) {
    require((events.wait_count == 0) == (events.waits == nullptr), CL_INVALID_EVENT_WAIT_LIST,
            "the wait list must be null exactly when its length is 0");
    require(events.wait_count <= limits::wait_list, CL_OUT_OF_RESOURCES, "a wait list holds at most {} events",
            limits::wait_list);
    std::vector<CommandRef> commands;
    commands.reserve(events.wait_count);
    for (cl_event handle : std::span(events.waits, events.wait_count))
        commands.push_back(object_in(context, handle, CL_INVALID_EVENT_WAIT_LIST).command());
    return commands;
}

}  // namespace flotilla::api
