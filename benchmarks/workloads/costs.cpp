// What an enqueue costs the application as the work grows, and moments at which to look at the processes from outside.
#include <CL/cl_ext.h>

#include <thread>

#include "bench.hpp"

namespace bench {
namespace {

// Stays still while whoever drives the program samples the memory and CPU time of its processes.
void pause_for_sample(const char* name, int milliseconds) {
    note("sample", name);
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
}

// Tiny kernels with a changing argument, dealt out to all devices in turn.
class Counters {
public:
    explicit Counters(const Bench& bench) : b_(bench), expected_(bench.size()) {
        for (size_t d = 0; d < b_.size(); ++d) sums_.push_back(b_.zeroed(4));
    }

    void enqueue(size_t count) {
        for (size_t i = 0; i < count; ++i, ++sent_) {
            const size_t d = sent_ % b_.size();
            set_args(b_.add, sums_[d], uint32_t(sent_));
            launch(b_.queues[d], b_.add, 1);
            expected_[d] += uint32_t(sent_);
        }
    }

    // With its two clSetKernelArg calls, in bursts too short to be slowed for outrunning the devices.
    double microseconds_each() {
        constexpr size_t burst = 200;
        const double t = median_seconds(
            51, [&] { enqueue(burst); }, [&] { b_.finish(); });
        b_.finish();
        for (size_t d = 0; d < b_.size(); ++d) EXPECT(read<uint32_t>(b_.queues[d], sums_[d], 1)[0] == expected_[d]);
        return t / burst * 1e6;
    }

    size_t sent() const { return sent_; }

private:
    const Bench& b_;
    std::vector<Memory> sums_;
    std::vector<uint32_t> expected_;
    size_t sent_ = 0;
};

double enqueue(const Bench& b) { return Counters(b).microseconds_each(); }

double enqueue_with_live_buffers(const Bench& b) {
    std::vector<Memory> live;
    for (size_t i = 0; i < scaled(100000); ++i) {
        set_args(b.add, live.emplace_back(b.buffer(64)), 1u);
        launch(b.queues[i % b.size()], b.add, 1);
    }
    return enqueue(b);
}

// Launches on one word of each kind of memory take turns, so that all see the same machine.
void enqueue_with_pointers(const Bench& b, const std::string& name) {
    const auto allocate_usm = reinterpret_cast<clDeviceMemAllocINTEL_fn>(
        clGetExtensionFunctionAddressForPlatform(b.platform, "clDeviceMemAllocINTEL"));
    const Queue& queue = b.queues[0];
    const uint32_t zero = 0;
    const auto used = [&](void* pointer) {
        expect(pointer != nullptr, "the device has no SVM");
        CL(clEnqueueSVMMemFill(queue, pointer, &zero, sizeof zero, sizeof zero, 0, nullptr, nullptr));
        return pointer;
    };
    const auto svm = [&] { return used(clSVMAlloc(b.context, CL_MEM_READ_WRITE, 64, 0)); };
    const auto usm = [&] { return used(CL_CREATE(allocate_usm, b.context, b.devices[0], nullptr, 64, 0)); };
    const Memory buffer = b.zeroed(64);
    void* const argument = svm();
    expect(allocate_usm != nullptr, "the platform has no USM");
    void* const stored = usm();
    const Kernel follow = kernel_of(b.program("kernel void follow(ulong x) { *(global uint*)x += 1; }"), "follow");
    const cl_bool yes = CL_TRUE;
    CL(clSetKernelExecInfo(follow, CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL, sizeof yes, &yes));
    set_args(b.add, buffer, 1u);

    const std::vector<std::pair<std::string, std::function<cl_kernel()>>> ways{
        {"buffer", [&] { return set_args(b.add, buffer), cl_kernel(b.add); }},
        {"pointer", [&] { return CL(clSetKernelArgSVMPointer(b.add, 0, argument)), cl_kernel(b.add); }},
        {"indirect", [&] { return set_args(follow, reinterpret_cast<cl_ulong>(stored)), cl_kernel(follow); }}};
    constexpr size_t burst = 200, bursts = 51;
    for (const size_t live : {size_t{0}, scaled(10000)}) {
        for (size_t i = 0; i < live; ++i) svm(), usm();
        std::vector<std::vector<double>> times(ways.size());
        for (size_t turn = 0; turn < bursts * ways.size(); ++turn) {
            b.finish();
            const double start = now();
            for (size_t i = 0; i < burst; ++i) launch(queue, ways[turn % ways.size()].second(), 1);
            times[turn % ways.size()].push_back(now() - start);
        }
        for (size_t way = 0; way < ways.size(); ++way) {
            std::ranges::sort(times[way]);
            report(name + "_" + ways[way].first + (live > 0 ? "_among_many" : ""), times[way][bursts / 2] / burst * 1e6,
                   "us");
        }
    }
    for (const void* pointer : {argument, stored}) {
        uint32_t count = 0;
        CL(clEnqueueSVMMemcpy(queue, CL_TRUE, &count, pointer, sizeof count, 0, nullptr, nullptr));
        EXPECT(count == 2 * bursts * burst);
    }
}

// Ten million commands with no wait between them, or as many as 30 seconds allow.
void enqueue_after_many(const Bench& b, const std::string& name) {
    Counters counters(b);
    counters.enqueue(scaled(200000));
    pause_for_sample("early", 200);
    for (const double end = now() + 30; counters.sent() < scaled(10000000) && now() < end;) {
        counters.enqueue(scaled(200000));
        note("sent", std::to_string(counters.sent()));
    }
    pause_for_sample("late", 200);
    report("commands", double(counters.sent()), "count");
    report(name, counters.microseconds_each(), "us");
}

// Puts every path for bulk bytes to use, gives the memory object up, and waits.
void idle(const Bench& b, const std::string&) {
    {
        const Memory x = b.zeroed(scaled(64 * MiB));
        set_args(b.add, x, 1u);
        for (size_t d = 0; d < b.size(); ++d) {
            launch(b.queues[d], b.add, 1);
            EXPECT(read<uint32_t>(b.queues[d], x, scaled(16 * MiB))[0] == d + 1);
        }
    }
    b.finish();
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    pause_for_sample("idle_begin", 2000);
    pause_for_sample("idle_end", 200);
}

}  // namespace

Workloads cost_workloads() {
    return {
        {"enqueue", 1, single(enqueue, "us"), Workload::on_request},
        {"enqueue_with_live_buffers", 1, single(enqueue_with_live_buffers, "us"), Workload::on_request},
        {"enqueue_with_pointers", 1, enqueue_with_pointers, Workload::on_request},
        {"enqueue_after_many", 1, enqueue_after_many, Workload::on_request},
        {"idle", 1, idle, Workload::on_request},
    };
}

}  // namespace bench
