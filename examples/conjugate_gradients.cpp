// Conjugate gradients for the five-point stencil on a square grid, with a slab of rows on each device.
//
// Dot products are all-reduced and stay on the devices, so the host only looks at the residual now and then. The search
// direction is one buffer: each kernel promises which rows it touches, and only the rows at a slab's edges travel.
#include <algorithm>
#include <cmath>

#include "fleet.hpp"

namespace {

constexpr double diagonal = 4.0625;

// `p` has the whole grid, and the other vectors only the slab, which begins at `first`.
const char* const source = R"(
kernel void apply(global const float* p, uint first, uint side, float diagonal, global float* q) {
    uint i = first + get_global_id(0), x = i % side, y = i / side;
    q[i - first] = diagonal * p[i] - (x > 0 ? p[i - 1] : 0) - (x + 1 < side ? p[i + 1] : 0) -
                   (y > 0 ? p[i - side] : 0) - (y + 1 < side ? p[i + side] : 0);
}
kernel void inner_product(global const float* u, uint first, global const float* v, uint length, global float* total) {
    local float sums[64];
    uint me = get_local_id(0);
    float sum = 0;
    for (uint i = me; i < length; i += 64) sum += u[first + i] * v[i];
    sums[me] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me > 0) return;
    for (uint i = 1; i < 64; ++i) sum += sums[i];
    *total = sum;
}
float ratio(float above, float below) { return below > 0 ? above / below : 0; }
kernel void descend(global const float* p, uint first, global const float* q, global const float* rr,
                    global const float* pq, global float* x, global float* r) {
    uint i = get_global_id(0);
    x[i] += ratio(*rr, *pq) * p[first + i];
    r[i] -= ratio(*rr, *pq) * q[i];
}
kernel void turn(global float* p, uint first, global const float* r, global const float* rr,
                 global const float* old_rr) {
    uint i = get_global_id(0);
    p[first + i] = r[i] + ratio(*rr, *old_rr) * p[first + i];
})";

class Solver : public app::Fleet {
public:
    Solver(size_t side, const std::vector<float>& b)
        : Fleet({"cl_flotilla_placement", "cl_flotilla_collectives"}), side_(side), p_(buffer_of(b)) {
        app::expect(side >= size(), "SIDE must be at least the number of devices");
        for (size_t d = 0; d < size(); ++d) {
            x_.push_back(buffer_of(std::vector<float>(length(d))));
            r_.push_back(buffer_of(&b[first(d)], length(d)));
            q_.push_back(buffer(length(d) * sizeof(float)));
            for (Parts* scalar : {&rr_, &old_rr_, &pq_}) scalar->push_back(buffer(sizeof(float)));
        }
        residual_product();
    }

    void iterate() {
        for (size_t d = 0; d < size(); ++d) {
            app::set_args(apply_, p_, first(d), cl_uint(side_), float(diagonal), q_[d]);
            promise_rows(apply_, d, CL_ACCESS_READ_FLOTILLA, 1);
            app::launch(queues[d], apply_, length(d), turned_);
            app::set_args(product_, p_, first(d), q_[d], length(d), pq_[d]);
            promise_rows(product_, d, CL_ACCESS_READ_FLOTILLA);
            launch_product(d);
        }
        all_reduce(pq_);
        for (size_t d = 0; d < size(); ++d) {
            app::set_args(descend_, p_, first(d), q_[d], rr_[d], pq_[d], x_[d], r_[d]);
            promise_rows(descend_, d, CL_ACCESS_READ_FLOTILLA);
            app::launch(queues[d], descend_, length(d));
        }
        rr_.swap(old_rr_);
        residual_product();
        for (size_t d = 0; d < size(); ++d) {
            app::set_args(turn_, p_, first(d), r_[d], rr_[d], old_rr_[d]);
            promise_rows(turn_, d, CL_ACCESS_READ_WRITE_FLOTILLA);
            app::launch(queues[d], turn_, length(d), {}, turned_[d].out());
        }
    }

    double residual() const { return std::sqrt(app::read<float>(queues[0], rr_[0], 1)[0]); }

    std::vector<float> solution() const {
        std::vector<float> x;
        for (size_t d = 0; d < size(); ++d)
            for (float value : app::read<float>(queues[d], x_[d], length(d))) x.push_back(value);
        return x;
    }

private:
    using Parts = std::vector<app::Memory>;  // a buffer for each device

    cl_uint first(size_t d) const { return cl_uint(app::share_begin(side_, size(), d) * side_); }
    cl_uint length(size_t d) const { return first(d + 1) - first(d); }

    // The kernel's first argument is `p`, and it touches only this device's rows and `halo` more on each side.
    void promise_rows(cl_kernel kernel, size_t d, cl_access_flotilla access, size_t halo = 0) const {
        const size_t begin = first(d) - std::min<size_t>(first(d), halo * side_);
        const size_t end = std::min(first(d + 1) + halo * side_, side_ * side_);
        CL(clSetKernelArgAccessFLOTILLA(kernel, 0, access, begin * sizeof(float), (end - begin) * sizeof(float)));
    }

    void launch_product(size_t d) const {
        const size_t items = 64;
        CL(clEnqueueNDRangeKernel(queues[d], product_, 1, nullptr, &items, &items, 0, nullptr, nullptr));
    }

    void all_reduce(const Parts& scalar) const {
        const auto places = app::starts_of(scalar);
        CL(clEnqueueAllReduceBufferFLOTILLA(count, group.data(), nullptr, places.data(), places.data(), 1,
                                            CL_ELEMENT_FLOAT_FLOTILLA, CL_REDUCE_SUM_FLOTILLA, 0, nullptr, nullptr));
    }

    void residual_product() const {
        for (size_t d = 0; d < size(); ++d) {
            app::set_args(product_, r_[d], cl_uint{0}, r_[d], length(d), rr_[d]);
            launch_product(d);
        }
        all_reduce(rr_);
    }

    size_t side_;
    app::Program code_ = program(source);
    app::Kernel apply_ = app::kernel_of(code_, "apply"), product_ = app::kernel_of(code_, "inner_product"),
                descend_ = app::kernel_of(code_, "descend"), turn_ = app::kernel_of(code_, "turn");
    app::Memory p_;
    Parts x_, r_, q_, rr_, old_rr_, pq_;
    std::vector<app::Event> turned_{size()};
};

// The length of b - Ax, worked out on the host.
double true_residual(size_t side, const std::vector<float>& b, const std::vector<float>& x) {
    double sum = 0;
    for (size_t i = 0; i < b.size(); ++i) {
        const double beside = (i % side > 0 ? x[i - 1] : 0.0) + (i % side + 1 < side ? x[i + 1] : 0.0) +
                              (i >= side ? x[i - side] : 0.0) + (i + side < b.size() ? x[i + side] : 0.0);
        sum += std::pow(b[i] - diagonal * x[i] + beside, 2);
    }
    return std::sqrt(sum);
}

void solve(const app::Arguments& arguments) {
    const size_t side = arguments.count(0, "SIDE", 512, 65535);
    const std::vector<float> b = app::random_floats(side * side, 1);
    Solver solver(side, b);
    const double initial = solver.residual();
    size_t iterations = 0;
    for (; iterations < 1000 && solver.residual() > 1e-5 * initial; iterations += 10)
        for (int i = 0; i < 10; ++i) solver.iterate();

    const double relative = true_residual(side, b, solver.solution()) / initial;
    app::expect(relative < 1e-4, "the solution is wrong");
    std::printf("%zu unknowns on %zu devices: after %zu iterations the host finds a relative residual of %.1e\n",
                b.size(), solver.size(), iterations, relative);
}

}  // namespace

int main(int argc, char** argv) { return app::run(argc, argv, "[SIDE]", solve); }
