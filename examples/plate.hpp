// The host's side of the heat equation: a plate with hot spots and a cold rim, its reference solution and its picture.
#pragma once
#include <algorithm>
#include <cmath>

#include "picture.hpp"

namespace app {

struct Plate {
    size_t width, height;
    std::vector<float> cells;  // row by row; everything outside the plate stays at zero

    // Hot discs in a ring, and a hot bar down the middle, which every cut between devices crosses.
    Plate(size_t columns, size_t rows) : width(columns), height(rows), cells(columns * rows) {
        for (size_t y = 0; y < height; ++y) cells[y * width + width / 2] = 1;
        for (int disc = 0; disc < 7; ++disc)
            add_disc(0.5 + 0.3 * std::cos(0.9 * disc), 0.5 + 0.3 * std::sin(0.9 * disc));
    }

    // One explicit step: each cell becomes the mean of itself and its four neighbours.
    void diffuse(size_t steps) {
        std::vector<float> next(cells.size());
        const std::vector<float> rim(width);
        for (size_t step = 0; step < steps; ++step, cells.swap(next)) {
            for (size_t y = 0; y < height; ++y) {
                const float* row = &cells[y * width];
                const float* up = y > 0 ? row - width : rim.data();
                const float* down = y + 1 < height ? row + width : rim.data();
                float* out = &next[y * width];
                for (size_t x = 0; x < width; ++x) {
                    const float left = x > 0 ? row[x - 1] : 0, right = x + 1 < width ? row[x + 1] : 0;
                    const float mean = 0.2f * (row[x] + up[x] + down[x] + left + right);
                    out[x] = mean < 1e-20f ? 0 : mean;  // subnormal numbers are very slow on CPUs
                }
            }
        }
    }

    bool agrees_with(const Plate& other) const {
        return std::equal(cells.begin(), cells.end(), other.cells.begin(), other.cells.end(),
                          [](float a, float b) { return std::abs(a - b) <= 1e-5f; });
    }

private:
    void add_disc(double centre_x, double centre_y) {
        const double radius = 0.08, columns = double(width), rows = double(height);
        for (auto y = size_t((centre_y - radius) * rows); double(y) < (centre_y + radius) * rows; ++y)
            for (auto x = size_t((centre_x - radius) * columns); double(x) < (centre_x + radius) * columns; ++x)
                if (std::hypot(double(x) / columns - centre_x, double(y) / rows - centre_y) < radius)
                    cells[y * width + x] = 1;
    }
};

inline const char* const heat_usage = "[WIDTH [HEIGHT [STEPS [PICTURE.ppm|none]]]]";

// The whole program, for a Cluster that is made from a plate, takes a step() and can collect() the result.
template <class Solver>
void simulate(const Arguments& arguments) {
    const size_t width = arguments.count(0, "WIDTH", 512), height = arguments.count(1, "HEIGHT", width);
    const size_t steps = arguments.count(2, "STEPS", 400);
    const std::string picture = arguments.text(3, "heat.ppm");

    Plate plate(width, height), reference = plate;
    Solver solver(plate);
    // The first two steps also carry both states of the plate to the devices, so they are not timed.
    const size_t untimed = steps > 2 ? 2 : 0;
    for (size_t step = 0; step < untimed; ++step) solver.step();
    solver.finish();
    const double start = now();
    for (size_t step = untimed; step < steps; ++step) solver.step();
    solver.finish();
    const double seconds = now() - start;
    solver.collect(plate);

    reference.diffuse(steps);
    expect(plate.agrees_with(reference), "the result differs from the host's");
    std::printf("%zu steps of a %zu x %zu plate on %zu devices agree with the host\n", steps, width, height,
                solver.size());
    std::printf("heat %.1f us/step\n", seconds / double(steps - untimed) * 1e6);
    if (picture == "none") return;
    // From black through red and yellow to white.
    draw(picture, plate.cells, width, [](float heat) { return std::array{3 * heat, 3 * heat - 1, 3 * heat - 2}; });
}

}  // namespace app
