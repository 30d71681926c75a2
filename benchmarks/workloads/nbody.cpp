// An all-pairs N-body step. Each device moves its own bodies, and needs everyone's positions for the next step.
#include <array>
#include <cmath>

#include "bench.hpp"

namespace bench {
namespace {

const char* const nbody_source = R"(
kernel void advance(global const float4* all, uint count, uint first, global float4* moved, global float4* velocity) {
    size_t i = get_global_id(0);
    float4 me = all[first + i];
    float3 pull = 0;
    for (uint j = 0; j < count; ++j) {
        float3 d = all[j].xyz - me.xyz;
        float inverse = rsqrt(d.x * d.x + d.y * d.y + d.z * d.z + 0.01f);
        pull += d * (all[j].w * inverse * inverse * inverse);
    }
    velocity[i].xyz += 0.1f * pull;
    moved[i] = (float4)(me.xyz + 0.1f * velocity[i].xyz, me.w);
})";

using Body = std::array<float, 4>;  // x, y, z and mass

// Compares a sample of the last step with the host's: a body's velocity is how far it moved in the step before.
void check_step(const std::vector<Body>& earlier, const std::vector<Body>& before, const std::vector<Body>& after) {
    for (size_t i = 0; i < before.size(); i += 97) {
        std::array<double, 3> pull{};
        for (const Body& other : before) {
            const std::array<double, 3> d{other[0] - before[i][0], other[1] - before[i][1], other[2] - before[i][2]};
            const double squared = d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + 0.01;
            for (size_t axis = 0; axis < 3; ++axis) pull[axis] += d[axis] * other[3] / (squared * std::sqrt(squared));
        }
        for (size_t axis = 0; axis < 3; ++axis)
            EXPECT(std::abs(2.0 * before[i][axis] - earlier[i][axis] + 0.01 * pull[axis] - after[i][axis]) < 1e-5);
    }
}

// Billions of pairs a second, for about that many bodies.
double nbody(const Bench& b, size_t bodies) {
    const size_t each = std::max<size_t>(1, scaled(bodies) / b.size() / 64) * 64, count = each * b.size();
    const std::vector<float> places = random_floats(3 * count, 1);
    std::vector<Body> start;
    for (size_t i = 0; i < count; ++i)
        start.push_back({places[3 * i], places[3 * i + 1], places[3 * i + 2], 1.0f / float(count)});

    const Kernel advance = kernel_of(b.program(nbody_source), "advance");
    std::array<Memory, 3> positions;  // of the last three steps, in turn
    std::array<std::vector<Memory>, 3> parts;
    std::vector<Memory> velocities;
    for (size_t turn = 0; turn < 3; ++turn) {
        positions[turn] = b.buffer_of(start);
        for (size_t d = 0; d < b.size(); ++d)
            parts[turn].push_back(sub_buffer(positions[turn], d * each * sizeof(Body), each * sizeof(Body)));
    }
    for (size_t d = 0; d < b.size(); ++d) velocities.push_back(b.buffer_of(std::vector<Body>(each)));

    size_t step = 0;
    const double t = median_seconds(3, [&] {
        const size_t group = 64;
        for (size_t d = 0; d < b.size(); ++d) {
            set_args(advance, positions[step % 3], cl_uint(count), cl_uint(d * each), parts[(step + 1) % 3][d],
                     velocities[d]);
            CL(clEnqueueNDRangeKernel(b.queues[d], advance, 1, nullptr, &each, &group, 0, nullptr, nullptr));
        }
        b.finish();
        ++step;
    });
    const auto after_step = [&](size_t number) { return read<Body>(b.queues[0], positions[number % 3], count); };
    check_step(after_step(step - 2), after_step(step - 1), after_step(step));
    return double(count) * double(count) / t / 1e9;
}

double nbody_strong(const Bench& b) { return nbody(b, 12288); }
// The pairs for each device stay the same.
double nbody_weak(const Bench& b) { return nbody(b, size_t(4096 * std::sqrt(double(b.size())))); }

}  // namespace

Workloads nbody_workloads() {
    return {
        {"nbody_strong", 1, single(nbody_strong, "Gpair/s"), Workload::on_request},
        {"nbody_weak", 1, single(nbody_weak, "Gpair/s"), Workload::on_request},
    };
}

}  // namespace bench
