#include "extensions/common/arguments.hpp"

namespace flotilla::api {

Group::Group(cl_uint count, const cl_command_queue* handles) {
    require(count > 0 && handles != nullptr, CL_INVALID_VALUE, "no queues are given");
    const Context& first = object(handles[0]).context();
    queues_.reserve(count);
    for (cl_command_queue handle : std::span(handles, count)) queues_.push_back(&object_in(first, handle));
}

CommandRef Group::enqueue(cl_command_type type, Submission&& submission, const Events& events) const {
    std::vector<LaneRef> lanes;
    lanes.reserve(queues_.size());
    for (const Queue* queue : queues_) lanes.push_back(queue->lane());
    submission.lanes = lanes;
    return queues_.front()->enqueue(type, std::move(submission), events);
}

Access checked_access(cl_access_flotilla access) {
    switch (access) {
        case CL_ACCESS_READ_FLOTILLA:
            return Access::read;
        case CL_ACCESS_READ_WRITE_FLOTILLA:
            return Access::read_write;
        case CL_ACCESS_OVERWRITE_FLOTILLA:
            return Access::overwrite;
        default:
            fail(CL_INVALID_VALUE, "{:#x} is not one of the CL_ACCESS_..._FLOTILLA values", access);
    }
}

}  // namespace flotilla::api
