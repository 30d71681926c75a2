// What the one device is made of, and what it reports.
#include "catch.hpp"
#include "host/objects/one_device.hpp"

namespace flotilla::api {
namespace {

DeviceFacts made_up_device(cl_device_type type, const char* machine, const char* hardware, cl_uint units,
                           cl_ulong capacity = 80_GiB) {
    DeviceFacts facts{.machine = machine, .kind = std::to_string(type), .type = type, .capacity = capacity};
    facts.max_allocation = capacity / 4;
    facts.set_answer(CL_DEVICE_MAX_COMPUTE_UNITS, units);
    facts.set_answer(CL_DEVICE_GLOBAL_MEM_SIZE, capacity);
    facts.hardware = {hardware, 80_GiB};
    return facts;
}

cl_uint units_of(const Composition& one) { return one.facts.native<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS); }

TEST_CASE("the one device takes the stronger kind, and counts a shared GPU once", "[composition]") {
    const std::vector devices{
        made_up_device(CL_DEVICE_TYPE_CPU, "a", "cpu", 128), made_up_device(CL_DEVICE_TYPE_GPU, "a", "first", 100),
        made_up_device(CL_DEVICE_TYPE_GPU, "a", "first", 100), made_up_device(CL_DEVICE_TYPE_GPU, "a", "second", 100),
        made_up_device(CL_DEVICE_TYPE_GPU, "b", "first", 100)};
    const Composition usual = compose(devices, {});
    CHECK(usual.members == std::vector{DeviceId{1}, DeviceId{2}, DeviceId{3}, DeviceId{4}});
    CHECK(units_of(usual) == 100);
    CHECK(usual.memory == 240_GiB);
    CHECK(usual.facts.max_allocation == 20_GiB);
    const Composition other = compose(devices, {.sum_units = true, .sum_memory = true});
    CHECK(units_of(other) == 300);
    CHECK(other.facts.max_allocation == 240_GiB);
    CHECK(other.facts.native<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE) == 240_GiB);
}

TEST_CASE("ranks on one CPU add up their cores, and their memory as far as the machine has it", "[composition]") {
    for (const auto& [each, all] : {std::pair{1_GiB, 2_GiB}, {50_GiB, 80_GiB}}) {
        const std::vector devices{made_up_device(CL_DEVICE_TYPE_CPU, "a", "cpu", 4, each),
                                  made_up_device(CL_DEVICE_TYPE_CPU, "a", "cpu", 1, each)};
        CHECK(units_of(compose(devices, {.sum_units = true})) == 5);
        CHECK(units_of(compose(devices, {})) == 1);
        CHECK(compose(devices, {}).memory == all);
    }
}

TEST_CASE("a constant buffer or an image buffer fits the smallest member", "[composition]") {
    std::vector devices{made_up_device(CL_DEVICE_TYPE_GPU, "a", "first", 100),
                        made_up_device(CL_DEVICE_TYPE_GPU, "b", "first", 100, 4_GiB)};
    for (DeviceFacts& device : devices) {
        device.set_answer<cl_ulong>(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE, device.max_allocation);
        device.set_answer<size_t>(CL_DEVICE_IMAGE_MAX_BUFFER_SIZE, device.max_allocation);
    }
    for (const bool sum_memory : {false, true}) {
        const DeviceFacts one = compose(devices, {.sum_memory = sum_memory}).facts;
        CHECK(one.native<cl_ulong>(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE) == 1_GiB);
        CHECK(one.native<size_t>(CL_DEVICE_IMAGE_MAX_BUFFER_SIZE) == 1_GiB);
    }
}

}  // namespace
}  // namespace flotilla::api
