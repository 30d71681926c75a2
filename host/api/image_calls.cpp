// Creating images and asking about them.
#include <algorithm>

#include "host/api/call.hpp"
#include "host/api/entry_points.hpp"
#include "host/api/geometry.hpp"
#include "host/api/info.hpp"
#include "host/api/memory_flags.hpp"
#include "host/api/properties.hpp"
#include "host/objects/image_support.hpp"

namespace flotilla::api {
namespace {

Size3 extent_of(const cl_image_desc& descriptor) {
    switch (descriptor.image_type) {
        case CL_MEM_OBJECT_IMAGE1D:
        case CL_MEM_OBJECT_IMAGE1D_BUFFER:
            return {descriptor.image_width, 1, 1};
        case CL_MEM_OBJECT_IMAGE1D_ARRAY:
            return {descriptor.image_width, descriptor.image_array_size, 1};
        case CL_MEM_OBJECT_IMAGE2D:
            return {descriptor.image_width, descriptor.image_height, 1};
        case CL_MEM_OBJECT_IMAGE2D_ARRAY:
            return {descriptor.image_width, descriptor.image_height, descriptor.image_array_size};
        case CL_MEM_OBJECT_IMAGE3D:
            return {descriptor.image_width, descriptor.image_height, descriptor.image_depth};
        default:
            fail(CL_INVALID_IMAGE_DESCRIPTOR, "{:#x} is not an image type", descriptor.image_type);
    }
}

// `bad_layout` is the code for a side of 0 or a bad pitch, which the calls of OpenCL 1.1 name differently.
ImageShape checked_shape(const Context& context, const cl_image_format* format, const cl_image_desc* descriptor,
                         Status bad_layout) {
    require(format != nullptr, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "the image format is null");
    const uint64_t pixel_size = pixel_size_of(*format);
    require(descriptor != nullptr, CL_INVALID_IMAGE_DESCRIPTOR, "the image descriptor is null");
    const ImageShape shape{descriptor->image_type, *format, pixel_size, extent_of(*descriptor)};
    require(descriptor->num_mip_levels == 0 && descriptor->num_samples == 0, CL_INVALID_IMAGE_DESCRIPTOR,
            "Flotilla has no mipmaps or multisampled images");
    const Size3& extent = shape.extent;
    require(extent[0] != 0 && extent[1] != 0 && extent[2] != 0, bad_layout, "the image has a side of 0");
    require(std::any_of(context.devices().begin(), context.devices().end(),
                        [&](const Device* device) { return device->supports_images() && image_fits(shape, *device); }),
            CL_INVALID_IMAGE_SIZE, "no device of the context takes an image of {} x {} x {}", extent[0], extent[1],
            extent[2]);
    return shape;
}

void require_shared_format(const Context& context, const ImageShape& shape, cl_mem_flags flags) {
    require(contains_format(shared_image_formats(context, shape.type, flags), shape.format),
            CL_IMAGE_FORMAT_NOT_SUPPORTED,
            "not every device of the context supports the order {:#x} with the type {:#x}",
            shape.format.image_channel_order, shape.format.image_channel_data_type);
}

MemoryDescription describe_buffer_image(const Context& context, const ImageShape& shape, cl_mem_flags flags,
                                        cl_mem handle) {
    Memory& buffer = object(handle, CL_INVALID_IMAGE_DESCRIPTOR);
    require(&buffer.context() == &context && !buffer.image(), CL_INVALID_IMAGE_DESCRIPTOR,
            "the image needs a buffer of its own context");
    require(shape.size() <= buffer.size(), CL_INVALID_IMAGE_DESCRIPTOR,
            "an image of {} bytes does not fit a buffer of {}", shape.size(), buffer.size());
    MemoryDescription description = describe_view(buffer, flags, buffer.range(0, shape.size()));
    require_shared_format(context, shape, description.flags);
    description.image = shape;
    description.pitches = {shape.row_pitch(), 0};
    return description;
}

MemoryDescription describe_own_image(const Context& context, const ImageShape& shape, cl_mem_flags flags,
                                     void* host_pointer, Pitches given, Status bad_layout) {
    if (!has_slice_pitch(shape.type)) given.slice = 0;
    require(host_pointer != nullptr || (given.row == 0 && given.slice == 0), bad_layout, "pitches need a host pointer");
    const Pitches pitches = resolve_pitches(shape, shape.extent, given, bad_layout);
    require(pitches.row % shape.pixel_size == 0 && pitches.slice % pitches.row == 0, bad_layout,
            "the row pitch must be a multiple of a pixel's size, and the slice pitch of the row pitch");
    require_shared_format(context, shape, flags);
    require(checked_product(shape.slice_pitch(), shape.extent[2]) <= largest_allocation(context),
            CL_MEM_OBJECT_ALLOCATION_FAILURE, "no device of the context allocates {} bytes at once", shape.size());

    const Pitches packed = resolve_pitches(shape, shape.extent, {}, bad_layout);
    const bool padded = pitches.row != packed.row || pitches.slice != packed.slice;
    MemoryDescription description = describe_root(context, {shape.size(), shape}, flags, host_pointer,
                                                  pixel_box(shape, {}, shape.extent, pitches), padded);
    description.pitches = description.padded ? pitches : packed;
    return description;
}

cl_mem create_image(Context& context, const cl_mem_properties* properties, cl_mem_flags flags,
                    const cl_image_format* format, const cl_image_desc* descriptor, void* host_pointer,
                    Status bad_layout = CL_INVALID_IMAGE_DESCRIPTOR) {
    require(context.supports_images(), CL_INVALID_OPERATION, "no device of the context has images");
    auto list = read_no_properties(properties, CL_INVALID_PROPERTY);
    check_memory_flags(flags & ~cl_mem_flags{CL_MEM_KERNEL_READ_AND_WRITE});
    const ImageShape shape = checked_shape(context, format, descriptor, bad_layout);

    MemoryDescription description;
    if (shape.type == CL_MEM_OBJECT_IMAGE1D_BUFFER) {
        description = describe_buffer_image(context, shape, flags, descriptor->buffer);
        check_host_pointer(flags, host_pointer);
    } else {
        require(descriptor->buffer == nullptr,
                shape.type == CL_MEM_OBJECT_IMAGE2D && is_valid(descriptor->buffer) ? CL_INVALID_OPERATION
                                                                                    : CL_INVALID_IMAGE_DESCRIPTOR,
                "only a 1D buffer image can be made from another memory object");
        check_host_pointer(flags, host_pointer);
        description = describe_own_image(context, shape, flags, host_pointer,
                                         {descriptor->image_row_pitch, descriptor->image_slice_pitch}, bad_layout);
    }
    description.properties = std::move(list);
    return std::make_shared<Memory>(context, std::move(description))->retain();
}

cl_mem clCreateImage(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                     const cl_image_desc* descriptor, void* host_pointer, cl_int* status) {
    return api_create(status,
                      [&] { return create_image(object(context), nullptr, flags, format, descriptor, host_pointer); });
}

cl_mem clCreateImageWithProperties(cl_context context, const cl_mem_properties* properties, cl_mem_flags flags,
                                   const cl_image_format* format, const cl_image_desc* descriptor, void* host_pointer,
                                   cl_int* status) {
    return api_create(
        status, [&] { return create_image(object(context), properties, flags, format, descriptor, host_pointer); });
}

cl_mem clCreateImage2D(cl_context context, cl_mem_flags flags, const cl_image_format* format, size_t width,
                       size_t height, size_t row_pitch, void* host_pointer, cl_int* status) {
    return api_create(status, [&] {
        const cl_image_desc descriptor{CL_MEM_OBJECT_IMAGE2D, width, height, 1, 1, row_pitch};
        return create_image(object(context), nullptr, flags, format, &descriptor, host_pointer, CL_INVALID_IMAGE_SIZE);
    });
}

cl_mem clCreateImage3D(cl_context handle, cl_mem_flags flags, const cl_image_format* format, size_t width,
                       size_t height, size_t depth, size_t row_pitch, size_t slice_pitch, void* host_pointer,
                       cl_int* status) {
    return api_create(status, [&] {
        Context& context = object(handle);
        require(depth > 1, CL_INVALID_IMAGE_SIZE, "the depth must be more than 1");
        const cl_image_desc descriptor{CL_MEM_OBJECT_IMAGE3D, width, height, depth, 1, row_pitch, slice_pitch};
        return create_image(context, nullptr, flags, format, &descriptor, host_pointer, CL_INVALID_IMAGE_SIZE);
    });
}

cl_int clGetSupportedImageFormats(cl_context handle, cl_mem_flags flags, cl_mem_object_type type, cl_uint capacity,
                                  cl_image_format* formats, cl_uint* count) {
    return api_call([&] {
        const Context& context = object(handle);
        check_memory_flags(flags & ~cl_mem_flags{CL_MEM_KERNEL_READ_AND_WRITE});
        require(is_image_type(type), CL_INVALID_VALUE, "{:#x} is not an image type", type);
        require(capacity > 0 || formats == nullptr, CL_INVALID_VALUE, "the list has room for no format");
        const std::vector<cl_image_format> shared = shared_image_formats(context, type, flags);
        if (formats != nullptr) std::copy_n(shared.begin(), std::min<size_t>(capacity, shared.size()), formats);
        if (count != nullptr) *count = static_cast<cl_uint>(shared.size());
    });
}

cl_int clGetImageInfo(cl_mem handle, cl_image_info query, size_t capacity, void* value, size_t* size_result) {
    return api_call([&] {
        const Memory& image = object(handle);
        require(image.image().has_value(), CL_INVALID_MEM_OBJECT, "a buffer was given where an image is needed");
        const ImageShape& shape = *image.image();
        const bool is_3d = shape.type == CL_MEM_OBJECT_IMAGE3D;
        const bool is_2d_array = shape.type == CL_MEM_OBJECT_IMAGE2D_ARRAY;
        const Info info{capacity, value, size_result};
        switch (query) {
            case CL_IMAGE_FORMAT:
                return info.value<cl_image_format>(shape.format);
            case CL_IMAGE_ELEMENT_SIZE:
                return info.value<size_t>(shape.pixel_size);
            case CL_IMAGE_ROW_PITCH:
                return info.value<size_t>(image.description().pitches.row);
            case CL_IMAGE_SLICE_PITCH:
                return info.value<size_t>(image.description().pitches.slice);
            case CL_IMAGE_WIDTH:
                return info.value<size_t>(shape.extent[0]);
            case CL_IMAGE_HEIGHT:
                return info.value<size_t>(is_3d || is_2d_array || shape.type == CL_MEM_OBJECT_IMAGE2D ? shape.extent[1]
                                                                                                      : 0);
            case CL_IMAGE_DEPTH:
                return info.value<size_t>(is_3d ? shape.extent[2] : 0);
            case CL_IMAGE_ARRAY_SIZE:
                if (shape.type == CL_MEM_OBJECT_IMAGE1D_ARRAY) return info.value<size_t>(shape.extent[1]);
                return info.value<size_t>(is_2d_array ? shape.extent[2] : 0);
            case CL_IMAGE_BUFFER:
                return info.value<cl_mem>(image.description().parent.get());
            case CL_IMAGE_NUM_MIP_LEVELS:
            case CL_IMAGE_NUM_SAMPLES:
                return info.value<cl_uint>(0);
            default:
                unknown_query(query);
        }
    });
}

}  // namespace

void add_image_calls(cl_icd_dispatch& table) {
    table.clCreateImage = clCreateImage;
    table.clCreateImageWithProperties = clCreateImageWithProperties;
    table.clCreateImage2D = clCreateImage2D;
    table.clCreateImage3D = clCreateImage3D;
    table.clGetSupportedImageFormats = clGetSupportedImageFormats;
    table.clGetImageInfo = clGetImageInfo;
}

}  // namespace flotilla::api
