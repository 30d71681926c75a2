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
    const bool coarse = family() == Family::svm && !description.fine_grained;
    const bool tracked = !coarse && description.type != CL_MEM_TYPE_DEVICE_INTEL;
    RootShape shape{description.size};
    if (family() != Family::flotilla) {
        const uint64_t unit = tracked ? Pages::block_size() : base_alignment(context);
        Arena& arena = coarse ? Arena::open() : Arena::sealed();
        // With a byte more, a pointer just past the end belongs to no other allocation.
        lease_ = arena.take(round_up(shape.size + 1, unit), std::max(unit, description.alignment));
        shape.address = lease_->begin;
    }
    if (family() == Family::usm) shape.set = residency_set(context, description.type, description.device);

    if (tracked) pages_ = std::make_unique<TrackedPages>(context, shape);
    address_ = tracked ? address_of(pages_->data()) : shape.address;
    const MirrorOptions mirror{.adopt = coarse ? pointer() : nullptr, .blank = true};
    const std::shared_ptr<Root> own = tracked ? pages_->root() : std::make_shared<Root>(session(), shape, mirror);
    // Only then can another root be planned at these addresses.
    if (lease_) own->on_retired([lease = lease_] {});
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
