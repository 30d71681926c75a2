// The heat equation on a plate that is cut into one slab of rows for each device.
//
// Each step, a slab leaves its first and last rows in small buffers of their own, which are its neighbours' halos in
// the next step. Events order the steps, so only those rows travel and the host never waits until the end.
#include <array>

#include "plate.hpp"

namespace {

const char* const source = R"(
#pragma OPENCL FP_CONTRACT OFF
kernel void diffuse(global const float* in, global const float* halo_above, global const float* halo_below,
                    global float* out, global float* first_row, global float* last_row) {
    size_t x = get_global_id(0), y = get_global_id(1), width = get_global_size(0), rows = get_global_size(1);
    size_t i = y * width + x;
    float up = y > 0 ? in[i - width] : halo_above[x], down = y + 1 < rows ? in[i + width] : halo_below[x];
    float left = x > 0 ? in[i - 1] : 0, right = x + 1 < width ? in[i + 1] : 0;
    float mean = 0.2f * (in[i] + up + down + left + right);
    if (mean < 1e-20f) mean = 0;
    out[i] = mean;
    if (y == 0) first_row[x] = mean;
    if (y + 1 == rows) last_row[x] = mean;
})";

struct Slab {
    struct State {
        app::Memory cells, first_row, last_row;
    };
    size_t top, rows;
    std::array<State, 2> states;  // a step reads one and writes the other
};

class Solver : public app::Cluster {
public:
    explicit Solver(const app::Plate& plate) : width_(plate.width) {
        app::expect(plate.height >= size(), "HEIGHT must be at least the number of devices");
        for (size_t d = 0; d < size(); ++d) {
            const size_t top = app::share_begin(plate.height, size(), d);
            Slab slab{top, app::share_begin(plate.height, size(), d + 1) - top};
            const float* cells = &plate.cells[top * width_];
            for (Slab::State& state : slab.states)
                state = {buffer_of(cells, slab.rows * width_), buffer_of(cells, width_),
                         buffer_of(cells + (slab.rows - 1) * width_, width_)};
            slabs_.push_back(slab);
        }
    }

    void step() {
        std::vector<app::Event> done(slabs_.size());
        for (size_t d = 0; d < slabs_.size(); ++d) {
            const bool above = d > 0, below = d + 1 < slabs_.size();
            const Slab::State &in = slabs_[d].states[current_], &out = slabs_[d].states[1 - current_];
            app::set_args(diffuse_, in.cells, above ? slabs_[d - 1].states[current_].last_row : rim_,
                          below ? slabs_[d + 1].states[current_].first_row : rim_, out.cells, out.first_row,
                          out.last_row);
            app::Waits neighbours;
            if (above) neighbours.add(last_step_[d - 1]);
            if (below) neighbours.add(last_step_[d + 1]);
            const size_t range[] = {width_, slabs_[d].rows};
            CL(clEnqueueNDRangeKernel(queues[d], diffuse_, 2, nullptr, range, nullptr, neighbours.count(),
                                      neighbours.list(), done[d].out()));
        }
        flush();
        last_step_ = std::move(done);
        current_ = 1 - current_;
    }

    void collect(app::Plate& plate) const {
        for (size_t d = 0; d < slabs_.size(); ++d)
            CL(clEnqueueReadBuffer(queues[d], slabs_[d].states[current_].cells, CL_TRUE, 0,
                                   slabs_[d].rows * width_ * sizeof(float), &plate.cells[slabs_[d].top * width_], 0,
                                   nullptr, nullptr));
    }

private:
    size_t width_;
    app::Kernel diffuse_ = app::kernel_of(program(source), "diffuse");
    app::Memory rim_ = buffer_of(std::vector<float>(width_));
    std::vector<Slab> slabs_;
    std::vector<app::Event> last_step_{size()};
    size_t current_ = 0;
};

}  // namespace

int main(int argc, char** argv) { return app::run(argc, argv, app::heat_usage, app::simulate<Solver>); }
