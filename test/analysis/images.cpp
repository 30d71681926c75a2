// Footprints in images, which are counted in pixels.
#include <llvm/Config/llvm-config.h>

#include <cmath>

#include "analysis/summary/describe.hpp"
#include "analysis/summary/pixels.hpp"
#include "dice.hpp"
#include "summaries.hpp"

namespace flotilla::test {
namespace {

constexpr uint64_t picture_side = 64;
constexpr const char* edge_sampler = "CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST";

// Both images are square, and work-groups have 8 x 8 items.
Trial on_pictures(const std::string& body, const std::string& sampler = edge_sampler, const std::string& options = "") {
    Trial trial(text("constant sampler_t s = {};\n"
                     "kernel void k(read_only image2d_t from, write_only image2d_t to, global int* a, float f) {{\n"
                     "int x = get_global_id(0), y = get_global_id(1); int2 at = (int2)(x, y); {} }}",
                     sampler, body),
                options);
    for (const char* name : {"from", "to"})
        trial.set(name, ImageSides{picture_side, picture_side, 1}).size(name, picture_side * picture_side);
    trial.set("f", 0.5F).launch({picture_side, picture_side}, {8, 8});
    return trial;
}

Region pixel_rows(uint64_t begin, uint64_t end) { return Range{begin * picture_side, end * picture_side}; }

// What the third layer of work-groups, with rows 16 to 23, reads.
Region rows_read(const std::string& coordinates, const std::string& sampler = edge_sampler) {
    const Trial trial = on_pictures(text("write_imagef(to, at, read_imagef(from, s, {}));", coordinates), sampler);
    CHECK_FALSE(trial.kernel.obstacle);
    return trial.of_argument("from", Trial::all, {2, 3}).may_read;
}

TEST_CASE("an image is cut by rows, with the halo that its coordinates and its filter need") {
    const std::string linear = "CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_LINEAR";
    const std::string tiled = "CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_NEAREST";
    CHECK(rows_read("at") == pixel_rows(16, 24));
    CHECK(rows_read("at + (int2)(1, -2)").hull() == Range{14 * picture_side + 1, 22 * picture_side});
    CHECK(rows_read("(int2)(x, get_image_height(from) - 1 - y)") == pixel_rows(40, 48));
    CHECK(rows_read("(int2)(x, y - 100)") == pixel_rows(0, 1));
    CHECK(rows_read("(int2)(a[x], y)") == pixel_rows(16, 24));
    CHECK(rows_read("at.yx") == Region(Box{16, 8, picture_side, picture_side}));
    CHECK(rows_read("convert_float2(at) + 0.5f") == pixel_rows(16, 24));
    CHECK(rows_read("convert_float2(at) + 0.5f", linear) == pixel_rows(15, 25));
    CHECK(rows_read("(float2)(x, (y + 0.5f) * f)", linear) == pixel_rows(7, 13));
    CHECK(rows_read("(int2)(x, (int)((y + 0.5f) * f))") == pixel_rows(8, 12));
    CHECK(rows_read("(float2)(x, y + 0.5f + clamp(as_float(a[x]), -2.0f, 2.0f))") == pixel_rows(14, 26));
    CHECK(rows_read("(convert_float2(at) + (float2)(0.5f, -19.5f)) / convert_float2(get_image_dim(to))", tiled) ==
          (pixel_rows(0, 4) | pixel_rows(60, 64)));
}

TEST_CASE("an image is read anywhere if its coordinates or its sampler are not understood") {
    const Region all = pixel_rows(0, picture_side);
    CHECK(rows_read("(int2)(x, a[y])") == all);
    CHECK(rows_read("(float2)(x, y + as_float(a[y]))") == all);
    CHECK(rows_read("(float2)(x, y / (f - 0.5f))") == all);
    CHECK(rows_read("(float2)(x, y + 4e8f - 4e8f)") == all);
    CHECK(rows_read("(int2)(x, clamp((int)(y * 1e20f), 3, 4))") == all);
    CHECK(rows_read("at", "0x12") == all);
    CHECK(rows_read("at", "CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST") == all);
    const Trial carried = on_pictures(
        "float v = y; for (int k = 0; k < 4; ++k) { a[k] = read_imagei(from, s, (float2)(x, v)).x; v = y + 9 * k; }");
    CHECK(carried.of_argument("from", Trial::all, {2, 3}).may_read == all);
    Trial mistyped = on_pictures("write_imagef(to, at, read_imagef(from, s, at));");
    CHECK(mistyped.set("from", 0).of_argument("from", Trial::all, {2, 3}).may_read == all);
}

TEST_CASE("pixels are overwritten for certain only inside the image") {
    CHECK(on_pictures("write_imagef(to, at, 0);").overwritten("to", Trial::all, {2, 3}) == pixel_rows(16, 24));
    CHECK(on_pictures("if (a[x]) write_imagef(to, at, 0);").of_argument("to").must_write.empty());
    CHECK(on_pictures("write_imagef(to, (int2)(x, y * f), 0);").of_argument("to").must_write.empty());
    const ArgumentFootprint past = on_pictures("write_imagef(to, at + (int2)(0, 50), 0);").of_argument("to");
    CHECK(past.must_write == pixel_rows(50, 64));
    const ArgumentFootprint beyond = on_pictures("write_imagef(to, at + (int2)(0, 70), 0);").of_argument("to");
    CHECK((beyond.must_write.empty() && beyond.may_write == pixel_rows(63, 64)));
}

TEST_CASE("an image that is used in any other way makes its kernel run whole") {
    const char* const cast = "a[x] = *__builtin_astype(from, global int*);";
    // Later versions of Clang make no valid code of it, so nothing in the program is analysed.
    if constexpr (LLVM_VERSION_MAJOR >= 17)
        CHECK_THROWS_WITH(on_pictures(cast), "the program casts an image, a sampler or an event");
    else CHECK(on_pictures(cast).kernel.obstacle);
    CHECK(Trial("void look(read_only image2d_t); kernel void k(read_only image2d_t p) { look(p); }").kernel.obstacle);
    const auto fenced = [](const char* scope) {
        return text("atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_{});", scope);
    };
    CHECK(on_pictures(fenced("device"), edge_sampler, "-cl-std=CL2.0").kernel.obstacle);
    CHECK_FALSE(on_pictures(fenced("work_item"), edge_sampler, "-cl-std=CL2.0").kernel.obstacle);
}

// The pixels that one coordinate names along a side, by the formulas in OpenCL's specification, in floats.
std::vector<int64_t> sampled(float at, int64_t side, uint32_t sampler) {
    namespace bits = sampler_bits;
    const uint32_t mode = sampler & bits::addressing;
    if (mode == bits::repeat) at -= std::floor(at);
    if (mode == bits::mirrored_repeat) at = std::fabs(at - 2 * std::rint(at / 2));
    if ((sampler & bits::normalized) != 0) at *= static_cast<float>(side);
    std::vector pixels{static_cast<int64_t>(std::floor((sampler & bits::linear) != 0 ? at - 0.5F : at))};
    if ((sampler & bits::linear) != 0) pixels.push_back(pixels[0] + 1);
    for (int64_t& pixel : pixels)
        pixel = mode == bits::repeat ? (pixel + side) % side : std::clamp<int64_t>(pixel, 0, side - 1);
    return pixels;
}

TEST_CASE("a footprint has every pixel that a sampler reads") {
    namespace bits = sampler_bits;
    Trial trial(
        R"(kernel void k(read_only image2d_array_t from, sampler_t s, float4 zoom, float4 shift, global float4* a) {
        const float4 id = (float4)(get_global_id(0), get_global_id(1), get_global_id(0), 0);
        *a = read_imagef(from, s, (id + shift) * zoom); })");
    trial.launch({24, 24}, {3, 4});
    uint64_t partial = 0;
    constexpr uint64_t seeds = 3000;
    for (uint64_t seed = 1; seed <= seeds; ++seed) {
        Dice dice(seed);
        const bool normalized = !dice.one_in(3);
        const auto sampler =
            static_cast<uint32_t>((normalized ? bits::normalized : 0) | 2 * dice.below(normalized ? 5 : 3) |
                                  (dice.one_in(2) ? bits::linear : bits::nearest));
        ImageSides sides{};
        std::array<float, 4> zoom{};
        std::array<float, 4> shift{};
        for (size_t axis = 0; axis < 3; ++axis) {
            sides[axis] = static_cast<uint32_t>(dice.between(1, 40));
            zoom[axis] = (static_cast<float>(dice.below(17)) - 8) / 4;
            if (normalized && axis < 2) zoom[axis] /= static_cast<float>(sides[axis]);
            shift[axis] = (static_cast<float>(dice.magnitude(1 << 22)) - 90) / 4;
        }
        trial.set("from", sides).size("from", uint64_t{sides[0]} * sides[1] * sides[2]);
        trial.set("s", sampler).set("zoom", zoom).set("shift", shift);
        const uint64_t column = dice.below(8);
        const uint64_t row = dice.below(6);
        const Region found = trial.of_argument("from", {column, column + 1}, {row, row + 1}).may_read;
        partial += found.size() < uint64_t{sides[0]} * sides[1] * sides[2] / 2 ? 1 : 0;

        bool all = true;
        for (uint64_t item = 0; item < 12; ++item) {
            const std::array ids{3 * column + item % 3, 4 * row + item / 3, 3 * column + item % 3};
            const auto at = [&](size_t axis) { return (static_cast<float>(ids[axis]) + shift[axis]) * zoom[axis]; };
            const auto layer = std::clamp<int64_t>(std::lrint(at(2)), 0, sides[2] - 1);
            for (const int64_t y : sampled(at(1), sides[1], sampler))
                for (const int64_t x : sampled(at(0), sides[0], sampler))
                    all &=
                        found.contains(Range::sized(static_cast<uint64_t>((layer * sides[1] + y) * sides[0] + x), 1));
        }
        INFO("seed " << seed);
        REQUIRE(all);
    }
    CHECK(partial > seeds * 3 / 4);
}

}  // namespace
}  // namespace flotilla::test
