// What an enqueue costs the application as the work grows, and moments at which to look at the processes from outside.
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
        {"enqueue_after_many", 1, enqueue_after_many, Workload::on_request},
        {"idle", 1, idle, Workload::on_request},
    };
}

}  // namespace bench
