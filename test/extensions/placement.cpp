// Where bytes live. Cases tagged [capped] need --device-memory 4M, and those tagged [checked] need --check-access.
#include <mutex>
#include <set>

#include "extended_rig.hpp"

namespace flotilla::testing {

constexpr size_t words_per_mib = MiB / sizeof(cl_uint);

TEST_CASE_METHOD(ExtendedRig, "the platform and its devices list the extensions, and say where they are",
                 "[placement]") {
    std::set<cl_uint> ranks;
    for (cl_device_id device : devices) {
        for (const char* name : {"cl_flotilla_placement", "cl_flotilla_collectives", "cl_flotilla_shared_memory"}) {
            CHECK(info_text(clGetPlatformInfo, platform, CL_PLATFORM_EXTENSIONS).find(name) != std::string::npos);
            CHECK(info_text(clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS).find(name) != std::string::npos);
        }
        ranks.insert(info<cl_uint>(clGetDeviceInfo, device, CL_DEVICE_RANK_FLOTILLA));
        CHECK(!info_text(clGetDeviceInfo, device, CL_DEVICE_MACHINE_FLOTILLA).empty());
    }
    CHECK(ranks.size() == size());

    const auto free_memory = [&] { return info<cl_ulong>(clGetDeviceInfo, device_b, CL_DEVICE_FREE_MEMORY_FLOTILLA); };
    const cl_ulong before = free_memory();
    const Memory x = buffer(MiB);
    CL(place(x, {device_b}, CL_PLACE_DISCARD_FLOTILLA));
    CHECK(free_memory() == before - MiB);
}

TEST_CASE_METHOD(ExtendedRig, "a placed range is valid on each device until it is written or moved", "[placement]") {
    const Words input = random_words(3 * words_per_mib + 1);
    const Memory x = buffer_on(a, input);
    Event done;
    CL(fl.clEnqueuePlaceBufferFLOTILLA(a, x, 100, 2 * MiB, cl_uint(size()), devices.data(), 0, 0, nullptr, done.out()));
    CHECK(info<cl_command_type>(clGetEventInfo, done, CL_EVENT_COMMAND_TYPE) == CL_COMMAND_PLACE_BUFFER_FLOTILLA);
    for (cl_device_id device : devices) CHECK(resident(x, device) == (device == device_a ? bytes_in(x) : 2 * MiB));
    CHECK(resident(sub_buffer(x, 2 * MiB, MiB), device_b) == 100);

    CL(place(x, {device_b}, CL_PLACE_MOVE_FLOTILLA));
    for (cl_device_id device : devices) CHECK(resident(x, device) == (device == device_b ? bytes_in(x) : 0));
    CL(add_to(a, x, 1));
    CHECK(resident(x, device_b) == 0);
    CHECK(same_bits(contents(a, x), plus(input, 1)));
}

TEST_CASE_METHOD(ExtendedRig, "an evicted sole copy is kept, unless it is discarded", "[placement]") {
    const Words input = random_words(1000);
    const Memory x = buffer_on(b, input);
    CL(fl.clEnqueueEvictBufferFLOTILLA(b, x, 400, 800, 0, NO_EVENTS));
    CHECK(resident(x, device_b) == 3200);
    CHECK(contents(b, x) == input);
    CL(add_to(b, x, 1));
    CL(fl.clEnqueueEvictBufferFLOTILLA(b, x, 4, 3996, CL_PLACE_DISCARD_FLOTILLA, NO_EVENTS));
    CHECK(resident(x, device_b) == 4);
    CHECK(contents(b, x)[0] == input[0] + 1);
}

TEST_CASE_METHOD(ExtendedRig, "a promise moves only its range, until the argument is set again", "[placement]") {
    Words expected = random_words(1000);
    const Memory x = buffer_on(a, expected);
    const Kernel add = add_kernel();
    set_args(add, x);
    CL(fl.clSetKernelArgAccessFLOTILLA(add, 0, CL_ACCESS_READ_WRITE_FLOTILLA, 40, 80));
    CL(add_run(b, add, 10, 20, 5));
    for (size_t i = 10; i < 30; ++i) expected[i] += 5;
    CHECK(resident(x, device_b) == 80);
    CHECK(resident(x, device_a) == 3920);
    set_args(add, x);
    CL(add_run(b, add, 0, 1000, 1));
    CHECK(resident(x, device_a) == 0);
    CHECK(contents(b, x) == plus(expected, 1));
}

TEST_CASE_METHOD(ExtendedRig, "a full device evicts what was used longest ago, but nothing pinned", "[.][capped]") {
    std::vector<Words> inputs;
    std::vector<Memory> x;
    for (size_t i = 0; i < 6; ++i) x.push_back(buffer_of(inputs.emplace_back(random_words(words_per_mib))));
    const auto on_device = [&] {
        std::string held;
        for (size_t i = 0; i < x.size(); ++i)
            if (resident(x[i], device_a) == MiB) held += std::to_string(i);
        return held;
    };
    CL(place(x[0], {device_a}, CL_PLACE_PIN_FLOTILLA));
    for (const size_t i : {1, 2, 3, 1, 4}) CL(add_to(a, x[i], 1));
    CHECK(on_device() == "0134");
    CL(place(x[0], {device_a}, CL_PLACE_UNPIN_FLOTILLA));
    for (const size_t i : {1, 3, 4, 5}) CL(add_to(a, x[i], 1));
    CHECK(on_device() == "1345");
    const cl_uint added[] = {0, 3, 1, 2, 2, 1};
    for (size_t i = 0; i < x.size(); ++i) CHECK(same_bits(contents(a, x[i]), plus(inputs[i], added[i])));
}

TEST_CASE_METHOD(ExtendedRig, "only a command that cannot fit fails, and the data stays whole", "[.][capped]") {
    const Words input = random_words(2 * words_per_mib);
    const Memory pinned = buffer(3 * MiB), x = buffer_on(b, input);
    CL(place(pinned, {device_a}, CL_PLACE_PIN_FLOTILLA | CL_PLACE_DISCARD_FLOTILLA));
    CHECK(add_to(a, x, 1) == CL_MEM_OBJECT_ALLOCATION_FAILURE);
    CHECK(place(x, {device_b, device_a}) == CL_MEM_OBJECT_ALLOCATION_FAILURE);
    CL(fl.clEnqueueEvictBufferFLOTILLA(a, pinned, 0, 3 * MiB, CL_PLACE_DISCARD_FLOTILLA, NO_EVENTS));
    CL(add_to(a, x, 1));
    CHECK(same_bits(contents(a, x), plus(input, 1)));
}

TEST_CASE_METHOD(ExtendedRig, "a spanning buffer is larger than all devices together", "[.][capped]") {
    const Words input = random_words(12 * words_per_mib);
    CHECK(STATUS_OF(clCreateBuffer, context, 0, 12 * MiB, nullptr) == CL_INVALID_BUFFER_SIZE);
    const Memory x = spanning_buffer(12 * MiB);
    write(a, x, input);
    CHECK(add_to(a, x, 1) == CL_MEM_OBJECT_ALLOCATION_FAILURE);
    for (size_t pass = 0; pass < 2; ++pass) {
        for (size_t tile = 0; tile < 12; ++tile)
            CL(add_to((tile + pass) % 2 ? a : b, sub_buffer(x, tile * MiB, MiB), 1));
        CL(clFinish(a));
        CL(clFinish(b));
    }
    CHECK(resident(x, device_a) <= 4 * MiB);
    CHECK(same_bits(contents(a, x), plus(input, 2)));
}

TEST_CASE_METHOD(ExtendedRig, "a kernel that breaks its promise is named, with the argument", "[.][checked]") {
    static std::mutex mutex;
    static std::string reasons;
    const auto note = [](const char* reason, const void*, size_t, void*) {
        const std::lock_guard lock(mutex);
        reasons += reason;
    };
    context = Context(CL_CREATE(clCreateContext, nullptr, 1, &device_b, note, nullptr));
    const Queue watched = queue(device_b);
    const Memory x = buffer_of(Words(100));
    const Kernel add = kernel_of(program(word_kernels), "add");
    set_args(add, x, 1u);
    CL(fl.clSetKernelArgAccessFLOTILLA(add, 0, CL_ACCESS_READ_WRITE_FLOTILLA, 0, 40));
    wait({run_items(watched, add, 10)});
    const Event broken = run_items(watched, add, 11);
    CHECK(clWaitForEvents(1, broken.address()) == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    CHECK(eventually([&] {
        const std::lock_guard lock(mutex);
        return reasons.find("add") != std::string::npos && reasons.find("byte 40 of argument 0") != std::string::npos;
    }));
}

}  // namespace flotilla::testing
