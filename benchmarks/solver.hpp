// A small solver for one device: a stencil, alone or with a sum at each step. plain_solver.cpp runs it as it is, and
// ported_solver.cpp on a slab of the grid for each MPI rank. Both print each loop's time for a step, and its checksum.
#pragma once
#include <numeric>

#include "app.hpp"
#include "timing.hpp"

namespace bench {

class Solver : protected app::Cluster {
public:
    static constexpr size_t width = 512;
    // So few that a piece takes a core about as long as a real one takes a GPU.
    static constexpr size_t rows_of_a_piece = 32;
    static constexpr const char* usage = "PIECES WORK";

    // The grid has a row of ghosts above and below. `work` is the number of rounds that a cell's update takes.
    Solver(size_t first_row, size_t rows, cl_uint work) : rows_(rows), work_(work) {
        std::vector<cl_uint> cells((rows + 2) * width);
        std::iota(cells.begin(), cells.end(), cl_uint(first_row * width));
        grid_ = buffer_of(cells);
        next_ = buffer_of(cells);
        set_level(0);
    }
    virtual ~Solver() = default;

    void run(bool prints) {
        cl_uint bias = 0;
        measure("stencil", prints, [&] { smooth(1); });
        measure("sum_on_host", prints, [&] {
            smooth(bias);
            bias = sum();
        });
        measure("sum_on_device", prints, [&] {
            smooth(1);
            keep_sum();
        });
    }

protected:
    virtual void smooth(cl_uint bias) {
        app::set_args(smooth_, grid_, next_, level_, bias, work_);
        enqueue(smooth_, {width, rows_}, {width, 1});
        std::swap(grid_, next_);
    }
    virtual cl_uint sum() {
        add_rows();
        const std::vector<cl_uint> parts = app::read<cl_uint>(queues[0], row_sums_, rows_);
        return std::accumulate(parts.begin(), parts.end(), 0U);
    }
    // It becomes the level that the next step adds.
    virtual void keep_sum() {
        add_rows();
        app::set_args(add_up_, row_sums_, level_, cl_uint(rows_));
        enqueue(add_up_, {1}, {1});
    }
    void set_level(cl_uint level) { app::write(queues[0], level_, std::vector{level}); }

    const size_t rows_;
    app::Memory grid_;

private:
    void add_rows() {
        app::set_args(add_row_, grid_, row_sums_);
        enqueue(add_row_, {rows_}, {8});
    }
    void enqueue(cl_kernel kernel, const std::vector<size_t>& items, const std::vector<size_t>& group) {
        CL(clEnqueueNDRangeKernel(queues[0], kernel, cl_uint(items.size()), nullptr, items.data(), group.data(), 0,
                                  nullptr, nullptr));
    }
    void measure(const std::string& loop, bool prints, const std::function<void()>& step) {
        const size_t steps = scaled(400);
        const double seconds = median_seconds(5, [&] {
            for (size_t i = 0; i < steps; ++i) step();
            finish();
        });
        const cl_uint checksum = sum();
        if (!prints) return;
        report("solver_" + loop, seconds / double(steps) * 1e6, "us");
        report("solver_" + loop + "_checksum", checksum, "sum");
    }

    const cl_uint work_;
    const app::Program code_ = program(R"(
        kernel void smooth(global const uint* grid, global uint* next, global const uint* level, uint bias, uint work) {
            const size_t column = get_global_id(0), cell = 512 * (get_global_id(1) + 1) + column;
            uint mix = *level + bias + grid[cell - 512] + grid[cell + 512] + (column > 0 ? grid[cell - 1] : 0);
            for (uint round = 0; round < work; ++round) mix = 22695477u * mix + (mix >> 11);
            next[cell] = mix;
        }
        kernel void add_row(global const uint* grid, global uint* sums) {
            global const uint* row = grid + 512 * (get_global_id(0) + 1);
            uint sum = 0;
            for (uint column = 0; column < 512; ++column) sum += row[column];
            sums[get_global_id(0)] = sum;
        }
        kernel void add_up(global const uint* sums, global uint* level, uint count) {
            uint sum = 0;
            for (uint i = 0; i < count; ++i) sum += sums[i];
            *level = sum;
        })");
    const app::Kernel smooth_ = app::kernel_of(code_, "smooth");
    const app::Kernel add_row_ = app::kernel_of(code_, "add_row");
    const app::Kernel add_up_ = app::kernel_of(code_, "add_up");
    app::Memory next_;
    const app::Memory row_sums_ = buffer(rows_ * sizeof(cl_uint));
    const app::Memory level_ = buffer(sizeof(cl_uint));
};

}  // namespace bench
