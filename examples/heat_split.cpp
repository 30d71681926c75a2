// The heat equation with a split launch and shared allocations. Flotilla cuts the plate and moves the halos.
#include "fleet.hpp"
#include "plate.hpp"

namespace {

const char* const source = R"(
#pragma OPENCL FP_CONTRACT OFF
kernel void diffuse(global const float* in, global float* out) {
    size_t x = get_global_id(0), y = get_global_id(1), width = get_global_size(0), rows = get_global_size(1);
    size_t i = y * width + x;
    float up = y > 0 ? in[i - width] : 0, down = y + 1 < rows ? in[i + width] : 0;
    float left = x > 0 ? in[i - 1] : 0, right = x + 1 < width ? in[i + 1] : 0;
    float mean = 0.2f * (in[i] + up + down + left + right);
    out[i] = mean < 1e-20f ? 0 : mean;
})";

struct SplitSolver : app::Fleet {
    size_t range[2];
    app::Kernel diffuse = app::kernel_of(program(source), "diffuse");
    Shared<float> in = shared_array<float>(range[0] * range[1]), out = shared_array<float>(range[0] * range[1]);

    explicit SplitSolver(const app::Plate& plate)
        : Fleet({"cl_flotilla_split", "cl_flotilla_shared_memory"}), range{plate.width, plate.height} {
        std::copy(plate.cells.begin(), plate.cells.end(), in.get());
    }

    void step() {
        const size_t row = range[0] * sizeof(float);
        CL(clSetKernelArgSharedFLOTILLA(diffuse, 0, in.get()));
        CL(clSetKernelArgSharedFLOTILLA(diffuse, 1, out.get()));
        CL(clSetKernelArgSliceFLOTILLA(diffuse, 0, CL_ACCESS_READ_FLOTILLA, 0, row, row, row));
        CL(clSetKernelArgSliceFLOTILLA(diffuse, 1, CL_ACCESS_OVERWRITE_FLOTILLA, 0, row, 0, 0));
        CL(clEnqueueSplitNDRangeKernelFLOTILLA(count, group.data(), nullptr, diffuse, 2, nullptr, range, nullptr, 0,
                                               nullptr, nullptr));
        std::swap(in, out);
    }

    void collect(app::Plate& plate) const { std::copy_n(in.get(), plate.cells.size(), plate.cells.begin()); }
};

}  // namespace

int main(int argc, char** argv) { return app::run(argc, argv, app::heat_usage, app::simulate<SplitSolver>); }
