#include "host/api/memory_flags.hpp"

#include <bit>
#include <cstring>

#include "host/api/geometry.hpp"
#include "host/objects/lowerings.hpp"
#include "runtime/base/settings.hpp"

namespace flotilla::api {
namespace {

constexpr cl_mem_flags kernel_access_flags = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
constexpr cl_mem_flags host_access_flags = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
constexpr cl_mem_flags host_pointer_flags = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

// A CPU's driver computes in the very memory that it is given, and programs count on that and never map it.
bool shares_host_memory(const Context& context) {
    static const bool trusts_maps = settings::trust_maps.enabled();
    return !trusts_maps &&
           std::ranges::any_of(context.devices(), [](const Device* device) { return device->facts().is_cpu(); });
}

// A buffer over SVM or USM is a view of that allocation's root.
MemoryDescription describe_in_allocation(const std::shared_ptr<Memory>& allocation, const RootShape& shape,
                                         cl_mem_flags flags, Range addresses) {
    require(!shape.image, CL_INVALID_HOST_PTR, "an image cannot use SVM or USM");
    const Range all = Range::sized(allocation->root()->shape().address, allocation->size());
    require(all.contains(addresses), CL_INVALID_BUFFER_SIZE, "the buffer goes beyond the allocation that it uses");
    const uint64_t offset = addresses.begin - all.begin;
    return {.root = allocation->root(),
            .view = Range::sized(offset, addresses.size()),
            .flags = flags,
            .host_pointer = allocation->description().host_pointer + offset,
            .allocation = allocation};
}

}  // namespace

void check_memory_flags(cl_mem_flags flags) {
    require((flags & ~(kernel_access_flags | host_access_flags | host_pointer_flags)) == 0, CL_INVALID_VALUE,
            "the memory flags {:#x} have unknown bits", flags);
    const bool uses_and_more =
        (flags & CL_MEM_USE_HOST_PTR) != 0 && (flags & host_pointer_flags) != CL_MEM_USE_HOST_PTR;
    require(std::popcount(flags & kernel_access_flags) <= 1 && std::popcount(flags & host_access_flags) <= 1 &&
                !uses_and_more,
            CL_INVALID_VALUE, "some of the memory flags {:#x} exclude each other", flags);
}

void check_migration_flags(cl_mem_migration_flags flags) {
    require((flags & ~cl_bitfield{CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED}) == 0,
            CL_INVALID_VALUE, "the migration flags {:#x} have unknown bits", flags);
}

void check_fill_pattern(const void* pattern, size_t size) {
    require(pattern != nullptr && std::has_single_bit(size) && size <= sizeof(cl_long16), CL_INVALID_VALUE,
            "the pattern must have 1, 2, 4, 8, 16, 32, 64 or 128 bytes");
}

void check_host_pointer(cl_mem_flags flags, const void* pointer) {
    require(((flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR)) != 0) == (pointer != nullptr), CL_INVALID_HOST_PTR,
            "CL_MEM_USE_HOST_PTR and CL_MEM_COPY_HOST_PTR need a host pointer, and without them it must be null");
}

MemoryDescription describe_view(Memory& parent, cl_mem_flags flags, Range range) {
    require((flags & host_pointer_flags) == 0, CL_INVALID_VALUE, "host-pointer flags come only from the buffer");
    const cl_mem_flags kernel = flags & kernel_access_flags;
    const cl_mem_flags kernel_limit = parent.flags() & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY);
    require(kernel == 0 || kernel_limit == 0 || kernel == kernel_limit, CL_INVALID_VALUE,
            "the flags give kernels an access that the buffer's forbid");
    const cl_mem_flags host = flags & host_access_flags;
    const cl_mem_flags host_limit = parent.flags() & host_access_flags;
    require(host == 0 || host_limit == 0 || host == host_limit || host == CL_MEM_HOST_NO_ACCESS, CL_INVALID_VALUE,
            "the flags give the host an access that the buffer's forbid");

    MemoryDescription view;
    view.root = parent.root();
    view.view = range;
    view.flags = (kernel != 0 ? kernel : parent.flags() & kernel_access_flags) | (host != 0 ? host : host_limit) |
                 (parent.flags() & host_pointer_flags);
    view.parent = parent.shared_from_this();
    view.allocation = parent.description().allocation;
    if (std::byte* start = parent.description().host_pointer)
        view.host_pointer = start + (range.begin - parent.view().begin);
    return view;
}

MemoryDescription describe_root(const Context& context, const RootShape& shape, cl_mem_flags flags, void* host_pointer,
                                const Box& content, bool padded) {
    const bool uses = (flags & CL_MEM_USE_HOST_PTR) != 0;
    MirrorOptions mirror;
    mirror.pinned = (flags & CL_MEM_ALLOC_HOST_PTR) != 0;
    if (host_pointer != nullptr) {
        const Range addresses = host_box(host_pointer, content).extent();
        if (const auto allocation = uses ? lowerings.shared_allocations->allocation_under(addresses) : nullptr)
            return describe_in_allocation(allocation, shape, flags, addresses);
    }
    if (uses && shares_host_memory(context)) {
        mirror.host_copy = host_box(host_pointer, content);
    } else if (uses && !padded) {
        mirror.adopt = host_pointer;
    } else if (host_pointer != nullptr) {
        mirror.initialise = [from = static_cast<const std::byte*>(host_pointer), content](std::byte* to) {
            content.for_each_range([&](Range range) {
                std::memcpy(to, from + range.begin, range.size());
                to += range.size();
            });
        };
    }

    MemoryDescription whole;
    whole.root = std::make_shared<Root>(session(), shape, mirror);
    whole.view = {0, shape.size};
    whole.flags = flags;
    whole.image = shape.image;
    whole.host_pointer = uses ? static_cast<std::byte*>(host_pointer) : nullptr;
    whole.padded = uses && padded;
    return whole;
}

void require_aligned_for_any(const Context& context, uint64_t origin) {
    require(std::any_of(context.devices().begin(), context.devices().end(),
                        [&](const Device* device) { return origin % device->facts().alignment == 0; }),
            CL_MISALIGNED_SUB_BUFFER_OFFSET, "the origin {} is not aligned for any device of the context", origin);
}

uint64_t largest_allocation(const Context& context) {
    uint64_t largest = 0;
    for (const Device* device : context.devices()) largest = std::max(largest, device->facts().max_allocation);
    return largest;
}

}  // namespace flotilla::api
