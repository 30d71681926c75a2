// Which images exist, and which of them devices take.
#pragma once
#include "host/objects/context.hpp"

namespace flotilla::api {

bool is_image_type(cl_mem_object_type type);
bool has_slice_pitch(cl_mem_object_type type);

// Throws CL_INVALID_IMAGE_FORMAT_DESCRIPTOR for a format that OpenCL does not define.
uint64_t pixel_size_of(cl_image_format format);

bool image_fits(const ImageShape& shape, const Device& device);

// The formats that all the context's devices with images share, for the kernel access in `flags`.
std::vector<cl_image_format> shared_image_formats(const Context& context, cl_mem_object_type type, cl_mem_flags flags);
bool contains_format(const std::vector<cl_image_format>& formats, cl_image_format format);

}  // namespace flotilla::api
