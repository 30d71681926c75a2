// From the coordinates of an access to an image, and its sampler, to the pixels that it touches.
#pragma once
#include "analysis/summary/touches.hpp"
#include "analysis/summary/values.hpp"

namespace flotilla::analysis {

// What a launch gives as the value of an image. A 1D array's layers are its rows, a 2D array's its slices.
using ImageSides = std::array<uint32_t, 3>;

// The bits of a sampler's value, as SPIR has them.
namespace sampler_bits {
inline constexpr uint32_t normalized = 1;
inline constexpr uint32_t clamp_to_edge = 2;
inline constexpr uint32_t clamp = 4;
inline constexpr uint32_t repeat = 6;
inline constexpr uint32_t mirrored_repeat = 8;
inline constexpr uint32_t addressing = 14;
inline constexpr uint32_t nearest = 16;
inline constexpr uint32_t linear = 32;
}  // namespace sampler_bits

class Pixels {
public:
    Pixels(const KernelSummary& kernel, const Launch& launch, Domain& domain, Values& values, Touches& touches)
        : kernel_(kernel), launch_(launch), domain_(domain), values_(values), touches_(touches) {}

    bool is_to_image(const Access& access) const {
        return kernel_.arguments[access.argument].kind == ArgumentKind::image;
    }
    // The access at each point of the domain. It is `certain` if it is made at all of them.
    void add(const Access& access, bool certain);

private:
    using Spans = Few<Interval, 3>;  // of the pixels along one side
    using Forms = std::array<Form, 3>;

    std::optional<ImageSides> sides_of(uint32_t argument) const;
    void add_within(const Access& access, const ImageSides& sides, const Forms& at, size_t axis, bool certain);
    void add_boxes(const Access& access, const ImageSides& sides, const std::array<Spans, 3>& spans);
    void add_strays(const Access& access, const ImageSides& sides, const Forms& at, const std::array<Spans, 3>& spans);

    const KernelSummary& kernel_;
    const Launch& launch_;
    Domain& domain_;
    Values& values_;
    Touches& touches_;
};

}  // namespace flotilla::analysis
