// SYCL programs that use USM on the first and the last device of a platform. scripts/sycl builds and runs them, and
// compares what they print with the native driver's.
#include <functional>
#include <iostream>
#include <map>
#include <numeric>
#include <sycl/sycl.hpp>

namespace {

constexpr size_t count = 1 << 20;

struct Devices {
    std::vector<sycl::device> all = sycl::device(sycl::cpu_selector_v).get_platform().get_devices();
    sycl::context context{all};
    sycl::queue first{context, all.front(), sycl::property::queue::in_order()};
    sycl::queue last{context, all.back(), sycl::property::queue::in_order()};
};

uint32_t checksum(const uint32_t* words) {
    return std::accumulate(words, words + count, 0U, [](uint32_t sum, uint32_t word) { return sum * 31 + word; });
}

// Only the last word comes to the host.
uint32_t copy(Devices& devices) {
    auto* x = sycl::malloc_device<uint32_t>(count, devices.first);
    auto* y = sycl::malloc_device<uint32_t>(count, devices.last);
    devices.first.parallel_for(count, [=](size_t i) { x[i] = i * i; }).wait();
    devices.last.copy(x, y, count);
    devices.last.single_task([=] {
        for (size_t i = 1; i < count; ++i) y[i] += 31 * y[i - 1];
    });
    uint32_t result = 0;
    devices.last.copy(y + count - 1, &result, 1).wait();
    sycl::free(x, devices.context);
    sycl::free(y, devices.context);
    return result;
}

uint32_t device_memory(Devices& devices) {
    std::vector<uint32_t> words(count);
    std::iota(words.begin(), words.end(), 0);
    for (sycl::queue* queue : {&devices.first, &devices.last}) {
        auto* x = sycl::malloc_device<uint32_t>(count, *queue);
        queue->copy(words.data(), x, count);
        queue->fill(x + 5, 9U, 1000);
        queue->memset(x + 2001, 1, 7);
        queue->parallel_for(count - 3, [middle = x + 3](size_t i) { middle[i] = middle[i] * 5 + 1; });
        queue->copy(x, words.data(), count).wait();
        sycl::free(x, *queue);
    }
    return checksum(words.data());
}

// The host and both devices take turns.
uint32_t touched_memory(Devices& devices, sycl::usm::alloc kind) {
    auto* x = sycl::malloc<uint32_t>(count, devices.first, kind);
    std::iota(x, x + count, 0);
    for (size_t round = 0; round < 3; ++round) {
        devices.first.prefetch(x, count);
        const sycl::event tripled = devices.first.parallel_for(count, [=](size_t i) { x[i] *= 3; });
        devices.last.parallel_for(count, tripled, [=](size_t i) { x[i] += i; }).wait();
        x[round * 100'000] ^= x[count - 1];
    }
    const uint32_t result = checksum(x);
    sycl::free(x, devices.context);
    return result;
}

// Each node is an allocation of its own, which the kernels know only by a stored pointer.
uint32_t list(Devices& devices) {
    struct Node {
        Node* next;
        uint32_t value;
    };
    Node* head = nullptr;
    for (uint32_t i = 0; i < 100; ++i) {
        const auto kind = i % 2 == 0 ? sycl::usm::alloc::shared : sycl::usm::alloc::host;
        head = new (sycl::malloc<Node>(1, devices.first, kind)) Node{head, i};
    }
    for (sycl::queue* queue : {&devices.first, &devices.last}) {
        queue->single_task([=] {
            for (Node* node = head; node->next != nullptr; node = node->next) node->next->value += 3 * node->value;
        });
        queue->wait();
    }
    uint32_t result = 0;
    while (head != nullptr) {
        result = result * 31 + head->value;
        sycl::free(std::exchange(head, head->next), devices.context);
    }
    return result;
}

uint32_t reduction(Devices& devices) {
    auto* sum = sycl::malloc_shared<uint32_t>(1, devices.last);
    *sum = 7;
    devices.last
        .parallel_for(sycl::range(count), sycl::reduction(sum, sycl::plus<>()),
                      [](sycl::id<1> i, auto& partial) { partial += i * i; })
        .wait();
    const uint32_t result = *sum;
    sycl::free(sum, devices.context);
    return result;
}

}  // namespace

int main(int argc, char** argv) {
    const std::map<std::string, std::function<uint32_t(Devices&)>> programs{
        {"copy", copy},
        {"device", device_memory},
        {"shared", [](Devices& devices) { return touched_memory(devices, sycl::usm::alloc::shared); }},
        {"host", [](Devices& devices) { return touched_memory(devices, sycl::usm::alloc::host); }},
        {"list", list},
        {"reduction", reduction}};
    Devices devices;
    std::cerr << devices.all.size() << " of " << devices.all[0].get_platform().get_info<sycl::info::platform::name>()
              << '\n';
    for (const auto& [name, run] : programs)
        if (argc < 2 || name == argv[1]) std::cout << name << ' ' << run(devices) << std::endl;
}
