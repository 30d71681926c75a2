#include "extensions/shared_memory/allocation.hpp"

#include "host/objects/pointers.hpp"

namespace flotilla::api {
namespace {

uint64_t base_alignment(const Context& context) {
    uint64_t alignment = sizeof(cl_long16);
    for (const Device* device : context.devices()) alignment = std::max(alignment, device->facts().alignment);
    return alignment;
}

}  // namespace

Allocation::Allocation(Context& context, const Description& description) : description_(description) {
    RootShape shape{description.size};
    std::shared_ptr<Root> own;
    if (family() == Family::flotilla) {
        pages_ = std::make_unique<TrackedPages>(context, shape);
        address_ = address_of(pages_->data());
        own = pages_->root();
    } else {
        const bool on_device = description.type == CL_MEM_TYPE_DEVICE_INTEL;
        const uint64_t unit = base_alignment(context);
        // With a byte more, a pointer just past the end belongs to no other allocation.
        Arena::Lease lease = (on_device ? Arena::sealed() : Arena::open())
                                 .take(round_up(shape.size + 1, unit), std::max(unit, description.alignment));
        shape.address = address_ = lease->begin;
        if (family() == Family::usm) shape.set = residency_set(context, description.type, description.device);
        MirrorOptions mirror{.blank = true};
        if (family() == Family::svm && !description.fine_grained) mirror.adopt = pointer();
        else if (!on_device) mirror.host_copy = Box::of(addresses());
        own = std::make_shared<Root>(session(), shape, mirror);
        // Only then can another root be planned at these addresses.
        own->on_retired([lease = std::move(lease)] {});
    }
    memory_ = std::make_shared<Memory>(
        context,
        MemoryDescription{
            .root = own, .view = {0, shape.size}, .flags = description.access, .host_pointer = pointer_to(address_)});
}

Memory& Allocation::view(uint64_t offset) {
    const std::lock_guard lock(views_mutex_);
    std::shared_ptr<Memory>& view = views_[offset];
    if (!view)
        view = std::make_shared<Memory>(context(),
                                        MemoryDescription{root(), {offset, description_.size}, CL_MEM_READ_WRITE});
    return *view;
}

}  // namespace flotilla::api
