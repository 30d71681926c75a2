// The part of the translation that knows images and samplers.
#include "analysis/accesses/images.hpp"

#include <llvm/ADT/StringSwitch.h>

#include "analysis/accesses/effects.hpp"

namespace flotilla::analysis {

namespace {

// A CPU finds the format, the address and the conversion anew for each pixel. In additions.
constexpr double pixel_cost = 24;
constexpr double sampling_cost = 48;
constexpr double usual_pixel_size = 8;

unsigned coordinate_count(ImageType type) {
    switch (type) {
        case ImageType::line:
        case ImageType::of_buffer:
            return 1;
        case ImageType::plane:
        case ImageType::array_1d:
            return 2;
        case ImageType::volume:
        case ImageType::array_2d:
            return 3;
        default:
            return 0;
    }
}

}  // namespace

ImageType image_type_named(std::string_view name) {
    return llvm::StringSwitch<ImageType>(name)
        .Case("image1d_t", ImageType::line)
        .Case("image1d_buffer_t", ImageType::of_buffer)
        .Case("image1d_array_t", ImageType::array_1d)
        .Case("image2d_t", ImageType::plane)
        .Case("image2d_depth_t", ImageType::plane)
        .Case("image2d_array_t", ImageType::array_2d)
        .Case("image2d_array_depth_t", ImageType::array_2d)
        .Case("image3d_t", ImageType::volume)
        .Default(ImageType::other);
}

std::string_view type_name_of(const llvm::Argument& argument) {
    const llvm::MDNode* notes = argument.getParent()->getMetadata("kernel_arg_base_type");
    if (notes == nullptr || argument.getArgNo() >= notes->getNumOperands()) return {};
    const auto* note = llvm::dyn_cast<llvm::MDString>(notes->getOperand(argument.getArgNo()));
    return note != nullptr ? note->getString() : llvm::StringRef();
}

NodeId Operands::image_side(const llvm::CallBase& call, std::string_view name, unsigned lane, unsigned bits) {
    if (call.arg_size() != 1 || !call.getArgOperand(0)->getType()->isPointerTy()) return graph_.unknown(bits);
    NodeId chosen = none;
    for (const auto& [root, condition] : pointer(call.getArgOperand(0)).roots) {
        const auto* image = llvm::dyn_cast<llvm::Argument>(root);
        const ImageType type = image != nullptr ? image_type_named(type_name_of(*image)) : ImageType::other;
        const unsigned count = coordinate_count(type);
        const bool layered = type == ImageType::array_1d || type == ImageType::array_2d;
        const unsigned axis = llvm::StringSwitch<unsigned>(name)
                                  .Case("get_image_width", 0)
                                  .Case("get_image_height", 1)
                                  .Case("get_image_depth", 2)
                                  .Case("get_image_dim", lane)
                                  .Case("get_image_array_size", layered ? count - 1 : count)
                                  .Default(count);
        if (axis >= count) return graph_.unknown(bits);
        const NodeId side =
            graph_.resize(graph_.leaf(Op::argument, 32, uint64_t{4} * axis, image->getArgNo()), bits, false);
        chosen = chosen == none ? side : graph_.choose(condition, side, chosen);
    }
    return chosen;
}

NodeId Effects::sampler_of(const llvm::Value* sampler) {
    NodeId chosen = none;
    for (const auto& [root, condition] : operands_.pointer(sampler).roots) {
        const auto* argument = llvm::dyn_cast<llvm::Argument>(root);
        const auto* call = llvm::dyn_cast<llvm::CallBase>(root);
        const auto builtin = call != nullptr ? builtin_of(*call) : std::nullopt;
        NodeId bits = graph_.unknown(32);
        if (argument != nullptr && kernel_.arguments[argument->getArgNo()].kind == ArgumentKind::sampler)
            bits = graph_.leaf(Op::argument, 32, 0, argument->getArgNo());
        else if (builtin && builtin->name == "__translate_sampler_initializer" && call->arg_size() == 1 &&
                 call->getArgOperand(0)->getType()->isIntegerTy(32))
            bits = operands_.integer(call->getArgOperand(0));
        chosen = chosen == none ? bits : graph_.choose(condition, bits, chosen);
    }
    return chosen;
}

// With no coordinates for a call that has more operands than the plain ones do, such as a level of detail.
Pixel Effects::pixel_of(const llvm::CallBase& call, Effect effect, ImageType type) {
    const bool sampled =
        effect == Effect::read && call.arg_size() > 1 && call.getArgOperand(1)->getType()->isPointerTy();
    if (call.arg_size() != (sampled || effect == Effect::write ? 3 : 2)) return {};
    const llvm::Value* at = call.getArgOperand(sampled ? 2 : 1);
    const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(at->getType());
    const llvm::Type* scalar = at->getType()->getScalarType();
    const unsigned count = coordinate_count(type);
    if ((!scalar->isIntegerTy(32) && !(sampled && scalar->isFloatTy())) ||
        (vector != nullptr ? vector->getNumElements() : 1) < count)
        return {};
    Pixel pixel{.sampler = sampled ? sampler_of(call.getArgOperand(1)) : none, .floats = scalar->isFloatTy()};
    for (unsigned axis = 0; axis < count; ++axis) pixel.coordinates[axis] = coordinates_.of(at, axis);
    return pixel;
}

bool Effects::add_image_access(const llvm::CallBase& call, Effect effect, bool of_one_pixel) {
    if (call.arg_size() == 0 || !call.getArgOperand(0)->getType()->isPointerTy()) return false;
    for (const auto& [root, condition] : operands_.pointer(call.getArgOperand(0)).roots) {
        const auto* image = llvm::dyn_cast<llvm::Argument>(root);
        if (image == nullptr || kernel_.arguments[image->getArgNo()].kind != ArgumentKind::image) return false;
        const Pixel pixel = of_one_pixel ? pixel_of(call, effect, kernel_.arguments[image->getArgNo()].image) : Pixel();
        touch(image->getArgNo(), graph_.constant(64, 0), condition, {.effect = effect, .size = 1, .certain = 1});
        stretch_->accesses.back().access.pixel = pixel;
        if (pixel.floats) stretch_->work.operations += sampling_cost;
    }
    stretch_->work.operations += pixel_cost;
    (effect == Effect::read ? stretch_->work.loaded : stretch_->work.stored) += usual_pixel_size;
    return true;
}

}  // namespace flotilla::analysis
