#include "host/objects/image_support.hpp"

#include <algorithm>

namespace flotilla::api {
namespace {

// 0 for a packed or unknown type.
uint64_t channel_size(cl_channel_type type) {
    switch (type) {
        case CL_SNORM_INT8:
        case CL_UNORM_INT8:
        case CL_SIGNED_INT8:
        case CL_UNSIGNED_INT8:
            return 1;
        case CL_SNORM_INT16:
        case CL_UNORM_INT16:
        case CL_SIGNED_INT16:
        case CL_UNSIGNED_INT16:
        case CL_HALF_FLOAT:
            return 2;
        case CL_SIGNED_INT32:
        case CL_UNSIGNED_INT32:
        case CL_FLOAT:
            return 4;
        default:
            return 0;
    }
}

// 0 if the order and the type do not go together. Where drivers offer more pairs than the specification lists, such as
// CL_BGRA with CL_FLOAT, their lists of supported formats decide.
uint64_t defined_pixel_size(cl_channel_order order, cl_channel_type type) {
    switch (order) {
        case CL_R:
        case CL_A:
        case CL_INTENSITY:
        case CL_LUMINANCE:
        case CL_DEPTH:
            return channel_size(type);
        case CL_Rx:
        case CL_RG:
        case CL_RA:
            return 2 * channel_size(type);
        case CL_RGx:
        case CL_sRGB:
            return 3 * channel_size(type);
        case CL_RGB:
        case CL_RGBx:
            if (type == CL_UNORM_SHORT_565 || type == CL_UNORM_SHORT_555) return 2;
            return type == CL_UNORM_INT_101010 ? 4 : 0;
        case CL_RGBA:
        case CL_BGRA:
        case CL_ARGB:
        case CL_ABGR:
        case CL_sRGBA:
        case CL_sBGRA:
        case CL_sRGBx:
            return type == CL_UNORM_INT_101010_2 ? 4 : 4 * channel_size(type);
        default:
            return 0;
    }
}

Size3 largest_image(cl_mem_object_type type, const DeviceFacts& facts) {
    const auto limit = [&](cl_device_info query) { return facts.native<size_t>(query); };
    switch (type) {
        case CL_MEM_OBJECT_IMAGE1D:
            return {limit(CL_DEVICE_IMAGE2D_MAX_WIDTH), 1, 1};
        case CL_MEM_OBJECT_IMAGE1D_BUFFER:
            return {limit(CL_DEVICE_IMAGE_MAX_BUFFER_SIZE), 1, 1};
        case CL_MEM_OBJECT_IMAGE1D_ARRAY:
            return {limit(CL_DEVICE_IMAGE2D_MAX_WIDTH), limit(CL_DEVICE_IMAGE_MAX_ARRAY_SIZE), 1};
        case CL_MEM_OBJECT_IMAGE2D:
            return {limit(CL_DEVICE_IMAGE2D_MAX_WIDTH), limit(CL_DEVICE_IMAGE2D_MAX_HEIGHT), 1};
        case CL_MEM_OBJECT_IMAGE2D_ARRAY:
            return {limit(CL_DEVICE_IMAGE2D_MAX_WIDTH), limit(CL_DEVICE_IMAGE2D_MAX_HEIGHT),
                    limit(CL_DEVICE_IMAGE_MAX_ARRAY_SIZE)};
        default:
            return {limit(CL_DEVICE_IMAGE3D_MAX_WIDTH), limit(CL_DEVICE_IMAGE3D_MAX_HEIGHT),
                    limit(CL_DEVICE_IMAGE3D_MAX_DEPTH)};
    }
}

std::vector<cl_image_format> formats_of(const Device& device, cl_mem_object_type type, cl_mem_flags access) {
    for (const ImageFormatSupport& support : device.facts().image_formats)
        if (support.type == type && support.access == access) return support.formats;
    return {};
}

}  // namespace

bool is_image_type(cl_mem_object_type type) {
    return type == CL_MEM_OBJECT_IMAGE1D || type == CL_MEM_OBJECT_IMAGE1D_BUFFER || type == CL_MEM_OBJECT_IMAGE2D ||
           has_slice_pitch(type);
}

bool has_slice_pitch(cl_mem_object_type type) {
    return type == CL_MEM_OBJECT_IMAGE1D_ARRAY || type == CL_MEM_OBJECT_IMAGE2D_ARRAY || type == CL_MEM_OBJECT_IMAGE3D;
}

uint64_t pixel_size_of(cl_image_format format) {
    const uint64_t size = defined_pixel_size(format.image_channel_order, format.image_channel_data_type);
    require(size != 0, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "no image format has the order {:#x} and the type {:#x}",
            format.image_channel_order, format.image_channel_data_type);
    return size;
}

bool image_fits(const ImageShape& shape, const Device& device) {
    const Size3 largest = largest_image(shape.type, device.facts());
    return shape.extent[0] <= largest[0] && shape.extent[1] <= largest[1] && shape.extent[2] <= largest[2];
}

bool contains_format(const std::vector<cl_image_format>& formats, cl_image_format format) {
    return std::any_of(formats.begin(), formats.end(), [&](cl_image_format other) {
        return other.image_channel_order == format.image_channel_order &&
               other.image_channel_data_type == format.image_channel_data_type;
    });
}

std::vector<cl_image_format> shared_image_formats(const Context& context, cl_mem_object_type type, cl_mem_flags flags) {
    cl_mem_flags access = flags & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY);
    if ((flags & CL_MEM_KERNEL_READ_AND_WRITE) != 0) access = CL_MEM_KERNEL_READ_AND_WRITE;
    if (access == 0) access = CL_MEM_READ_WRITE;

    std::vector<cl_image_format> shared;
    bool first = true;
    for (const Device* device : context.devices()) {
        if (!device->supports_images()) continue;
        std::vector<cl_image_format> own = formats_of(*device, type, access);
        if (std::exchange(first, false)) shared = std::move(own);
        else std::erase_if(shared, [&](cl_image_format format) { return !contains_format(own, format); });
    }
    return shared;
}

}  // namespace flotilla::api
