#include "host/rank/sharing.hpp"

#include <algorithm>
#include <numeric>

#include "runtime/base/error.hpp"

namespace flotilla {

std::vector<double> level_speeds(const std::vector<DeviceFacts>& devices, std::vector<double> measured) {
    const auto model = [&](size_t i) {
        return std::tuple(devices[i].kind, devices[i].name, devices[i].compute_units());
    };
    std::map<decltype(model(0)), double> best;
    for (size_t i = 0; i < devices.size(); ++i) best[model(i)] = std::max(best[model(i)], measured[i]);
    for (size_t i = 0; i < devices.size(); ++i) measured[i] = best[model(i)];
    return measured;
}

std::optional<std::vector<DeviceId>> choose_devices(const std::vector<control::DeviceState>& devices,
                                                    const control::OpenJob& request) {
    std::vector<DeviceId> ready;
    uint32_t possible = 0;
    uint64_t largest = 0;
    for (uint32_t i = 0; i < devices.size(); ++i) {
        const control::DeviceState& device = devices[i];
        if (device.available) largest = std::max(largest, device.capacity);
        if (!device.available || device.capacity < request.memory) continue;
        ++possible;
        const bool has_room = device.capacity - std::min(device.capacity, device.used) >= request.memory;
        if (has_room && (request.share == 0 || device.jobs < request.share)) ready.push_back(DeviceId{i});
    }
    require(possible > 0 || largest == 0, CL_DEVICE_NOT_FOUND,
            "--memory asks for {} bytes, and the largest device holds {}", request.memory, largest);
    require(possible >= std::max(request.devices, 1U), CL_DEVICE_NOT_FOUND, "there are {} working devices{}, not {}",
            possible, request.memory > 0 ? text(" that hold {} bytes", request.memory) : "",
            std::max(request.devices, 1U));
    const uint32_t count = request.devices == 0 ? possible : request.devices;
    if (ready.size() < count) return std::nullopt;

    // A new job gets its share of a device beside those that are at work there.
    const auto promise = [&](DeviceId id) {
        const control::DeviceState& device = devices[number(id)];
        const double rivals = std::max<double>(device.jobs, device.queued > 0 ? 1 : 0);
        return std::tuple(std::max(device.speed, 1e-9) / (1 + rivals), -static_cast<double>(device.queued),
                          device.capacity - std::min(device.capacity, device.used));
    };
    std::stable_sort(ready.begin(), ready.end(), [&](DeviceId a, DeviceId b) { return promise(a) > promise(b); });
    ready.resize(count);
    std::sort(ready.begin(), ready.end());
    return ready;
}

std::vector<uint64_t> divide_memory(uint64_t capacity, const std::vector<Tenant>& tenants) {
    const uint64_t count = tenants.size();
    std::vector<uint64_t> leases(count);
    uint64_t left = capacity;
    for (size_t i = 0; i < count; ++i) left -= leases[i] = std::min(tenants[i].reserved, left);
    for (size_t i = 0; i < count; ++i) {
        const uint64_t missing = tenants[i].needed - std::min(tenants[i].needed, leases[i]);
        leases[i] += std::min(missing, left);
        left -= std::min(missing, left);
    }

    const std::vector<uint64_t> assured = leases;
    const auto wants = [&](size_t i) {
        const uint64_t demand = 2 * tenants[i].used + capacity / (4 * count);
        return demand - std::min(demand, assured[i]);
    };
    std::vector<size_t> modest_first(count);
    std::iota(modest_first.begin(), modest_first.end(), 0);
    std::sort(modest_first.begin(), modest_first.end(), [&](size_t a, size_t b) { return wants(a) < wants(b); });
    for (size_t served = 0; served < count; ++served) {
        const size_t i = modest_first[served];
        const uint64_t given = std::min(wants(i), left / (count - served));
        leases[i] += given;
        left -= given;
    }
    for (uint64_t& lease : leases) lease += left / count;
    return leases;
}

}  // namespace flotilla
