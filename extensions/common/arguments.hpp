// The arguments that the calls of several extensions have in common.
#pragma once
#include <CL/cl_ext_flotilla.h>

#include "host/objects/queue.hpp"

namespace flotilla::api {

// The queues of a command that takes its turn in several. A queue may be named more than once.
class Group {
public:
    // Throws unless there is at least one, and all are of one context.
    Group(cl_uint count, const cl_command_queue* handles);

    size_t size() const { return queues_.size(); }
    Queue& operator[](size_t index) const { return *queues_[index]; }
    std::span<Queue* const> queues() const { return queues_; }
    Context& context() const { return queues_.front()->context(); }

    // As Queue::enqueue. The event belongs to the first queue.
    CommandRef enqueue(cl_command_type type, Submission&& submission, const Events& events) const;

private:
    std::vector<Queue*> queues_;
};

// Throws CL_INVALID_VALUE unless it is exactly one of the CL_ACCESS_..._FLOTILLA values.
Access checked_access(cl_access_flotilla access);

}  // namespace flotilla::api

// An entry of Extension::functions, whose type is checked against the public header's.
#define FLOTILLA_FUNCTION(name) \
    { #name, reinterpret_cast < void*>(name##_fn{name}) }
