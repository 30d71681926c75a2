#include "host/objects/one_device.hpp"

#include <algorithm>

namespace flotilla::api {
namespace {

// What the devices of one kind have together. Ranks divide a CPU's cores, but share a GPU's units and either's memory.
class KindTotal {
public:
    void add(const DeviceFacts& device) {
        const auto [used, is_first] = memory_.try_emplace({device.machine, device.hardware.identity}, 0);
        used->second = std::min(used->second + device.capacity, std::max(device.hardware.capacity, device.capacity));
        if (is_first || device.is_cpu()) units_ += device.compute_units();
        lanes_ = uint64_t{units_} * device.lanes_per_unit();
    }

    cl_uint units() const { return units_; }
    uint64_t lanes() const { return lanes_; }
    uint64_t memory() const {
        uint64_t sum = 0;
        for (const auto& [hardware, bytes] : memory_) sum += bytes;
        return sum;
    }

private:
    std::map<std::pair<std::string, std::string>, uint64_t> memory_;
    cl_uint units_ = 0;
    uint64_t lanes_ = 0;
};

}  // namespace

Composition compose(std::span<const DeviceFacts> devices, const control::OneDevice& options) {
    std::map<std::string, KindTotal> kinds;
    for (const DeviceFacts& device : devices) kinds[device.kind].add(device);
    const auto lanes_of_kind = [&](const DeviceFacts& device) { return kinds[device.kind].lanes(); };
    Composition made{.facts = *std::ranges::max_element(devices, {}, lanes_of_kind)};
    DeviceFacts& facts = made.facts;
    const KindTotal& total = kinds[facts.kind];
    made.memory = total.memory();

    // A kernel that runs whole may do so on any member.
    for (uint32_t i = 0; i < devices.size(); ++i) {
        if (devices[i].kind != facts.kind) continue;
        made.members.push_back(DeviceId{i});
        facts.capacity = std::min(facts.capacity, devices[i].capacity);
        facts.limit_allocations(std::min(facts.max_allocation, devices[i].max_allocation));
        facts.lower_answer(CL_DEVICE_GLOBAL_MEM_SIZE, devices[i].native<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE));
        facts.lower_answer(CL_DEVICE_MAX_COMPUTE_UNITS, devices[i].compute_units());
    }
    if (options.sum_units) facts.set_answer(CL_DEVICE_MAX_COMPUTE_UNITS, total.units());
    if (options.sum_memory) {
        facts.capacity = facts.max_allocation = made.memory;
        facts.set_answer<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE, made.memory);
    }
    return made;
}

}  // namespace flotilla::api
