// Data that moves between devices, and work that they share.
#include "bench.hpp"

namespace bench {
namespace {

// Kernels on two devices take turns at one buffer, ordered by events alone. Seconds per turn.
double take_turns(const Bench& b, size_t bytes, uint32_t turns) {
    auto x = b.zeroed(bytes);
    const Kernel touch = b.add_anywhere(x, 1);
    double t = median_seconds(3, [&] {
        std::vector<Event> previous;
        for (uint32_t i = 0; i < turns; ++i) {
            Event done;
            launch(b.queues[i % 2], touch, 1, previous, done.out());
            CL(clFlush(b.queues[i % 2]));
            previous = {done};
        }
        wait(previous);
    });
    EXPECT(read<uint32_t>(b.queues[0], x, 1)[0] == 4 * turns);
    return t / turns;
}
double hop(const Bench& b) { return take_turns(b, 4, uint32_t(scaled(500))) * 1e6; }
double migrate(const Bench& b) { return double(scaled(128 * MiB)) / take_turns(b, scaled(128 * MiB), 4) / 1e9; }

void migrate_by_size(const Bench& b, const std::string&) {
    for (size_t bytes = 4 * KiB; bytes <= scaled(GiB); bytes *= 4)
        report("migrate_" + std::to_string(bytes), take_turns(b, bytes, bytes > 64 * MiB ? 2 : 16) * 1e6, "us");
}

// Each is made, used by a kernel and released.
double small_buffers(const Bench& b) {
    const auto make_and_use = [&] {
        std::vector<Memory> live;
        for (size_t i = 0; i < scaled(10000); ++i) {
            set_args(b.add, live.emplace_back(b.buffer(64)), 1u);
            launch(b.queues[0], b.add, 1);
        }
        EXPECT(read<uint32_t>(b.queues[0], live.back(), 1)[0] == 1);
    };
    return median_seconds(3, make_and_use) * 1e3;
}

// Every device reads one 64 MiB table, declared const by the kernel but created read-write.
double shared_table(const Bench& b) {
    std::vector<uint32_t> data(scaled(16 * MiB), 3);
    auto table = b.buffer_of(data);
    auto sample = kernel_of(b.code, "sample");
    std::vector<Memory> sums;
    for (size_t d = 0; d < b.queues.size(); ++d) sums.push_back(b.zeroed(4));
    double t = median_seconds(9, [&] {
        for (size_t d = 0; d < b.queues.size(); ++d) {
            set_args(sample, table, sums[d]);
            launch(b.queues[d], sample, 1);
        }
        b.finish();
    });
    for (const Memory& sum : sums) EXPECT(read<uint32_t>(b.queues[0], sum, 1)[0] == 30);
    return t * 1e6;
}

// 4 KiB of a 128 MiB buffer is written through one device and read through another.
double small_update(const Bench& b) {
    const size_t stride = scaled(MiB);
    auto x = b.zeroed(128 * stride);
    std::vector<uint32_t> page(1024);
    size_t turn = 0;
    double t = median_seconds(9, [&] {
        std::fill(page.begin(), page.end(), ++turn);
        cl_command_queue writer = b.queues[turn % 2], reader = b.queues[1 - turn % 2];
        CL(clEnqueueWriteBuffer(writer, x, CL_TRUE, turn * stride, 4096, page.data(), 0, nullptr, nullptr));
        CL(clFinish(writer));
        EXPECT(read<uint32_t>(reader, x, 1024, turn * stride / 4) == page);
    });
    return t * 1e6;
}

// A stencil over one 8 MiB slab per device; edge rows travel by clEnqueueCopyBuffer each step.
double halo(const Bench& b) {
    constexpr uint32_t width = 2048, steps = 20, runs = 3;
    const size_t rows = scaled(1024);
    constexpr size_t row = width * 4;
    const size_t slabs = b.queues.size();
    std::vector<uint32_t> grid((slabs * rows + 2) * width);
    for (size_t i = 0; i < grid.size(); ++i) grid[i] = uint32_t(i * 2654435761u) >> 12;
    std::vector<Memory> in, out;
    for (size_t d = 0; d < slabs; ++d)
        for (auto* side : {&in, &out})
            side->push_back(b.buffer((rows + 2) * row, CL_MEM_COPY_HOST_PTR, &grid[d * rows * width]));
    auto smooth = kernel_of(b.code, "smooth");

    double t = median_seconds(runs, [&] {
        std::vector<Event> copies;
        for (uint32_t step = 0; step < steps; ++step) {
            std::vector<Event> kernels(slabs);
            for (size_t d = 0; d < slabs; ++d) {
                set_args(smooth, in[d], out[d], width);
                launch(b.queues[d], smooth, rows * width, copies, kernels[d].out());
            }
            b.flush();
            copies.clear();
            // Chained, because OpenCL lets only one queue at a time touch a buffer that is changing.
            auto copy_row = [&](size_t from, size_t from_row, size_t to, size_t to_row) {
                Waits after{kernels[from], kernels[to]};
                if (!copies.empty()) after.add(copies.back());
                copies.emplace_back();
                CL(clEnqueueCopyBuffer(b.queues[to], out[from], out[to], from_row * row, to_row * row, row,
                                       after.count(), after.list(), copies.back().out()));
                CL(clFlush(b.queues[to]));
            };
            for (size_t d = 0; d + 1 < slabs; ++d) {
                copy_row(d, rows, d + 1, 0);
                copy_row(d + 1, 1, d, rows + 1);
            }
            std::swap(in, out);
        }
        b.finish();
    });

    auto next = grid;
    for (uint32_t step = 0; step < steps * (runs + 1); ++step) {
        for (size_t i = width; i + width < grid.size(); ++i)
            next[i] = (grid[i - width] + 2 * grid[i] + grid[i + width]) / 4 + 1;
        grid.swap(next);
    }
    for (size_t d = 0; d < slabs; ++d) {
        auto got = read<uint32_t>(b.queues[d], in[d], rows * width, width);
        EXPECT(std::equal(got.begin(), got.end(), &grid[(d * rows + 1) * width]));
    }
    return t / steps * 1e6;
}

// A fixed amount of arithmetic, shared between the devices as sub-buffers of one result.
double share_work(const Bench& b) {
    const auto rounds = uint32_t(scaled(8000));
    expect(b.size() <= 64, "share_work has work for 64 devices at most");
    const size_t each = 65536 / b.queues.size() / 1024 * 1024, items = each * b.queues.size();
    auto result = b.buffer(items * 4);
    auto churn = kernel_of(b.code, "churn");
    std::vector<Memory> parts;
    for (size_t d = 0; d < b.queues.size(); ++d) parts.push_back(sub_buffer(result, d * each * 4, each * 4));
    std::vector<uint32_t> got;
    double t = median_seconds(3, [&] {
        for (size_t d = 0; d < parts.size(); ++d) {
            set_args(churn, parts[d], uint32_t(d * each), rounds);
            launch(b.queues[d], churn, each);
        }
        b.finish();
        got = read<uint32_t>(b.queues[0], result, items);
    });
    for (size_t i = 0; i < items; i += 509) EXPECT(got[i] == churned(uint32_t(i), rounds));
    return double(items) * rounds / t / 1e9;
}

}  // namespace

Workloads many_device_workloads() {
    return {
        {"hop", 2, single(hop, "us")},
        {"migrate", 2, single(migrate, "GB/s")},
        {"migrate_by_size", 2, migrate_by_size, Workload::on_request},
        {"small_buffers", 1, single(small_buffers, "ms"), Workload::on_request},
        {"shared_table", 2, single(shared_table, "us")},
        {"small_update", 2, single(small_update, "us")},
        {"halo", 1, single(halo, "us/step")},
        {"share_work", 1, single(share_work, "Ground/s")},
    };
}

}  // namespace bench
