// Latency and bandwidth between the application and one device.
#include <future>
#include <numeric>

#include "bench.hpp"

namespace bench {
namespace {

// One tiny kernel and a clFinish.
double round_trip(const Bench& b) {
    auto x = b.zeroed(4);
    set_args(b.add, x, 1u);
    const size_t runs = scaled(2000);
    double t = median_seconds(int(runs), [&] {
        launch(b.queues[0], b.add, 1);
        CL(clFinish(b.queues[0]));
    });
    EXPECT(read<uint32_t>(b.queues[0], x, 1)[0] == runs + 1);
    return t * 1e6;
}

// Many tiny kernels with a changing argument, and one clFinish.
double stream(const Bench& b) {
    const auto count = uint32_t(scaled(5000));
    auto x = b.zeroed(4);
    double t = median_seconds(3, [&] {
        for (uint32_t i = 1; i <= count; ++i) {
            set_args(b.add, x, i);
            launch(b.queues[0], b.add, 1);
        }
        CL(clFinish(b.queues[0]));
    });
    EXPECT(read<uint32_t>(b.queues[0], x, 1)[0] == 4 * (count * (count + 1) / 2));
    return t / count * 1e6;
}

// A solver's inner loop: a kernel, then a blocking read of its scalar result.
double kernel_then_read(const Bench& b) {
    auto x = b.zeroed(4);
    set_args(b.add, x, 1u);
    uint32_t expected = 0;
    return 1e6 * median_seconds(int(scaled(2000)), [&] {
               launch(b.queues[0], b.add, 1);
               EXPECT(read<uint32_t>(b.queues[0], x, 1)[0] == ++expected);
           });
}

// 256 MiB from ordinary host memory, until a kernel has seen it.
double upload(const Bench& b) {
    const size_t bytes = scaled(256 * MiB);
    std::vector<uint32_t> data(bytes / 4);
    std::iota(data.begin(), data.end(), 0);
    auto x = b.buffer(bytes);
    double t = b.upload_seconds(x, data.data(), bytes, 5);
    data[0] = 1;
    EXPECT(read<uint32_t>(b.queues[0], x, data.size()) == data);
    return double(bytes) / t / 1e9;
}

// 256 MiB that a kernel may have changed, into ordinary host memory.
double download(const Bench& b) {
    const size_t bytes = scaled(256 * MiB);
    std::vector<uint32_t> data(bytes / 4), got(bytes / 4);
    std::iota(data.begin(), data.end(), 0);
    auto x = b.buffer(bytes, CL_MEM_COPY_HOST_PTR, data.data());
    double t = b.download_seconds(x, got.data(), bytes, 5);
    data[0] = 6;
    EXPECT(got == data);
    return double(bytes) / t / 1e9;
}

// 256 MiB to and from a mapped CL_MEM_ALLOC_HOST_PTR buffer, which is how programs ask for pinned memory.
void mapped_transfers(const Bench& b, const std::string&) {
    const size_t bytes = scaled(256 * MiB), words = bytes / 4;
    const Queue& queue = b.queues[0];
    const Memory pinned = b.buffer(bytes, CL_MEM_ALLOC_HOST_PTR), x = b.buffer(bytes);
    auto* host = static_cast<uint32_t*>(CL_CREATE(clEnqueueMapBuffer, queue, pinned, CL_TRUE,
                                                  CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, nullptr, nullptr));
    std::iota(host, host + words, 0);
    const double up = b.upload_seconds(x, host, bytes, 5);
    std::memset(host, 0, bytes);
    const double down = b.download_seconds(x, host, bytes, 5);
    EXPECT(host[0] == 7);
    for (size_t i = 1; i < words; ++i) EXPECT(host[i] == i);
    CL(clEnqueueUnmapMemObject(queue, pinned, host, 0, nullptr, nullptr));
    CL(clFinish(queue));
    report("mapped_upload", bytes / up / 1e9, "GB/s");
    report("mapped_download", bytes / down / 1e9, "GB/s");
}

// The host and a kernel take turns to add one to the first word of 64 MiB.
double map_and_unmap(const Bench& b) {
    const size_t bytes = scaled(64 * MiB);
    const Queue& queue = b.queues[0];
    const Memory x = b.zeroed(bytes);
    const Kernel touch = b.add_anywhere(x, 1);
    uint32_t expected = 0;
    const auto on_host = [&] {
        auto* words = static_cast<uint32_t*>(CL_CREATE(clEnqueueMapBuffer, queue, x, CL_TRUE,
                                                       CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, nullptr, nullptr));
        EXPECT(words[0]++ == expected);
        CL(clEnqueueUnmapMemObject(queue, x, words, 0, nullptr, nullptr));
        launch(queue, touch, 1);
        CL(clFinish(queue));
        expected += 2;
    };
    return median_seconds(21, on_host) * 1e3;
}

void transfers_by_size(const Bench& b, const std::string&) {
    for (size_t bytes = KiB; bytes <= scaled(64 * MiB); bytes *= 4) {
        const auto runs = int(std::clamp<size_t>(scaled(32 * MiB) / bytes, 5, 101));
        std::vector<uint32_t> data(bytes / 4), got(bytes / 4);
        std::iota(data.begin(), data.end(), 0);
        const Memory x = b.buffer(bytes);
        const double up = b.upload_seconds(x, data.data(), bytes, runs);
        const double down = b.download_seconds(x, got.data(), bytes, runs);
        data[0] = runs + 2;
        EXPECT(got == data);
        report("upload_" + std::to_string(bytes), double(bytes) / up / 1e9, "GB/s");
        report("download_" + std::to_string(bytes), double(bytes) / down / 1e9, "GB/s");
    }
}

// 32 queues with one long kernel of a single item each, which a GPU runs side by side.
double many_queues(const Bench& b) {
    const uint32_t count = 32, rounds = uint32_t(scaled(2000000));
    const Kernel churn = kernel_of(b.code, "churn");
    std::vector<Queue> queues;
    std::vector<Memory> results;
    for (uint32_t q = 0; q < count; ++q) {
        queues.push_back(b.queue(b.devices[0]));
        results.push_back(b.buffer(4));
    }
    const double t = median_seconds(3, [&] {
        for (uint32_t q = 0; q < count; ++q) {
            set_args(churn, results[q], q, rounds);
            launch(queues[q], churn, 1);
            CL(clFlush(queues[q]));
        }
        for (const Queue& queue : queues) CL(clFinish(queue));
    });
    for (uint32_t q = 0; q < count; ++q) EXPECT(read<uint32_t>(queues[q], results[q], 1)[0] == churned(q, rounds));
    return t * 1e3;
}

// round_trip while another thread writes 1 GiB through another queue of the same device.
double round_trip_beside_transfer(const Bench& b) {
    const std::vector<uint32_t> data(scaled(GiB) / 4, 5);
    const Queue other = b.queue(b.devices[0]);
    const Memory x = b.zeroed(4), large = b.buffer(scaled(GiB));
    const Kernel touch = kernel_of(b.code, "add");
    set_args(touch, large, 1u);
    set_args(b.add, x, 1u);
    const auto transfer = [&] {
        write(other, large, data);
        launch(other, touch, 1);
        CL(clFinish(other));
    };
    transfer();
    std::vector<double> times;
    for (auto busy = std::async(std::launch::async, transfer); busy.valid();) {
        times.push_back(seconds_of([&] {
            launch(b.queues[0], b.add, 1);
            CL(clFinish(b.queues[0]));
        }));
        if (busy.wait_for(std::chrono::seconds(0)) == std::future_status::ready) busy.get();
    }
    EXPECT(read<uint32_t>(b.queues[0], x, 1)[0] == times.size());
    EXPECT(read<uint32_t>(other, large, 1)[0] == 6 && read<uint32_t>(other, large, 1, data.size() - 1)[0] == 5);
    return median(times) * 1e6;
}

}  // namespace

Workloads one_device_workloads() {
    return {
        {"round_trip", 1, single(round_trip, "us")},
        {"stream", 1, single(stream, "us/kernel")},
        {"kernel_then_read", 1, single(kernel_then_read, "us")},
        {"upload", 1, single(upload, "GB/s")},
        {"download", 1, single(download, "GB/s")},
        {"mapped_transfers", 1, mapped_transfers, Workload::on_request},
        {"map_and_unmap", 1, single(map_and_unmap, "ms"), Workload::on_request},
        {"transfers_by_size", 1, transfers_by_size, Workload::on_request},
        {"many_queues", 1, single(many_queues, "ms"), Workload::on_request},
        {"round_trip_beside_transfer", 1, single(round_trip_beside_transfer, "us"), Workload::on_request},
    };
}

}  // namespace bench
