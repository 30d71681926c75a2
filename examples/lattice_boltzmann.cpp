// Two shear layers that roll up into vortices, by the lattice-Boltzmann method (D2Q9). It is a plain program for one
// device: the boundaries are periodic, and the nine populations are nine planes of one buffer.
#include <cmath>
#include <numbers>
#include <numeric>

#include "picture.hpp"

namespace {

using namespace app;

const char* const source = R"(
kernel void stream_and_collide(global const float* in, global float* out, int width, int height, float omega) {
    const int x = get_global_id(0), y = get_global_id(1);
    const size_t plane = (size_t)width * height;
    const int west = (x + width - 1) % width, east = (x + 1) % width;
    const size_t row = (size_t)y * width;
    const size_t south = (size_t)((y + height - 1) % height) * width, north = (size_t)((y + 1) % height) * width;

    const float f0 = in[row + x];
    const float f1 = in[1 * plane + row + west], f2 = in[2 * plane + south + x];
    const float f3 = in[3 * plane + row + east], f4 = in[4 * plane + north + x];
    const float f5 = in[5 * plane + south + west], f6 = in[6 * plane + south + east];
    const float f7 = in[7 * plane + north + east], f8 = in[8 * plane + north + west];
    const float density = f0 + f1 + f2 + f3 + f4 + f5 + f6 + f7 + f8;
    const float u = (f1 - f3 + f5 - f6 - f7 + f8) / density, v = (f2 - f4 + f5 + f6 - f7 - f8) / density;
    const float rest = 1 - 1.5f * (u * u + v * v);

#define RELAX(i, weight, along) \
    out[i * plane + row + x] = f##i + omega * (weight * density * (rest + (along) * (3 + 4.5f * (along))) - f##i)
    RELAX(0, 4.f / 9, 0.f);
    RELAX(1, 1.f / 9, u);
    RELAX(2, 1.f / 9, v);
    RELAX(3, 1.f / 9, -u);
    RELAX(4, 1.f / 9, -v);
    RELAX(5, 1.f / 36, u + v);
    RELAX(6, 1.f / 36, v - u);
    RELAX(7, 1.f / 36, -u - v);
    RELAX(8, 1.f / 36, u - v);
}
)";

constexpr size_t directions = 9;
constexpr std::array<int, directions> step_x{0, 1, 0, -1, 0, 1, -1, -1, 1}, step_y{0, 0, 1, 0, -1, 1, 1, -1, -1};
constexpr float omega = 1.95f, speed = 0.1f;

struct Moments {
    float density = 0, u = 0, v = 0;

    float equilibrium(size_t i) const {
        const float along = float(step_x[i]) * u + float(step_y[i]) * v;
        const float weight = i == 0 ? 4.f / 9 : i < 5 ? 1.f / 9 : 1.f / 36;
        return weight * density * (1 - 1.5f * (u * u + v * v) + along * (3 + 4.5f * along));
    }
};

// The host's copy of the lattice.
struct Lattice {
    size_t side;
    std::vector<float> populations = std::vector<float>(directions * side * side);

    size_t at(size_t i, size_t x, size_t y) const { return (i * side + y % side) * side + x % side; }
    float arriving(size_t i, size_t x, size_t y) const {
        return populations[at(i, x + side - size_t(step_x[i]), y + side - size_t(step_y[i]))];
    }

    Moments moments(size_t x, size_t y) const {
        Moments sum;
        for (size_t i = 0; i < directions; ++i) {
            const float f = arriving(i, x, y);
            sum = {sum.density + f, sum.u + float(step_x[i]) * f, sum.v + float(step_y[i]) * f};
        }
        return {sum.density, sum.u / sum.density, sum.v / sum.density};
    }

    void shear() {
        for (size_t y = 0; y < side; ++y) {
            const float u = speed * std::tanh(60 * (0.25f - std::abs(float(y) / float(side) - 0.5f)));
            for (size_t x = 0; x < side; ++x) {
                const Moments cell{1, u, speed / 20 * std::sin(2 * std::numbers::pi_v<float> * float(x) / float(side))};
                for (size_t i = 0; i < directions; ++i) populations[at(i, x, y)] = cell.equilibrium(i);
            }
        }
    }

    bool follows(const Lattice& before) const {
        for (size_t y = 0; y < side; ++y) {
            for (size_t x = 0; x < side; ++x) {
                const Moments cell = before.moments(x, y);
                for (size_t i = 0; i < directions; ++i)
                    if (!(std::abs(std::lerp(before.arriving(i, x, y), cell.equilibrium(i), omega) -
                                   populations[at(i, x, y)]) < 1e-5f))
                        return false;
            }
        }
        return true;
    }

    double mass() const { return std::accumulate(populations.begin(), populations.end(), 0.0); }

    // From -1 to 1 or so.
    std::vector<float> vorticity() const {
        std::vector<float> curl;
        for (size_t y = side; y < 2 * side; ++y)
            for (size_t x = side; x < 2 * side; ++x)
                curl.push_back((moments(x + 1, y).v - moments(x, y).v - moments(x, y + 1).u + moments(x, y).u) *
                               float(side) / (30 * speed));
        return curl;
    }
};

void simulate(const Arguments& arguments) {
    const size_t side = arguments.count(0, "SIDE", 384, 16384), steps = arguments.count(1, "STEPS", side * 10);
    const std::string picture = arguments.text(2, "flow.ppm");
    const Cluster cluster;
    const Queue& queue = cluster.queues[0];
    const Kernel kernel = kernel_of(cluster.program(source), "stream_and_collide");

    Lattice lattice{side};
    lattice.shear();
    const double mass = lattice.mass();
    const size_t count = lattice.populations.size();
    Memory in = cluster.buffer(count * sizeof(float)), out = cluster.buffer(count * sizeof(float));
    write(queue, in, lattice.populations);
    const auto advance = [&](size_t by) {
        const size_t range[] = {side, side};
        for (size_t step = 0; step < by; ++step, std::swap(in, out)) {
            set_args(kernel, in, out, cl_int(side), cl_int(side), omega);
            CL(clEnqueueNDRangeKernel(queue, kernel, 2, nullptr, range, nullptr, 0, nullptr, nullptr));
        }
        CL(clFinish(queue));
    };

    // The first two steps also bring both buffers to the device, so they are not timed.
    advance(2);
    const double start = now();
    for (size_t quarter = 0; quarter < 4; ++quarter) {
        const size_t done = steps * quarter / 4;
        std::printf("%zu%% of the steps are done\n", 25 * quarter);
        std::fflush(stdout);
        advance(steps * (quarter + 1) / 4 - done);
    }
    const double seconds = now() - start;

    const Lattice before{side, read<float>(queue, in, count)};
    advance(1);
    lattice.populations = read<float>(queue, in, count);
    expect(lattice.follows(before), "the last step differs from the host's");
    expect(std::abs(lattice.mass() / mass - 1) < 1e-3, "the flow has not kept its mass");
    std::printf("%zu steps of a %zu x %zu lattice kept its mass, and the last agrees with the host\n", steps, side,
                side);
    std::printf("flow %.1f us/step\nflow_checksum %zu hash\n", seconds / double(steps) * 1e6,
                checksum(lattice.populations));
    if (picture == "none") return;
    draw(picture, lattice.vorticity(), side, [](float curl) {
        return std::array{1 + curl, 1 - std::abs(curl), 1 - curl};
    });
}

}  // namespace

int main(int argc, char** argv) { return run(argc, argv, "[SIDE [STEPS [PICTURE.ppm|none]]]", simulate); }
