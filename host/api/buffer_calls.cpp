// Creating buffers and sub-buffers.
#include <CL/cl_ext_flotilla.h>

#include "host/api/call.hpp"
#include "host/api/entry_points.hpp"
#include "host/api/memory_flags.hpp"
#include "host/api/properties.hpp"
#include "runtime/base/limits.hpp"

namespace flotilla::api {
namespace {

uint64_t largest_buffer(const Context& context) {
    uint64_t largest = 0;
    for (const Device* device : context.devices()) largest = std::max(largest, device->largest_buffer());
    return largest;
}

cl_mem create_buffer(Context& context, const cl_mem_properties* properties, cl_mem_flags flags, size_t size,
                     void* host_pointer) {
    RootShape shape{size};
    auto list = read_properties(properties, CL_INVALID_PROPERTY, [&](cl_mem_properties name, cl_mem_properties value) {
        if (name != CL_MEM_SPANNING_FLOTILLA) return false;
        shape.spanning = boolean_property(value, CL_INVALID_PROPERTY);
        return true;
    });
    if (const Device& device = *context.devices().front(); device.is_composite())
        shape.blocks = static_cast<uint32_t>(device.members().size());
    check_memory_flags(flags);
    const uint64_t largest = shape.spanning ? limits::spanning_buffer_size : largest_buffer(context);
    require(size > 0 && size <= largest, CL_INVALID_BUFFER_SIZE, "the size {} is not between 1 and {}", size, largest);
    check_host_pointer(flags, host_pointer);

    MemoryDescription description = describe_root(context, shape, flags, host_pointer, Box::of({0, size}), false);
    require(!description.allocation || &description.allocation->context() == &context, CL_INVALID_HOST_PTR,
            "the allocation belongs to another context");
    description.properties = std::move(list);
    return std::make_shared<Memory>(context, std::move(description))->retain();
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host_pointer, cl_int* status) {
    return api_create(status, [&] { return create_buffer(object(context), nullptr, flags, size, host_pointer); });
}

cl_mem clCreateBufferWithProperties(cl_context context, const cl_mem_properties* properties, cl_mem_flags flags,
                                    size_t size, void* host_pointer, cl_int* status) {
    return api_create(status, [&] { return create_buffer(object(context), properties, flags, size, host_pointer); });
}

cl_mem clCreateSubBuffer(cl_mem handle, cl_mem_flags flags, cl_buffer_create_type type, const void* details,
                         cl_int* status) {
    return api_create(status, [&] {
        Memory& parent = object(handle);
        require(!parent.image() && !parent.description().parent, CL_INVALID_MEM_OBJECT,
                "an image or a sub-buffer has no sub-buffers");
        check_memory_flags(flags);
        require(type == CL_BUFFER_CREATE_TYPE_REGION && details != nullptr, CL_INVALID_VALUE, "no region is given");
        const auto& region = *static_cast<const cl_buffer_region*>(details);
        MemoryDescription description = describe_view(parent, flags, parent.range(region.origin, region.size));
        require(region.size > 0, CL_INVALID_BUFFER_SIZE, "the size is 0");
        require_aligned_for_any(parent.context(), region.origin);
        return std::make_shared<Memory>(parent.context(), std::move(description))->retain();
    });
}

}  // namespace

void add_buffer_calls(cl_icd_dispatch& table) {
    table.clCreateBuffer = clCreateBuffer;
    table.clCreateBufferWithProperties = clCreateBufferWithProperties;
    table.clCreateSubBuffer = clCreateSubBuffer;
}

}  // namespace flotilla::api
