// Images and samplers among a launch's arguments. A member holds an image at its full size, since its edges and its
// normalised coordinates depend on that, but gets only the pixels that its piece touches.
#pragma once
#include "host/partitioner/shape.hpp"

namespace flotilla::partition {

// Null for a buffer.
const ImageShape* image_of(const Launch& launch, const Binding& binding, const Planner& planner);

// The values that a summary is evaluated with. An image has none if the kernel declares another type, which drivers let
// pass.
uint32_t bits_of(const arg::Sampler& sampler);
arg::Value sides_of(const ImageShape& image, const Kernel& kernel, uint32_t argument);

// For a footprint that is counted in pixels.
void count_in_bytes(analysis::ArgumentFootprint& footprint, uint64_t pixel_size);

// A buffer that one argument sees as an image is held whole for the others too.
void keep_images_whole(const std::vector<Binding>& bindings, std::vector<BoundRoot>& roots);

// No kernel can merge images of every format bit for bit, so pieces that may write the same pixel cannot run.
void refuse_to_merge_images(Division& division, const std::vector<analysis::Footprint>& footprints, const Shape& shape);

}  // namespace flotilla::partition
