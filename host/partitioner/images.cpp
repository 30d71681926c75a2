#include "host/partitioner/images.hpp"

#include "analysis/summary/pixels.hpp"
#include "host/planner/planner.hpp"

namespace flotilla::partition {
namespace {

analysis::ImageType type_of(const ImageShape& image) {
    using enum analysis::ImageType;
    switch (image.type) {
        case CL_MEM_OBJECT_IMAGE1D:
            return line;
        case CL_MEM_OBJECT_IMAGE1D_BUFFER:
            return of_buffer;
        case CL_MEM_OBJECT_IMAGE1D_ARRAY:
            return array_1d;
        case CL_MEM_OBJECT_IMAGE2D:
            return plane;
        case CL_MEM_OBJECT_IMAGE2D_ARRAY:
            return array_2d;
        default:
            return volume;
    }
}

void scale(Region& region, uint64_t factor) {
    Region scaled;
    for (const Block& block : region.blocks())
        scaled.append(Block{block.offset * factor, block.width * factor, block.rows, block.pitch * factor});
    region = std::move(scaled);
}

// Null if no two pieces may write the same byte of the root.
const analysis::ArgumentFootprint* contested_write(const std::vector<analysis::Footprint>& footprints,
                                                   const Division& division, const Shape& shape, RootId root) {
    Region earlier;
    for (size_t piece = 0; piece < footprints.size(); ++piece) {
        Region own;
        for (size_t i = 0; i < shape.bindings().size(); ++i) {
            if (shape.bindings()[i].root != root) continue;
            const Region& written = division.pieces[piece].accesses[i].may_write;
            if (overlap(earlier, written)) return &footprints[piece].arguments[i];
            own |= written;
        }
        earlier |= own;
    }
    return nullptr;
}

}  // namespace

const ImageShape* image_of(const Launch& launch, const Binding& binding, const Planner& planner) {
    const std::optional<ImageShape>& own = planner.storage().root(binding.root).shape.image;
    const auto& seen = own ? own : std::get<arg::Memory>(launch.whole.call.arguments[binding.argument]).buffer_image;
    return seen ? &*seen : nullptr;
}

uint32_t bits_of(const arg::Sampler& sampler) {
    namespace bits = analysis::sampler_bits;
    const uint32_t addressing = sampler.addressing == CL_ADDRESS_CLAMP_TO_EDGE     ? bits::clamp_to_edge
                                : sampler.addressing == CL_ADDRESS_CLAMP           ? bits::clamp
                                : sampler.addressing == CL_ADDRESS_REPEAT          ? bits::repeat
                                : sampler.addressing == CL_ADDRESS_MIRRORED_REPEAT ? bits::mirrored_repeat
                                                                                   : 0;
    return addressing | (sampler.normalized ? bits::normalized : 0) |
           (sampler.filter == CL_FILTER_LINEAR ? bits::linear : bits::nearest);
}

arg::Value sides_of(const ImageShape& image, const Kernel& kernel, uint32_t argument) {
    for (const auto& summary : kernel.summaries)
        if (summary->arguments[argument].image != type_of(image)) return {};
    analysis::ImageSides sides{};
    std::ranges::transform(image.extent, sides.begin(), [](uint64_t side) { return static_cast<uint32_t>(side); });
    return arg::Value::copy_of(sides);
}

void count_in_bytes(analysis::ArgumentFootprint& footprint, uint64_t pixel_size) {
    for (Region* region : {&footprint.may_read, &footprint.may_write, &footprint.must_write})
        scale(*region, pixel_size);
    for (analysis::Stores& some : footprint.stores) scale(some.bytes, pixel_size);
}

void keep_images_whole(const std::vector<Binding>& bindings, std::vector<BoundRoot>& roots) {
    for (size_t image = 0; image < bindings.size(); ++image)
        for (size_t i = 0; roots[image].pixel_size != 0 && i < bindings.size(); ++i)
            if (bindings[i].root == bindings[image].root) roots[i].buffer = false;
}

void refuse_to_merge_images(Division& division, const std::vector<analysis::Footprint>& footprints,
                            const Shape& shape) {
    if (division.merges.empty() && division.mergeable) return;
    for (size_t i = 0; i < shape.bindings().size(); ++i) {
        const Binding& binding = shape.bindings()[i];
        if (shape.roots()[i].pixel_size == 0) continue;
        const analysis::ArgumentFootprint* use = contested_write(footprints, division, shape, binding.root);
        if (use == nullptr && division.merge_of(binding.root, shape.bindings()) == nullptr) continue;
        if (use == nullptr) use = &footprints.front().arguments[i];
        const std::string_view name = shape.kernel().argument_name(binding.argument);
        division.mergeable = false;
        division.runs_whole = true;
        division.overlap = limit_of(
            text("{} {}, and images are not merged; let each work-item write pixels of its own, or use a buffer",
                 use->unbounded_write ? "it may write anywhere in" : "work-groups may write the same pixels of",
                 name.empty() ? "an image" : name),
            use->write);
        return;
    }
}

}  // namespace flotilla::partition
