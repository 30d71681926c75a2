// Collectives, split launches and shared allocations.
#include <numeric>

#include "bench.hpp"
#include "collective_cases.hpp"
#include "fleet.hpp"

namespace bench {
namespace {

cl_int enqueue_collective(const Fleet& fleet, Collective kind, const CollectiveData& data,
                          const cl_buffer_at_flotilla* in, const cl_buffer_at_flotilla* out) {
    const auto call = [&](auto function, const cl_buffer_at_flotilla* from, auto... amount) {
        return function(fleet.count, fleet.group.data(), nullptr, from, out, amount..., 0, nullptr, nullptr);
    };
    if (kind == Collective::broadcast) return call(fleet.clEnqueueBroadcastBufferFLOTILLA, out, data.words * 4);
    if (kind == Collective::all_gather) return call(fleet.clEnqueueAllGatherBufferFLOTILLA, in, data.block * 4);
    if (kind == Collective::all_to_all) return call(fleet.clEnqueueAllToAllBufferFLOTILLA, in, data.block * 4);
    return call(fleet.clEnqueueAllReduceBufferFLOTILLA, in, data.words, CL_ELEMENT_UINT_FLOTILLA,
                CL_REDUCE_SUM_FLOTILLA);
}

void collectives(const Bench& b, const std::string&) {
    const Fleet fleet({"cl_flotilla_collectives"}, b);
    const CollectiveData data{b.size()};
    std::vector<Memory> in, out;
    for (size_t d = 0; d < b.size(); ++d) {
        const std::vector<uint32_t> input = data.input(d);
        for (auto* side : {&in, &out}) write(b.queues[d], side->emplace_back(b.buffer(data.words * 4)), input);
    }
    // After a kernel that might have changed them, the bytes are on their own device and on no other.
    const auto touch_all = [&] {
        for (size_t d = 0; d < b.size(); ++d) {
            for (const Memory& buffer : {in[d], out[d]}) {
                launch(b.queues[d], b.add_anywhere(buffer, 0), 1);
            }
        }
        b.finish();
    };
    for (const CollectiveCase& each : collective_cases) {
        const auto perform = [&] {
            CL(enqueue_collective(fleet, each.kind, data, starts_of(in).data(), starts_of(out).data()));
            b.finish();
        };
        const double seconds = median_seconds(collective_runs, perform, touch_all);
        for (size_t d = 0; d < b.size(); ++d)
            EXPECT(data.is_right(each.kind, d, read<uint32_t>(b.queues[d], out[d], data.words)));
        report(each.name, seconds * 1e3, "ms");
    }
}

// The throughput of each of the first five split launches, as a share of the sum of what each device manages alone.
void split_balance(const Bench& b, const std::string& name) {
    const Fleet fleet({"cl_flotilla_split"}, b);
    constexpr size_t items = 49152, solo_items = 8192, work_group = 64;
    const auto rounds = uint32_t(scaled(5000));
    const Memory result = b.buffer(items * 4);
    // A program of their own, so that the split launches learn nothing from these.
    const Kernel solo = kernel_of(b.program(Bench::source, "-D ALONE"), "churn"), split = kernel_of(b.code, "churn");
    for (const Kernel& kernel : {solo, split}) set_args(kernel, result, 0u, rounds);
    double summed = 0;
    for (const Queue& queue : b.queues) {
        summed +=
            solo_items / median_seconds(3, [&] {
                CL(clEnqueueNDRangeKernel(queue, solo, 1, nullptr, &solo_items, &work_group, 0, nullptr, nullptr));
                CL(clFinish(queue));
            });
    }
    CL(fleet.clSetKernelArgSliceFLOTILLA(split, 0, CL_ACCESS_OVERWRITE_FLOTILLA, 0, 4, 0, 0));
    for (int number = 1; number <= 5; ++number) {
        const double seconds = seconds_of([&] {
            CL(fleet.clEnqueueSplitNDRangeKernelFLOTILLA(fleet.count, fleet.group.data(), nullptr, split, 1, nullptr,
                                                         &items, &work_group, 0, nullptr, nullptr));
            b.finish();
        });
        report(name + "_" + std::to_string(number), 100 * items / seconds / summed, "%");
    }
    const auto got = read<uint32_t>(b.queues[0], result, items);
    for (size_t i = 0; i < items; i += 509) EXPECT(got[i] == churned(uint32_t(i), rounds));
}

// What the application spends on a step of a small stencil: with explicit split launches, or on the one
// device with plain ones. The bursts are too short to be slowed for outrunning the devices.
double repeated_split(const Bench& b) {
    const Fleet fleet({"cl_flotilla_split"}, b);
    const size_t members =
        b.size() > 1 ? b.size() : info<cl_uint>(clGetDeviceInfo, b.devices[0], CL_DEVICE_MAX_COMPUTE_UNITS);
    const size_t width = 16, work_group = 64, items = 256 * members, words = items + 2 * width, burst = 50;
    const Kernel smooth = kernel_of(b.code, "smooth");
    Memory in = b.zeroed(words * 4), out = b.zeroed(words * 4);
    std::vector<uint32_t> expected(words), next(words);
    const auto enqueue = [&] {
        for (size_t step = 0; step < burst; ++step, std::swap(in, out)) {
            set_args(smooth, in, out, cl_uint(width));
            CL(b.size() > 1
                   ? fleet.clEnqueueSplitNDRangeKernelFLOTILLA(fleet.count, fleet.group.data(), nullptr, smooth, 1,
                                                               nullptr, &items, &work_group, 0, nullptr, nullptr)
                   : clEnqueueNDRangeKernel(b.queues[0], smooth, 1, nullptr, &items, &work_group, 0, nullptr, nullptr));
        }
    };
    const auto catch_up = [&] {
        b.finish();
        EXPECT(read<uint32_t>(b.queues[0], in, words) == expected);
        for (size_t step = 0; step < burst; ++step, expected.swap(next))
            for (size_t i = width; i < width + items; ++i)
                next[i] = (expected[i - width] + 2 * expected[i] + expected[i + width]) / 4 + 1;
    };
    return median_seconds(21, enqueue, catch_up, CLOCK_THREAD_CPUTIME_ID) / double(burst) * 1e6;
}

// A 1 GiB shared allocation that a kernel has filled, each word with its index.
struct SharedWords {
    const Fleet fleet;
    const Bench& b;
    const size_t words = scaled(GiB) / 4;
    const Fleet::Shared<uint32_t> array = fleet.shared_array<uint32_t>(words);

    explicit SharedWords(const Bench& bench) : fleet({"cl_flotilla_shared_memory"}, bench), b(bench) {
        const Kernel number = kernel_of(b.code, "churn");
        set_args(number, cl_mem{}, 0u, 0u);
        run(number, words);
    }

    // Adds one to the first word, and so might have changed any.
    void bump() const {
        set_args(b.add, cl_mem{}, 1u);
        run(b.add, 1);
    }

    void run(cl_kernel kernel, size_t items) const {
        CL(fleet.clSetKernelArgSharedFLOTILLA(kernel, 0, array.get()));
        launch(b.queues[0], kernel, items);
        CL(clFinish(b.queues[0]));
    }
};

// The bytes that this moves, less those that it moves with no touch, are the touches' cost.
Workload::Run shared_touches(size_t touches) {
    return [=](const Bench& b, const std::string&) {
        const SharedWords shared(b);
        for (size_t touch = 1; touch <= touches; ++touch) {
            const size_t first = touch * 7919 % (shared.words / 1024 - 1) * 1024 + 1024;
            for (size_t i = first; i < first + 1024; ++i) EXPECT(shared.array[i]++ == i);
            shared.bump();
        }
        report("touches", double(touches), "count");
    };
}

constexpr uint64_t page_words = 1024;

// Of the first `count` words of each page. With a fixed count, the compiler adds several at once.
template <uint64_t count>
uint64_t sum_of(const uint32_t* words, uint64_t size) {
    uint64_t sum = 0;
    for (const uint32_t* page = words; page < words + size; page += page_words)
        for (uint64_t i = 0; i < count; ++i) sum += page[i];
    return sum;
}

// A scan adds up every word, and is bound by what one core can read: `plain_scan` is the same on ordinary memory. A
// sweep reads a word of each page, and so shows how fast the bytes come.
void shared_scan(const Bench& b, const std::string&) {
    const SharedWords shared(b);
    const uint64_t words = shared.words, pages = words / page_words;
    const uint32_t* array = shared.array.get();
    uint64_t bumps = 0;
    const auto bump = [&] { shared.bump(), ++bumps; };
    const auto scan = [&] { EXPECT(sum_of<page_words>(array, words) == words * (words - 1) / 2 + bumps); };
    const auto sweep = [&] { EXPECT(sum_of<1>(array, words) == words * (pages - 1) / 2 + bumps); };
    const auto report_speed = [&](const char* name, double t) { report(name, double(words) * 4 / t / 1e9, "GB/s"); };
    report_speed("shared_scan", median_seconds(3, scan, bump));
    report_speed("shared_sweep", median_seconds(3, sweep, bump));

    std::vector<uint32_t> host(words, 1);
    report_speed("plain_scan", median_seconds(3, [&] { EXPECT(sum_of<page_words>(host.data(), words) == words); }));
    report_speed("plain_read", b.download_seconds(b.buffer_of(host), host.data(), words * 4, 3));
    EXPECT(host.front() == 5 && host.back() == 1);
}

}  // namespace

Workloads extension_workloads() {
    return {
        {"collectives", 2, collectives, Workload::on_request},
        {"split_balance", 2, split_balance, Workload::on_request},
        {"repeated_split", 1, single(repeated_split, "us"), Workload::on_request},
        {"shared_untouched", 1, shared_touches(0), Workload::on_request},
        {"shared_touched", 1, shared_touches(16), Workload::on_request},
        {"shared_scan", 1, shared_scan, Workload::on_request},
    };
}

}  // namespace bench
