#include "host/objects/context.hpp"

#include <algorithm>

namespace flotilla::api {

Context::Context(std::vector<Device*> devices, std::vector<cl_context_properties> properties, ErrorSink on_error)
    : devices_(std::move(devices)), properties_(std::move(properties)), on_error_(std::move(on_error)) {
    if (!on_error_) return;
    loss_listener_ =
        std::make_shared<LossListener>([own = devices_, sink = on_error_](DeviceId lost, const std::string& reason) {
            if (std::any_of(own.begin(), own.end(), [&](const Device* device) { return device->id() == lost; }))
                sink(reason);
        });
    session().watch_losses(loss_listener_);
}

Context::~Context() {
    loss_listener_.reset();
    drop_attachments();
    for (auto callback = on_destroyed_.rbegin(); callback != on_destroyed_.rend(); ++callback) (*callback)();
}

bool Context::has(const Device& device) const {
    return std::find(devices_.begin(), devices_.end(), &device) != devices_.end();
}

bool Context::supports_images() const {
    return std::any_of(devices_.begin(), devices_.end(), std::mem_fn(&Device::supports_images));
}

Device& Context::device(cl_device_id handle) const {
    Device& found = object(handle);
    require(has(found), CL_INVALID_DEVICE, "device {} is not in the context", number(found.id()));
    return found;
}

void Context::report(const std::string& reason) const {
    if (on_error_) on_error_(reason);
}

void Context::on_destroyed(std::function<void()> callback) {
    const std::lock_guard lock(mutex_);
    on_destroyed_.push_back(std::move(callback));
}

}  // namespace flotilla::api
