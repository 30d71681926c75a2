#include "extensions/shared_memory/pointer_commands.hpp"

#include <bit>

#include "host/api/geometry.hpp"
#include "host/api/memory_flags.hpp"

namespace flotilla::api {
namespace {

// OpenCL's largest type.
constexpr uint64_t most_pointer_alignment = sizeof(cl_long16);

// Nothing for host memory, which SVM is while it is mapped.
std::optional<RootBox> root_at(const Context& context, const void* pointer, uint64_t size, Submission& submission) {
    const HeapPointer found = Heap::instance().find(pointer);
    if (!found.allocation) return std::nullopt;
    require(&found.allocation->context() == &context, CL_INVALID_VALUE, "the allocation belongs to another context");
    const Range range = found.range(size);
    submission.roots.push_back(found.allocation->root());
    if (found.allocation->is_host_memory(range)) return std::nullopt;
    return RootBox{found.allocation->root()->id(), Box::of(range)};
}

}  // namespace

void require_pointers(const Context& context) {
    for (const Device* device : context.devices())
        if (has_pointers(*device)) return;
    require_pointers(*context.devices().front());
}

Queue& queue_with_pointers(cl_command_queue handle) {
    Queue& queue = object(handle);
    require_pointers(queue.device());
    return queue;
}

HeapPointer addressed_pointer(const Context& context, const void* pointer, Status invalid) {
    HeapPointer found = Heap::instance().pointer_in(context, pointer, invalid);
    require(found.allocation->family() != Allocation::Family::flotilla, invalid,
            "{} is in an allocation of clSharedAllocFLOTILLA, which is neither SVM nor USM", pointer);
    return found;
}

void* allocate_pointer(Context& context, const Allocation::Description& description) {
    require_pointers(context);
    if (description.device != nullptr) require_pointers(*description.device);
    require(description.alignment == 0 ||
                (std::has_single_bit(description.alignment) && description.alignment <= most_pointer_alignment),
            CL_INVALID_VALUE, "the alignment {} is not a power of two up to {}", description.alignment,
            most_pointer_alignment);
    for (const Device* device : context.devices()) {
        if (!has_pointers(*device) || (description.device != nullptr && device != description.device)) continue;
        // Whatever the one device reports, a member holds all of an allocation.
        for (const Device* member : device->members())
            require(description.size > 0 && description.size <= member->facts().max_allocation, CL_INVALID_BUFFER_SIZE,
                    "the size {} is not between 1 and {}", description.size, member->facts().max_allocation);
    }
    context.note_pointer_allocation();
    return Heap::instance().allocate(context, description);
}

void set_pointer_argument(Kernel& kernel, cl_uint index, const void* pointer) {
    kernel.require_pointer(index);
    if (pointer == nullptr) return kernel.set(index, sizeof(cl_mem), nullptr);
    const HeapPointer found = addressed_pointer(kernel.context(), pointer, CL_INVALID_ARG_VALUE);
    kernel.set_pointer(index, found.allocation->memory(), found.offset);
}

void enqueue_memcpy(cl_command_type type, Queue& queue, void* to, const void* from, uint64_t size, const Events& events,
                    bool blocking) {
    const Box source = host_box(from, Box::of({0, size}));
    const Box target = host_box(to, Box::of({0, size}));
    Submission submission;
    const std::optional<RootBox> from_root = root_at(queue.context(), from, size, submission);
    const std::optional<RootBox> to_root = root_at(queue.context(), to, size, submission);
    require(!overlap(source.extent(), target.extent()), CL_MEM_COPY_OVERLAP, "the source and the destination overlap");

    const auto action = [&]() -> Action {
        if (size == 0) return task::Marker{};
        if (from_root && to_root) return task::Copy{*from_root, *to_root};
        if (from_root) return task::Read{*from_root, target};
        if (to_root) return task::Write{source, *to_root};
        // From host memory to host memory: a read of a root that is the source.
        Heap::instance().find_all_of(source.extent());
        const MirrorOptions mirror{const_cast<void*>(from)};
        submission.roots.push_back(std::make_shared<Root>(session(), RootShape{size}, mirror));
        return task::Read{{submission.roots.back()->id(), Box::of({0, size})}, target};
    };
    submission.tasks.push_back({queue.device().id(), action()});
    submission.name = "copy";
    queue.enqueue(type, std::move(submission), events, blocking);
}

void enqueue_memfill(cl_command_type type, Queue& queue, void* to, const void* pattern, uint64_t pattern_size,
                     uint64_t size, const Events& events) {
    check_fill_pattern(pattern, pattern_size);
    require(address_of(to) % pattern_size == 0 && size % pattern_size == 0, CL_INVALID_VALUE,
            "the address {} and the size {} must be multiples of the pattern's {} bytes", to, size, pattern_size);
    const HeapPointer found = Heap::instance().pointer_in(queue.context(), to, CL_INVALID_VALUE);
    Submission submission{.name = "fill", .roots = {found.allocation->root()}};
    task::Fill fill{found.allocation->root()->id(), found.range(size), copy_of(pattern, pattern_size)};
    submission.tasks.push_back({queue.device().id(), size > 0 ? Action(std::move(fill)) : task::Marker{}});
    queue.enqueue(type, std::move(submission), events);
}

void enqueue_migration(cl_command_type type, Queue& queue, std::span<const void* const> pointers, const size_t* sizes,
                       cl_mem_migration_flags flags, const Events& events) {
    check_migration_flags(flags);
    const bool to_host = (flags & CL_MIGRATE_MEM_OBJECT_HOST) != 0;
    Submission submission{.name = "migrate"};
    for (size_t i = 0; i < pointers.size(); ++i) {
        const HeapPointer found = addressed_pointer(queue.context(), pointers[i], CL_INVALID_VALUE);
        const Allocation& allocation = *found.allocation;
        const bool whole = sizes == nullptr || sizes[i] == 0;
        task::Place place{allocation.root()->id(), whole ? allocation.memory().view() : found.range(sizes[i])};
        if (to_host && allocation.description().type == CL_MEM_TYPE_DEVICE_INTEL) continue;
        place.move = true;
        place.discard = (flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED) != 0;
        if (!to_host) place.devices.push_back(queue.device().id());
        submission.tasks.push_back({queue.device().id(), std::move(place)});
        submission.roots.push_back(allocation.root());
    }
    if (submission.tasks.empty()) submission.tasks.push_back({queue.device().id(), task::Marker{}});
    queue.enqueue(type, std::move(submission), events);
}

}  // namespace flotilla::api
