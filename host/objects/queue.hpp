// A command queue. Its events own it. Any thread may use it.
#pragma once
#include <atomic>

#include "host/objects/event.hpp"

namespace flotilla::api {

class Queue : public Counted<_cl_command_queue>, public Attachments {
public:
    // `property_list` is what the application gave clCreateCommandQueueWithProperties.
    Queue(Context& context, Device& device, cl_command_queue_properties properties,
          std::vector<cl_queue_properties> property_list);

    Context& context() const { return *context_; }
    Device& device() const { return device_; }
    const LaneRef& lane() const { return lane_; }
    const std::vector<cl_queue_properties>& property_list() const { return property_list_; }
    cl_command_queue_properties properties() const { return properties_.load(std::memory_order_relaxed); }
    bool in_order() const;

    // Gives the properties as they were.
    cl_command_queue_properties change_properties(cl_command_queue_properties which, bool enable);

    // Checks the wait list and adds it to the submission's waits, submits, waits if `blocking` and makes the event.
    // The submission's lanes default to this queue's, and its name to the type's.
    CommandRef enqueue(cl_command_type type, Submission&& submission, const Events& events, bool blocking = false);

    // One task on this queue's device, which names the roots of `used`.
    CommandRef enqueue(cl_command_type type, Action&& action, std::initializer_list<const Memory*> used,
                       const Events& events, bool blocking = false);

private:
    std::shared_ptr<Context> context_;
    Device& device_;
    std::vector<cl_queue_properties> property_list_;
    LaneRef lane_;

    std::mutex change_mutex_;
    std::atomic<cl_command_queue_properties> properties_;
};

}  // namespace flotilla::api
