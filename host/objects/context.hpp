// A context. Its queues, memory objects, programs, samplers and events own it. Any thread may use it.
#pragma once
#include <functional>

#include "host/objects/attachments.hpp"
#include "host/objects/platform.hpp"

namespace flotilla::api {

class Context : public Counted<_cl_context>, public Attachments {
public:
    // `on_error` may be empty.
    Context(std::vector<Device*> devices, std::vector<cl_context_properties> properties, ErrorSink on_error);
    ~Context();

    const Context& context() const { return *this; }
    const std::vector<Device*>& devices() const { return devices_; }
    const std::vector<cl_context_properties>& properties() const { return properties_; }
    bool has(const Device& device) const;
    bool supports_images() const;  // on at least one device

    // The handle's device. Throws CL_INVALID_DEVICE unless it is one of this context's.
    Device& device(cl_device_id handle) const;

    // Whether SVM or USM was ever allocated in it.
    bool has_allocated_pointers() const { return allocated_pointers_; }
    void note_pointer_allocation() { allocated_pointers_ = true; }

    // Gives the application's callback the reason for an error.
    void report(const std::string& reason) const;

    // The latest added runs first.
    void on_destroyed(std::function<void()> callback);

private:
    std::vector<Device*> devices_;
    std::vector<cl_context_properties> properties_;
    ErrorSink on_error_;
    std::shared_ptr<LossListener> loss_listener_;
    std::atomic<bool> allocated_pointers_ = false;

    std::mutex mutex_;
    std::vector<std::function<void()>> on_destroyed_;
};

// The handle's object. Throws CL_INVALID_CONTEXT if it belongs to another context.
template <class H>
typename H::Object& object_in(const Context& context, H* handle, Status invalid = H::invalid) {
    auto& found = object(handle, invalid);
    require(&found.context() == &context, CL_INVALID_CONTEXT, "the {} belongs to another context", H::noun);
    return found;
}

}  // namespace flotilla::api
