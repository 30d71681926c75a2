// Seeded launches with every kind of sampler, for --check-split to compare. The analysis assumes how far a driver or a
// texture unit may round a coordinate, and this tries that on any device.
#include <array>
#include <random>

#include "app.hpp"

namespace {

using namespace app;

const char* const source = R"(
#define SAMPLE(NAME, TYPE, LANES)                                                                                  \
    kernel void NAME(read_only TYPE from, write_only image2d_t to, sampler_t sampler, float4 zoom, float4 shift) { \
        const int2 id = (int2)(get_global_id(0), get_global_id(1));                                                \
        const float4 at = (convert_float4(id.xyyx) + shift) * zoom;                                                \
        write_imagef(to, id, read_imagef(from, sampler, at.LANES));                                                \
    }
SAMPLE(plane, image2d_t, xy)
SAMPLE(volume, image3d_t, xyzw)
SAMPLE(planes, image2d_array_t, xyzw)
SAMPLE(lines, image1d_array_t, xy)
)";

struct Kind {
    const char* kernel;
    cl_mem_object_type type;
    size_t axes;
    bool layered;
};
constexpr std::array kinds{
    Kind{"plane", CL_MEM_OBJECT_IMAGE2D, 2, false}, Kind{"volume", CL_MEM_OBJECT_IMAGE3D, 3, false},
    Kind{"planes", CL_MEM_OBJECT_IMAGE2D_ARRAY, 3, true}, Kind{"lines", CL_MEM_OBJECT_IMAGE1D_ARRAY, 2, true}};

Memory image_of(const Cluster& cluster, const Kind& kind, std::array<size_t, 3> sides, unsigned seed) {
    const cl_image_format format{CL_RGBA, CL_FLOAT};
    const cl_image_desc shape{kind.type, sides[0], sides[1], sides[2], sides[kind.axes - 1]};
    std::vector<float> pixels = random_floats(4 * sides[0] * sides[1] * sides[2], seed);
    return Memory(CL_CREATE(clCreateImage, cluster.context, CL_MEM_COPY_HOST_PTR, &format, &shape, pixels.data()));
}

void sample(const Cluster& cluster, cl_program program, unsigned seed) {
    constexpr std::array<cl_addressing_mode, 5> modes{CL_ADDRESS_NONE, CL_ADDRESS_CLAMP, CL_ADDRESS_CLAMP_TO_EDGE,
                                                      CL_ADDRESS_REPEAT, CL_ADDRESS_MIRRORED_REPEAT};
    std::mt19937 dice(seed);
    const Kind& kind = kinds[seed % kinds.size()];
    const bool normalized = dice() % 3 != 0;
    const cl_addressing_mode mode = modes[dice() % (normalized ? 5 : 3)];
    const Sampler sampler(CL_CREATE(clCreateSampler, cluster.context, normalized, mode,
                                    dice() % 2 == 0 ? CL_FILTER_LINEAR : CL_FILTER_NEAREST));
    std::array<size_t, 3> sides{1, 1, 1};
    cl_float4 zoom{};
    cl_float4 shift{};
    for (size_t axis = 0; axis < kind.axes; ++axis) {
        sides[axis] = 2 + dice() % (kind.axes == 2 && axis == 1 ? 2000 : 30);
        const auto side = static_cast<float>(sides[axis]);
        const bool scaled = normalized && !(kind.layered && axis + 1 == kind.axes);
        zoom.s[axis] = (static_cast<float>(dice() % 9) - 2) / 4 / (scaled ? side : 1);
        shift.s[axis] = static_cast<float>(dice() % 4) / 4 + side * (static_cast<float>(dice() % 8) - 2) / 2 - 6;
    }
    // The launch reaches past the target's edges, except on a GPU, where such a write is a fault.
    const auto type = info<cl_device_type>(clGetDeviceInfo, cluster.devices[0], CL_DEVICE_TYPE);
    const size_t past = (type & CL_DEVICE_TYPE_CPU) != 0 ? 1 : 0;
    const std::array<size_t, 2> global{16, 24};
    const std::array<size_t, 2> local{8, 4};
    const Memory from = image_of(cluster, kind, sides, seed);
    const Memory to = image_of(cluster, kinds[0], {global[0] - past, global[1] - past, 1}, seed);
    const Kernel kernel = kernel_of(program, kind.kernel);
    set_args(kernel, from, to, sampler, zoom, shift);
    CL(clEnqueueNDRangeKernel(cluster.queues[0], kernel, 2, nullptr, global.data(), local.data(), 0, nullptr, nullptr));
    cluster.finish();
}

}  // namespace

int main(int argc, char** argv) {
    return run(argc, argv, "[LAUNCHES]", [](const Arguments& arguments) {
        const Cluster cluster;
        const Program program = cluster.program(source);
        for (unsigned seed = 1; seed <= arguments.count(0, "LAUNCHES", 400); ++seed) sample(cluster, program, seed);
    });
}
