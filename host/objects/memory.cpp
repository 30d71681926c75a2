#include "host/objects/memory.hpp"

#include "host/objects/image_support.hpp"
#include "host/objects/queue.hpp"

namespace flotilla::api {

Memory::Memory(Context& context, MemoryDescription description)
    : context_(context.shared_from_this()), description_(std::move(description)) {}

Memory::~Memory() {
    if (on_destroyed_.empty()) return;
    // The context's own destructor callbacks must come after these.
    auto run = [callbacks = std::move(on_destroyed_), context = context_] {
        for (auto callback = callbacks.rbegin(); callback != callbacks.rend(); ++callback) (*callback)();
    };
    if (description_.parent || description_.allocation) run();
    else root()->on_retired(std::move(run));
}

Range Memory::range(uint64_t offset, uint64_t size) const {
    require(offset <= this->size() && size <= this->size() - offset, CL_INVALID_VALUE,
            "{} bytes at offset {} do not fit a buffer of {} bytes", size, offset, this->size());
    return Range::sized(view().begin + offset, size);
}

void Memory::require_aligned_for(const Device& device) const {
    // Drivers are given those as pointers.
    if (root()->shape().address != 0) return;
    const uint64_t alignment = device.facts().alignment;
    require(view().begin == 0 || view().begin % alignment == 0, CL_MISALIGNED_SUB_BUFFER_OFFSET,
            "the sub-buffer's origin {} is not a multiple of {} bytes, as device {} needs", view().begin, alignment,
            number(device.id()));
}

void Memory::require_host_access(Access access) const {
    require(access == Access::overwrite || (flags() & (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS)) == 0,
            CL_INVALID_OPERATION, "the memory object's flags forbid the host to read it");
    require(access == Access::read || (flags() & (CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS)) == 0,
            CL_INVALID_OPERATION, "the memory object's flags forbid the host to write it");
}

void Memory::add_mapping(const void* pointer, const Mapping& mapping) {
    if (description_.allocation) description_.allocation->add_mapping(pointer, mapping);
    if (description_.host_pointer == nullptr) root()->note_mapping(mapping.box.extent(), true);
    const std::lock_guard lock(mutex_);
    mappings_.emplace(pointer, mapping);
}

Mapping Memory::take_mapping(const void* pointer) {
    std::unique_lock lock(mutex_);
    const auto [first, last] = mappings_.equal_range(pointer);
    require(first != last, CL_INVALID_VALUE, "{} is not a mapped pointer of this memory object", pointer);
    if (description_.allocation) description_.allocation->take_mapping(pointer);
    Mapping mapping = std::move(mappings_.extract(std::prev(last)).mapped());
    lock.unlock();
    if (description_.host_pointer == nullptr) root()->note_mapping(mapping.box.extent(), false);
    return mapping;
}

bool Memory::is_mapped(Range range) const {
    std::vector<CommandRef> maps;
    {
        const std::lock_guard lock(mutex_);
        for (const auto& [pointer, mapping] : mappings_)
            if (mapping.box.extent().contains(range)) maps.push_back(mapping.command);
    }
    // A program need not unmap what it failed to map.
    return std::ranges::any_of(maps, [](const CommandRef& map) { return session().status(map) >= 0; });
}

size_t Memory::mapping_count() const {
    const std::lock_guard lock(mutex_);
    return mappings_.size();
}

void Memory::on_destroyed(std::function<void()> callback) {
    const std::lock_guard lock(mutex_);
    on_destroyed_.push_back(std::move(callback));
}

Memory& buffer_in(const Context& context, cl_mem handle) {
    Memory& buffer = object_in(context, handle);
    require(!buffer.image(), CL_INVALID_MEM_OBJECT, "an image was given where a buffer is needed");
    return buffer;
}

Memory& buffer_on(const Queue& queue, cl_mem handle) {
    Memory& buffer = buffer_in(queue.context(), handle);
    buffer.require_aligned_for(queue.device());
    return buffer;
}

Memory& image_on(const Queue& queue, cl_mem handle) {
    Memory& image = object_in(queue.context(), handle);
    require(image.image().has_value(), CL_INVALID_MEM_OBJECT, "a buffer was given where an image is needed");
    const Device& device = queue.device();
    require(device.supports_images(), CL_INVALID_OPERATION, "device {} has no images", number(device.id()));
    require(image_fits(*image.image(), device), CL_INVALID_IMAGE_SIZE, "the image is too large for device {}",
            number(device.id()));
    return image;
}

}  // namespace flotilla::api
