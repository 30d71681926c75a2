#include "analysis/summary/pixels.hpp"

#include <cmath>
#include <cstring>

#include "analysis/summary/reals.hpp"

namespace flotilla::analysis {

namespace {

// A texture unit rounds coordinates to a fraction of a pixel, and scales them with an error of its own.
constexpr double sampling_slack = 0.25;
constexpr double scaling_error = 0x1p-20;

Wide pixel_at(double coordinate) { return static_cast<Wide>(std::floor(coordinate)); }

Interval clamped(Interval wanted, Wide side) {
    return {std::clamp<Wide>(wanted.least, 0, side - 1), std::clamp<Wide>(wanted.most, 0, side - 1)};
}

Few<Interval, 3> wrapped(Interval wanted, Wide side) {
    if (wanted.count() >= side) return {{0, side - 1}};
    const Wide first = floor_remainder(wanted.least, side);
    const Wide last = floor_remainder(wanted.most, side);
    if (first <= last) return {{first, last}};
    return {{0, last}, {first, side - 1}};
}

Interval mirrored(Interval wanted, Wide side) {
    const auto folded = [&](Wide index) {
        const Wide within = floor_remainder(index, 2 * side);
        return within < side ? within : 2 * side - 1 - within;
    };
    const Wide first_copy = floor_divide(wanted.least, side);
    const Wide edges = floor_divide(wanted.most, side) - first_copy;
    Interval span{std::min(folded(wanted.least), folded(wanted.most)),
                  std::max(folded(wanted.least), folded(wanted.most))};
    if (edges > 1 || (edges == 1 && floor_remainder(first_copy, 2) == 1)) span.least = 0;
    if (edges > 1 || (edges == 1 && floor_remainder(first_copy, 2) == 0)) span.most = side - 1;
    return span;
}

Few<Interval, 3> addressed(Interval wanted, Wide side, uint32_t sampler) {
    if (Interval{0, side - 1}.contains(wanted)) return {wanted};
    switch (sampler & sampler_bits::addressing) {
        case sampler_bits::clamp_to_edge:
        case sampler_bits::clamp:
            return {clamped(wanted, side)};
        case sampler_bits::repeat:
            return wrapped(wanted, side);
        case sampler_bits::mirrored_repeat:
            return {mirrored(wanted, side)};
        default: {
            // With no mode the value is undefined, yet programs do read there, and get what one of the others gives.
            Few<Interval, 3> spans = wrapped(wanted, side);
            spans.push_back(clamped(wanted, side));
            return spans;
        }
    }
}

// A filter reads a pixel even where it gives it no weight, and a NaN there shows.
Interval filtered(RealRange at, Wide side, uint32_t sampler) {
    const double scale = (sampler & sampler_bits::normalized) != 0 ? static_cast<double>(side) : 1;
    const double reach = (sampler & (sampler_bits::nearest | sampler_bits::linear)) == sampler_bits::nearest ? 0 : 0.5;
    const double slack = sampling_slack + scaling_error * scale * std::max(-at.least, at.most);
    return {pixel_at(at.least * scale - reach - slack), pixel_at(at.most * scale + reach + slack)};
}

// OpenCL never normalises a layer's index, but PoCL does.
Few<Interval, 3> layers_at(RealRange at, Wide layers, uint32_t sampler) {
    const auto nearest = [&](double scale) {
        const double slack = sampling_slack + scaling_error * scale * std::max(-at.least, at.most);
        return clamped({pixel_at(at.least * scale + 0.5 - slack), pixel_at(at.most * scale + 0.5 + slack)}, layers);
    };
    if ((sampler & sampler_bits::normalized) == 0) return {nearest(1)};
    return {nearest(1), nearest(static_cast<double>(layers))};
}

// Whether OpenCL says what such a read gives.
bool is_defined(uint32_t sampler, bool floats) {
    const uint32_t mode = sampler & sampler_bits::addressing;
    const bool normalized = (sampler & sampler_bits::normalized) != 0;
    if (mode > sampler_bits::mirrored_repeat || (mode >= sampler_bits::repeat && !normalized)) return false;
    return floats || (!normalized && (sampler & sampler_bits::linear) == 0);
}

bool counts_layers(ImageType type, size_t axis) {
    return (type == ImageType::array_1d && axis == 1) || (type == ImageType::array_2d && axis == 2);
}

}  // namespace

std::optional<ImageSides> Pixels::sides_of(uint32_t argument) const {
    const LaunchArgument& given = launch_.arguments[argument];
    ImageSides sides{};
    if (given.value.size() != sizeof sides) return std::nullopt;
    std::memcpy(sides.data(), given.value.data(), sizeof sides);
    const Wide pixels = Wide{sides[0]} * sides[1] * sides[2];
    return pixels > 0 && pixels == given.size && pixels <= Domain::widest.most ? std::optional(sides) : std::nullopt;
}

void Pixels::add(const Access& access, bool certain) {
    const Pixel& pixel = access.pixel;
    const std::optional<ImageSides> sides = sides_of(access.argument);
    if (!sides || pixel.coordinates[0] == none) return touches_.add_anywhere(access);

    Forms at{0, 0, 0};
    std::array<std::optional<RealRange>, 3> reals;
    for (size_t axis = 0; axis < 3 && pixel.coordinates[axis] != none; ++axis) {
        const NodeId id = pixel.coordinates[axis];
        const bool is_real = kernel_.outline.nodes[id].bits == 64;
        at[axis] = is_real ? Form::unknown() : values_.integer(id, true);
        if (is_real) reals[axis] = real_range(kernel_.outline, id, values_, domain_);
    }
    const bool writes = access.effect == Effect::write;
    const Form given = pixel.sampler != none ? values_.integer(pixel.sampler, false)
                                             : Form(sampler_bits::nearest | (writes ? sampler_bits::clamp_to_edge : 0));
    if (values_.interrupted()) return values_.split([&] { add(access, certain); });
    const auto sampler = static_cast<uint32_t>(given.constant());
    if (!given.is_constant() || !is_defined(sampler, pixel.floats)) return touches_.add_anywhere(access);

    std::array<Spans, 3> spans;
    bool inside = true;
    for (size_t axis = 0; axis < 3; ++axis) {
        const Wide side = (*sides)[axis];
        const bool layered = counts_layers(kernel_.arguments[access.argument].image, axis);
        const std::optional<RealRange>& real = reals[axis];
        if (!at[axis].known() && !real) {
            spans[axis] = {{0, side - 1}};
        } else if (real && pixel.floats) {
            spans[axis] =
                layered ? layers_at(*real, side, sampler) : addressed(filtered(*real, side, sampler), side, sampler);
        } else {
            const Interval wanted =
                real ? Interval{-pixel_at(-real->least), pixel_at(real->most)} : domain_.range(at[axis]);
            spans[axis] = addressed(wanted, side, layered ? sampler_bits::clamp_to_edge : sampler);
            inside = inside && Interval{0, side - 1}.contains(wanted);
        }
    }
    if (!std::ranges::all_of(at, &Form::known) || (!inside && !writes)) return add_boxes(access, *sides, spans);
    add_within(access, *sides, at, 0, certain);
    if (!inside) add_strays(access, *sides, at, spans);
}

// At the points where the coordinates, from that axis on, lie in the image.
void Pixels::add_within(const Access& access, const ImageSides& sides, const Forms& at, size_t axis, bool certain) {
    if (axis == 3) {
        const Form offset = at[0] + (at[1] + at[2] * sides[1]) * sides[0];
        return touches_.add(access, domain_, offset.known() ? domain_.settled(offset) : offset, {0, 1}, certain);
    }
    domain_.where(at[axis], [&] {
        domain_.where(Form(sides[axis] - 1) - at[axis], [&] { add_within(access, sides, at, axis + 1, certain); });
    });
}

// A launch that is rounded up writes past the edges. That is undefined, and drivers drop it or move it to the edge.
void Pixels::add_strays(const Access& access, const ImageSides& sides, const Forms& at,
                        const std::array<Spans, 3>& spans) {
    for (size_t axis = 0; axis < 3; ++axis) {
        const Interval wanted = domain_.range(at[axis]);
        for (const Wide end : {wanted.least, wanted.most}) {
            if (end >= 0 && end < sides[axis]) continue;
            std::array<Spans, 3> edge = spans;
            edge[axis] = {clamped({end, end}, sides[axis])};
            add_boxes(access, sides, edge);
        }
    }
}

void Pixels::add_boxes(const Access& access, const ImageSides& sides, const std::array<Spans, 3>& spans) {
    for (const Interval z : spans[2]) {
        for (const Interval y : spans[1]) {
            for (const Interval x : spans[0]) {
                const Domain::Case box(domain_);
                domain_.guess(1);
                Form offset = domain_.variable(z) * sides[1];
                offset.add(domain_.variable(y)).scale(sides[0]).add(domain_.variable(x));
                touches_.add(access, domain_, offset, {0, 1}, false);
            }
        }
    }
}

}  // namespace flotilla::analysis
