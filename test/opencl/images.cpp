// Images of every type stay coherent across devices, with any pitches.
#include <array>
#include <numeric>

#include "opencl.hpp"

namespace flotilla::testing {
namespace {

using Triple = std::array<size_t, 3>;
const cl_image_format rgba8{CL_RGBA, CL_UNSIGNED_INT8};  // a pixel is one word

// Each kernel copies an image to another, with red and alpha swapped.
const char* const image_kernels = R"(
#define SWAP(name, type, at) kernel void name(read_only type in, write_only type out) { \
    int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2); \
    write_imageui(out, at, read_imageui(in, at).wyzx); }
SWAP(swap_1d, image1d_t, x)
SWAP(swap_1d_buffer, image1d_buffer_t, x)
SWAP(swap_1d_array, image1d_array_t, (int2)(x, y))
SWAP(swap_2d, image2d_t, (int2)(x, y))
SWAP(swap_2d_array, image2d_array_t, (int4)(x, y, z, 0))
#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
SWAP(swap_3d, image3d_t, (int4)(x, y, z, 0))
kernel void sample(read_only image2d_t in, sampler_t how, float2 at, global float* out) {
    *out = read_imagef(in, how, at).x;
})";

struct ImageShape {
    const char* kernel;
    cl_mem_object_type type;
    Triple extent;  // as a region has it: an array's layers are its last dimension

    size_t pixels() const { return extent[0] * extent[1] * extent[2]; }
    bool layered_rows() const { return type == CL_MEM_OBJECT_IMAGE1D_ARRAY; }
    bool has_slices() const { return layered_rows() || extent[2] > 1; }
};

struct ImageBox {
    Triple origin, region;
};

// Calls visit(pixel's index in the image, its position in the box).
template <class Visit>
void each_pixel(const ImageShape& shape, const ImageBox& box, Visit visit) {
    for (size_t z = 0; z < box.region[2]; ++z)
        for (size_t y = 0; y < box.region[1]; ++y)
            for (size_t x = 0; x < box.region[0]; ++x)
                visit(((box.origin[2] + z) * shape.extent[1] + box.origin[1] + y) * shape.extent[0] + box.origin[0] + x,
                      Triple{x, y, z});
}

// How a box lies in host memory, in bytes.
struct HostPitches {
    size_t row = 0, slice = 0;

    static HostPitches padded(const ImageShape& shape, const Triple& region) {
        const size_t row = (region[0] + 3) * 4;
        return {row, !shape.has_slices() ? 0 : shape.layered_rows() ? row : row * (region[1] + 1)};
    }
    size_t word(const ImageShape& shape, const Triple& at) const {
        return at[0] + (at[1] * (shape.layered_rows() ? slice : row) + at[2] * slice) / 4;
    }
};

struct ImageRig : Rig {
    ImageShape shape;
    ImageBox whole{{0, 0, 0}, shape.extent}, inner = whole;

    explicit ImageRig(const ImageShape& given) : shape(given) {
        for (size_t axis = 0; axis < 3; ++axis)
            if (shape.extent[axis] > 1) inner.origin[axis] = 1, inner.region[axis] -= 2;
    }

    Kernel kernel() const {
        static const auto* const built = new Program(program(image_kernels));
        return kernel_of(*built, shape.kernel);
    }

    Memory image(cl_mem_flags flags = 0, void* host = nullptr, HostPitches pitches = {},
                 cl_mem storage = nullptr) const {
        const bool from_buffer = shape.type == CL_MEM_OBJECT_IMAGE1D_BUFFER;
        const Memory own_storage = from_buffer && !storage ? buffer(shape.pixels() * 4, flags, host) : Memory();
        cl_image_desc description{shape.type, shape.extent[0], shape.extent[1], shape.extent[2]};
        description.image_array_size = shape.extent[shape.layered_rows() ? 1 : 2];
        description.buffer = storage ? storage : own_storage;
        if (from_buffer) return Memory(CL_CREATE(clCreateImage, context, 0, &rgba8, &description, nullptr));
        description.image_row_pitch = pitches.row;
        description.image_slice_pitch = pitches.slice;
        return Memory(CL_CREATE(clCreateImage, context, flags, &rgba8, &description, host));
    }

    Words numbered(size_t count, cl_uint first) const {
        Words words(count);
        std::iota(words.begin(), words.end(), first);
        return words;
    }

    Words pixels_of(cl_command_queue on, cl_mem from) const {
        const HostPitches pitches = HostPitches::padded(shape, shape.extent);
        Words host(4 * shape.pixels(), 0xABABABAB), pixels(shape.pixels());
        CL(clEnqueueReadImage(on, from, CL_TRUE, whole.origin.data(), whole.region.data(), pitches.row, pitches.slice,
                              host.data(), 0, nullptr, nullptr));
        each_pixel(shape, whole,
                   [&](size_t i, Triple at) { pixels[i] = std::exchange(host[pitches.word(shape, at)], 0xABABABAB); });
        expect(host == Words(host.size(), 0xABABABAB), "a read wrote between the rows");
        return pixels;
    }

    void swap_channels(cl_command_queue on, cl_mem from, cl_mem to, Words& expected) const {
        const Kernel swap = kernel();
        const Triple one{1, 1, 1};
        set_args(swap, from, to);
        CL(clEnqueueNDRangeKernel(on, swap, 3, nullptr, shape.extent.data(), one.data(), 0, nullptr, nullptr));
        CL(clFinish(on));
        for (cl_uint& pixel : expected) pixel = (pixel & 0x00FFFF00) | pixel << 24 | pixel >> 24;
    }
};

const ImageShape image_1d_buffer{"swap_1d_buffer", CL_MEM_OBJECT_IMAGE1D_BUFFER, {37, 1, 1}};
const std::vector<ImageShape> image_shapes{
    {"swap_1d", CL_MEM_OBJECT_IMAGE1D, {37, 1, 1}},
    image_1d_buffer,
    {"swap_1d_array", CL_MEM_OBJECT_IMAGE1D_ARRAY, {13, 5, 1}},
    {"swap_2d", CL_MEM_OBJECT_IMAGE2D, {13, 7, 1}},
    {"swap_2d_array", CL_MEM_OBJECT_IMAGE2D_ARRAY, {9, 6, 4}},
    {"swap_3d", CL_MEM_OBJECT_IMAGE3D, {9, 6, 5}},
};

}  // namespace

TEST_CASE("each image command sees what the one before it did on another device", "[images]") {
    const ImageShape shape = GENERATE(from_range(image_shapes));
    CAPTURE(shape.kernel);
    const ImageRig rig(shape);
    const size_t *origin = rig.inner.origin.data(), *region = rig.inner.region.data();
    const Words initial = rig.numbered(shape.pixels(), 0x01020304);
    Words expected = initial;
    const Memory first = rig.image(CL_MEM_COPY_HOST_PTR, expected.data()), second = rig.image();

    const HostPitches pitches = HostPitches::padded(shape, rig.inner.region);
    const Words patch = rig.numbered(4 * shape.pixels(), 0x50607000);
    CL(clEnqueueWriteImage(rig.a, first, CL_TRUE, origin, region, pitches.row, pitches.slice, patch.data(), 0, nullptr,
                           nullptr));
    CL(clFinish(rig.a));
    each_pixel(shape, rig.inner, [&](size_t i, Triple at) { expected[i] = patch[pitches.word(shape, at)]; });
    rig.swap_channels(rig.b, first, second, expected);
    REQUIRE(rig.pixels_of(rig.a, second) == expected);

    const cl_uint4 colour{{1, 2, 3, 4}};
    CL(clEnqueueFillImage(rig.a, second, &colour, origin, region, 0, nullptr, nullptr));
    CL(clFinish(rig.a));
    each_pixel(shape, rig.inner, [&](size_t i, Triple) { expected[i] = 0x04030201; });
    rig.swap_channels(rig.queues[1], second, first, expected);
    REQUIRE(rig.pixels_of(rig.b, first) == expected);

    const Memory flat = rig.buffer_of(patch);
    CL(clEnqueueCopyBufferToImage(rig.b, flat, first, 8, origin, region, 0, nullptr, nullptr));
    CL(clFinish(rig.b));
    size_t next = 2;
    each_pixel(shape, rig.inner, [&](size_t i, Triple) { expected[i] = patch[next++]; });
    REQUIRE(rig.pixels_of(rig.a, first) == expected);

    // The inner box of the first image goes to the corner of a third, and that goes whole to the buffer.
    Words shifted = initial, moved;
    const Memory third = rig.image(CL_MEM_COPY_HOST_PTR, shifted.data());
    CL(clEnqueueCopyImage(rig.a, first, third, origin, rig.whole.origin.data(), region, 0, nullptr, nullptr));
    CL(clFinish(rig.a));
    each_pixel(shape, rig.inner, [&](size_t i, Triple) { moved.push_back(expected[i]); });
    next = 0;
    each_pixel(shape, {rig.whole.origin, rig.inner.region}, [&](size_t i, Triple) { shifted[i] = moved[next++]; });
    CL(clEnqueueCopyImageToBuffer(rig.b, third, flat, rig.whole.origin.data(), shape.extent.data(), 4, 0, nullptr,
                                  nullptr));
    CL(clFinish(rig.b));
    CHECK(read<cl_uint>(rig.a, flat, shape.pixels(), 1) == shifted);
}

TEST_CASE("a mapped image shows another device's pixels at the pitches it reports, and takes changes", "[images]") {
    const ImageShape shape = GENERATE(from_range(image_shapes));
    const bool in_place = GENERATE(false, true);
    CAPTURE(shape.kernel, in_place);
    const HostPitches given = HostPitches::padded(shape, shape.extent);
    Words host(4 * shape.pixels());
    const ImageRig rig(shape);
    Words expected = rig.numbered(shape.pixels(), 0x01020304);
    const Memory source = rig.image(CL_MEM_COPY_HOST_PTR, expected.data());
    const Memory target = in_place ? rig.image(CL_MEM_USE_HOST_PTR, host.data(), given) : rig.image();
    rig.swap_channels(rig.b, source, target, expected);

    HostPitches pitches;
    auto* mapped = static_cast<cl_uint*>(
        CL_CREATE(clEnqueueMapImage, rig.a, target, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, rig.inner.origin.data(),
                  rig.inner.region.data(), &pitches.row, &pitches.slice, 0, nullptr, nullptr));
    if (in_place) CHECK(mapped == &host[given.word(shape, rig.inner.origin)]);
    size_t wrong = 0;
    each_pixel(shape, rig.inner,
               [&](size_t i, Triple at) { wrong += mapped[pitches.word(shape, at)]++ != expected[i]++; });
    CHECK(wrong == 0);
    CL(clEnqueueUnmapMemObject(rig.a, target, mapped, 0, nullptr, nullptr));
    CL(clFinish(rig.a));
    rig.swap_channels(rig.b, target, source, expected);
    CHECK(rig.pixels_of(rig.b, source) == expected);
}

TEST_CASE("an image made from a buffer shares its bytes across devices", "[images]") {
    const ImageRig rig(image_1d_buffer);
    const Memory from = rig.buffer(37 * 4), to = rig.buffer(37 * 4);
    Words expected(37, 0x11223344);
    wait({rig.apply(rig.a, "set", from, expected[0])});
    rig.swap_channels(rig.b, rig.image(0, nullptr, {}, from), rig.image(0, nullptr, {}, to), expected);
    rig.apply(rig.a, "add", to, 1u);
    CHECK(Rig::contents(rig.a, to) == Words(37, expected[0] + 1));
}

TEST_CASE("a sampler's coordinates, addressing and filter reach the device", "[images]") {
    const ImageRig rig({"sample", CL_MEM_OBJECT_IMAGE2D, {4, 1, 1}});
    const cl_image_format format{CL_RGBA, CL_FLOAT};
    float pixels[4][4] = {{10}, {20}, {30}, {40}};
    const Memory image(CL_CREATE(clCreateImage2D, rig.context, CL_MEM_COPY_HOST_PTR, &format, 4, 1, 0, pixels));
    const Memory out = rig.buffer(4);
    const Kernel kernel = rig.kernel();
    const auto sample = [&](cl_bool normalised, cl_addressing_mode addressing, cl_filter_mode filter, float x) {
        const Sampler sampler(CL_CREATE(clCreateSampler, rig.context, normalised, addressing, filter));
        set_args(kernel, image, sampler, cl_float2{{x, 0.5f}}, out);
        run_items(rig.b, kernel, 1);
        return read<float>(rig.b, out, 1)[0];
    };
    CHECK(sample(CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST, 9.5f) == 40);
    CHECK(sample(CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST, 9.5f) == 0);
    CHECK(sample(CL_TRUE, CL_ADDRESS_REPEAT, CL_FILTER_NEAREST, 1.375f) == 20);
    CHECK(sample(CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_LINEAR, 2.0f) == 25);
}

}  // namespace flotilla::testing
