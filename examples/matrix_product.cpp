// A matrix product on all devices in one split launch. The kernel is the usual one for a single device, with which it
// runs on any platform.
#include <cmath>

#include "fleet.hpp"

namespace {

constexpr size_t tile = 16;

const char* const source = R"(
kernel void multiply(global const float* a, global const float* b, global float* c) {
    local float a_tile[16][16], b_tile[16][16];
    size_t n = get_global_size(0), column = get_global_id(0), row = get_global_id(1);
    size_t x = get_local_id(0), y = get_local_id(1);
    float sum = 0;
    for (size_t k = 0; k < n; k += 16) {
        a_tile[y][x] = a[row * n + k + x];
        b_tile[y][x] = b[(k + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll
        for (int i = 0; i < 16; ++i) sum += a_tile[y][i] * b_tile[i][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = sum;
})";

struct Product {
    const app::Fleet& fleet;
    size_t n, bytes = n * n * sizeof(float);
    std::vector<float> a = app::random_floats(n * n, 1), b = app::random_floats(n * n, 2), c = std::vector(n * n, 0.f);
    app::Memory a_buffer = fleet.buffer(bytes), b_buffer = fleet.buffer(bytes), c_buffer = fleet.buffer(bytes);

    // From host memory to host memory.
    void compute(cl_kernel multiply) {
        const app::Queue& queue = fleet.queues[0];
        CL(clEnqueueWriteBuffer(queue, b_buffer, CL_FALSE, 0, bytes, b.data(), 0, nullptr, nullptr));
        CL(clEnqueueWriteBuffer(queue, a_buffer, CL_FALSE, 0, bytes, a.data(), 0, nullptr, nullptr));
        app::set_args(multiply, a_buffer, b_buffer, c_buffer);
        const size_t range[] = {n, n}, work_group[] = {tile, tile}, row = n * sizeof(float);
        if (fleet.has("cl_flotilla_split")) {
            // Row i of c needs only row i of a. All of b goes to every device.
            CL(fleet.clSetKernelArgSliceFLOTILLA(multiply, 0, CL_ACCESS_READ_FLOTILLA, 0, row, 0, 0));
            CL(fleet.clSetKernelArgSliceFLOTILLA(multiply, 2, CL_ACCESS_OVERWRITE_FLOTILLA, 0, row, 0, 0));
            CL(fleet.clEnqueueSplitNDRangeKernelFLOTILLA(fleet.count, fleet.group.data(), nullptr, multiply, 2, nullptr,
                                                         range, work_group, 0, nullptr, nullptr));
        } else {
            CL(clEnqueueNDRangeKernel(queue, multiply, 2, nullptr, range, work_group, 0, nullptr, nullptr));
        }
        CL(clEnqueueReadBuffer(queue, c_buffer, CL_TRUE, 0, bytes, c.data(), 0, nullptr, nullptr));
    }

    // Freivalds's test: a(bv) = cv for a random v shows up any wrong element, at the cost of no product.
    void check() const {
        const std::vector<float> random = app::random_floats(n, 3);
        const std::vector<double> v(random.begin(), random.end()), expected = times(a, times(b, v)), got = times(c, v);
        for (size_t i = 0; i < n; ++i)
            app::expect(std::abs(got[i] - expected[i]) < 1e-5 * double(n), "the product differs from the host's");
    }

    std::vector<double> times(const std::vector<float>& matrix, const std::vector<double>& v) const {
        std::vector<double> result(n);
        for (size_t i = 0; i < n * n; ++i) result[i / n] += matrix[i] * v[i % n];
        return result;
    }
};

void multiply(const app::Arguments& arguments) {
    const size_t n = arguments.count(0, "SIDE", 768, 65536);
    app::expect(n % tile == 0, "SIDE must be a multiple of 16");
    const app::Fleet fleet;
    app::expect(fleet.size() == 1 || fleet.has("cl_flotilla_split"), "several devices need `flotilla run --`");
    const app::Kernel kernel = app::kernel_of(fleet.program(source), "multiply");
    Product{fleet, tile * fleet.size()}.compute(kernel);  // some drivers compile at the first launch

    Product product{fleet, n};
    const double seconds = app::median_of(arguments.count(1, "RUNS", 1), [&] { product.compute(kernel); });
    product.check();
    std::printf("The product of %zu x %zu matrices agrees with the host\n", n, n);
    std::printf("matrix_product %.1f ms\n", seconds * 1e3);
}

}  // namespace

int main(int argc, char** argv) { return app::run(argc, argv, "[SIDE [RUNS]]", multiply); }
