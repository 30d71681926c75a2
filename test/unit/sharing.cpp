#include "host/rank/sharing.hpp"

#include <numeric>

#include "catch.hpp"
#include "dice.hpp"
#include "runtime/base/error.hpp"

namespace flotilla::test {

TEST_CASE("a job gets the devices on which it should finish first, or waits for room") {
    std::vector<control::DeviceState> devices{{.capacity = 100, .speed = 1}, {.capacity = 100, .speed = 4}};
    CHECK(choose_devices(devices, {.devices = 1}) == std::vector{DeviceId{1}});
    devices[1].jobs = 4;
    CHECK(choose_devices(devices, {.devices = 1}) == std::vector{DeviceId{0}});
    devices[0].used = devices[1].used = 60;
    CHECK(!choose_devices(devices, {.devices = 1, .memory = 50}));
    CHECK_THROWS_AS(choose_devices(devices, {.devices = 1, .memory = 101}), Error);
    CHECK_THROWS_AS(choose_devices(devices, {.devices = 3}), Error);
}

TEST_CASE("a device that was disturbed while it was measured counts as fast as its equals") {
    const auto device = [](const char* name, cl_uint compute_units) {
        DeviceFacts facts{.name = name};
        facts.set_answer(CL_DEVICE_MAX_COMPUTE_UNITS, compute_units);
        return facts;
    };
    CHECK(level_speeds({device("cpu", 4), device("gpu", 4), device("cpu", 1), device("cpu", 4)}, {3, 90, 2, 8}) ==
          std::vector<double>{8, 90, 2, 8});
}

TEST_CASE("leases fit the device, and a greedy client leaves the others their part") {
    const uint64_t seed = GENERATE(range(1, 200));
    CAPTURE(seed);
    Dice dice(seed);
    constexpr uint64_t capacity = 1_GiB;
    std::vector<Tenant> tenants(dice.between(1, 8));
    const uint64_t fair = capacity / tenants.size();
    for (Tenant& tenant : tenants) tenant.used = dice.below(dice.one_in(3) ? capacity : fair);
    const std::vector<uint64_t> leases = divide_memory(capacity, tenants);
    CHECK(std::accumulate(leases.begin(), leases.end(), uint64_t{0}) <= capacity);
    for (size_t i = 0; i < tenants.size(); ++i) CHECK(leases[i] >= std::min(fair, 2 * tenants[i].used));
}

TEST_CASE("a client that waits for room comes before those that only hold it, and after reservations") {
    using Leases = std::vector<uint64_t>;
    CHECK(divide_memory(64, {{.used = 56}, {.needed = 56}}) == Leases{8, 56});
    CHECK(divide_memory(64, {{.used = 56, .reserved = 16}, {.needed = 56}}) == Leases{16, 48});
    CHECK(divide_memory(64, {{.needed = 40}, {.needed = 40}}) == Leases{40, 24});
}

}  // namespace flotilla::test
