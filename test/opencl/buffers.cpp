// Buffers and sub-buffers stay coherent, whichever device touches them.
#include <atomic>
#include <numeric>

#include "opencl.hpp"

namespace flotilla::testing {

TEST_CASE_METHOD(Rig, "overlapping sub-buffers written on two devices both reach the parent", "[buffers]") {
    const size_t unit = sub_buffer_alignment(*this), words = unit / 4;
    Words expected(4 * words, 9);
    const Memory parent = buffer_of(expected);
    const Event first = apply(a, "set", sub_buffer(parent, 0, 2 * unit), 1u);
    wait({apply(b, "set", sub_buffer(parent, unit, 2 * unit), 2u, {first})});
    std::fill_n(expected.data(), words, 1);
    std::fill_n(expected.data() + words, 2 * words, 2);
    for (const Queue& reader : queues) CHECK(contents(reader, parent) == expected);
}

TEST_CASE_METHOD(Rig, "sub-buffers that partly overlap on one device are used and released", "[buffers]") {
    const size_t unit = sub_buffer_alignment(*this), words = unit / 4;
    // Each has a size of its own, and there are more than a rank keeps for reuse.
    for (size_t units = 12; units < 100; ++units) {
        Words expected(units * words);
        const Memory parent = buffer_of(expected);
        for (const auto& [first, length] : {std::pair<size_t, size_t>(1, 8), {2, 8}, {3, 1}, {1, 2}}) {
            apply(b, "add", sub_buffer(parent, first * unit, length * unit), 1u);
            for (size_t i = first * words; i < (first + length) * words; ++i) ++expected[i];
        }
        REQUIRE(contents(b, parent) == expected);
    }
}

TEST_CASE_METHOD(Rig, "in a context of one device, a kernel's writes to a read-only buffer are kept", "[buffers]") {
    const Context alone(CL_CREATE(clCreateContext, nullptr, 1, &device_b, nullptr, nullptr));
    const Queue on(CL_CREATE(clCreateCommandQueueWithProperties, alone, device_b, nullptr));
    const char* source = word_kernels;
    const Program own(CL_CREATE(clCreateProgramWithSource, alone, 1, &source, nullptr));
    CL(clBuildProgram(own, 0, nullptr, "", nullptr, nullptr));
    Words first(4, 1);
    const bool filled = GENERATE(false, true);
    const Memory x(CL_CREATE(clCreateBuffer, alone, CL_MEM_READ_ONLY | (filled ? CL_MEM_COPY_HOST_PTR : 0), 16,
                             filled ? first.data() : nullptr));
    const Kernel set = kernel_of(own, "set");
    set_args(set, x, 7u);
    run_items(on, set, 4);
    CHECK(contents(on, x) == Words(4, 7));
}

TEST_CASE_METHOD(Rig, "a map that failed neither changes the buffer nor stands in for a later one", "[buffers]") {
    const Memory x = buffer_of(Words{1});
    wait({apply(b, "add", x, 1u)});
    const auto failed_map = [&](cl_map_flags flags, bool unmapped_meanwhile = false) {
        const Event gate = user_event();
        Event mapped;
        void* pointer = CL_CREATE(clEnqueueMapBuffer, a, x, CL_FALSE, flags, 0, 4, 1, gate.address(), mapped.out());
        if (unmapped_meanwhile) CL(clEnqueueUnmapMemObject(b, x, pointer, 0, nullptr, nullptr));
        CL(clSetUserEventStatus(gate, -1));
        REQUIRE(clWaitForEvents(1, mapped.address()) != CL_SUCCESS);
        return pointer;
    };
    CL(clEnqueueUnmapMemObject(a, x, failed_map(CL_MAP_WRITE), 0, nullptr, nullptr));
    CHECK(contents(a, x) == Words{2});
    failed_map(CL_MAP_WRITE, true);
    CHECK(contents(a, x) == Words{2});

    failed_map(CL_MAP_READ);
    void* pointer = CL_CREATE(clEnqueueMapBuffer, a, x, CL_TRUE, CL_MAP_WRITE, 0, 4, 0, nullptr, nullptr);
    *static_cast<cl_uint*>(pointer) = 10;
    CL(clEnqueueUnmapMemObject(a, x, pointer, 0, nullptr, nullptr));
    CL(clFinish(a));
    wait({apply(b, "add", x, 1u)});
    CHECK(contents(b, x) == Words{11});
}

TEST_CASE_METHOD(Rig, "every device writes its own sub-buffer at the same time", "[buffers]") {
    const size_t slice = 8 * sub_buffer_alignment(*this);
    const Memory parent = buffer(size() * slice);
    Words expected;
    for (size_t d = 0; d < size(); ++d) {
        apply(queues[d], "set", sub_buffer(parent, d * slice, slice), cl_uint(d + 1));
        expected.insert(expected.end(), slice / 4, cl_uint(d + 1));
    }
    finish();
    CHECK(contents(a, parent) == expected);
}

TEST_CASE_METHOD(Rig, "a host-pointer buffer written on one device maps in place through another", "[buffers]") {
    Words host(4096, 1);
    Memory x = buffer(host.size() * 4, CL_MEM_USE_HOST_PTR, host.data());
    wait({apply(b, "add", x, 6u)});
    void* mapped =
        CL_CREATE(clEnqueueMapBuffer, a, x, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 400, 40, 0, nullptr, nullptr);
    REQUIRE(mapped == &host[100]);
    CHECK(Words(&host[100], &host[110]) == Words(10, 7));
    CHECK(info<cl_uint>(clGetMemObjectInfo, x, CL_MEM_MAP_COUNT) == 1);

    host[105] = 50;
    CL(clEnqueueUnmapMemObject(a, x, mapped, 0, nullptr, nullptr));
    CL(clFinish(a));
    apply(b, "add", x, 1u);
    CHECK(read<cl_uint>(b, x, 3, 104) == Words{8, 51, 8});
}

TEST_CASE_METHOD(Rig, "a write sends what an earlier read through another device left in host memory", "[buffers]") {
    const size_t words = GENERATE(size_t{4}, size_t{1} << 19);
    const bool held_back = GENERATE(false, true);
    CAPTURE(words, held_back);
    const Memory from = buffer(words * 4), to = buffer(words * 4);
    const Event gate = held_back ? user_event() : Event();
    Words staging(words, 0);
    Event landed;
    apply(a, "set", from, 77u, {gate});
    CL(clEnqueueReadBuffer(a, from, CL_FALSE, 0, words * 4, staging.data(), 0, nullptr, landed.out()));
    CL(clFlush(a));
    CL(clEnqueueWriteBuffer(b, to, CL_FALSE, 0, words * 4, staging.data(), 1, landed.address(), nullptr));
    if (held_back) CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK((contents(b, to) == Words(words, 77)));
}

TEST_CASE_METHOD(Rig, "unordered kernels on different devices that write the same bytes take turns", "[buffers]") {
    const Memory x = buffer_of(Words(1024, 0));
    for (int round = 0; round < 10; ++round)
        for (const Queue& each : queues) apply(each, "add", x, 1u);
    finish();
    CHECK(contents(a, x) == Words(1024, cl_uint(10 * size())));
}

TEST_CASE_METHOD(Rig, "a kernel that writes part of a write-only buffer keeps the rest", "[buffers]") {
    const Memory x = buffer(16, CL_MEM_WRITE_ONLY);
    write(a, x, Words{1, 2, 3, 4});
    CL(clFinish(a));
    const Kernel set = kernel_of(code, "set");
    set_args(set, x, 9u);
    wait({run_items(b, set, 2)});
    CHECK(contents(a, x) == Words{9, 9, 3, 4});
}

TEST_CASE_METHOD(Rig, "a buffer that was only partly written can be used whole on another device", "[buffers]") {
    const Memory x = buffer(64 * KiB);
    write(a, x, Words{5, 6}, 1000);
    CL(clFinish(a));
    wait({apply(b, "add", x, 10u)});
    const Words all = contents(a, x);
    CHECK(Words(&all[1000], &all[1002]) == Words{15, 16});
}

TEST_CASE_METHOD(Rig, "a copy of a read-only argument is dropped when the original changes", "[buffers]") {
    const Memory table = buffer_of(Words(256, 1)), sum = buffer_of(Words(256, 0));
    const Event first = apply(b, "add_from", sum, table);
    apply(b, "add_from", sum, table, {apply(a, "set", table, 10u, {first})});
    CHECK(contents(b, sum) == Words(256, 11));
}

TEST_CASE_METHOD(Rig, "rectangles whose rows run past their pitch are copied within one buffer", "[buffers]") {
    const size_t pitch = 97, region[] = {82, 3, 1};
    std::vector<uint8_t> expected(80 * pitch);
    std::iota(expected.begin(), expected.end(), 0);
    const Memory x = buffer_of(expected);
    apply(b, "add", x, 0u);  // brings all of it to the device
    for (size_t column = 0; column < pitch; column += 11) {
        const size_t from[] = {column, 41, 0}, to[] = {19, 37, 0};
        CL(clEnqueueCopyBufferRect(b, x, x, from, to, region, pitch, 0, pitch, 0, 0, nullptr, nullptr));
        for (size_t row = 0; row < region[1]; ++row)
            std::copy_n(&expected[(41 + row) * pitch + column], region[0], &expected[(37 + row) * pitch + 19]);
        REQUIRE(read<uint8_t>(b, x, expected.size()) == expected);
    }
}

TEST_CASE_METHOD(Rig, "scattered bytes that one device has changed reach the other, and no others do", "[buffers]") {
    const size_t unit = GENERATE(1, 4);
    std::vector<uint8_t> expected(1 << 16);
    std::iota(expected.begin(), expected.end(), 0);
    const Memory x = buffer_of(expected);
    apply(b, "add", x, 0u);
    CL(clFinish(b));
    for (size_t run = 1, at = 0; run < 100; at += unit * (run % 7 + run + 5), ++run) {
        const auto value = static_cast<uint8_t>(run);
        const size_t size = unit * (1 + run % 5);
        CL(clEnqueueFillBuffer(a, x, &value, 1, at, size, 0, nullptr, nullptr));
        std::fill_n(&expected[at], size, value);
    }
    CL(clFinish(a));
    apply(b, "add", x, 0u);
    CHECK(read<uint8_t>(b, x, expected.size()) == expected);
}

TEST_CASE_METHOD(Rig, "destructor callbacks run last first, once the last command is done", "[buffers]") {
    struct Record {
        std::atomic<int> calls{0}, first_turn{0}, second_turn{0};
    };
    static Record record;
    const Event gate = user_event();
    const Memory sum = buffer_of(Words{1});
    {
        const Memory x = buffer_of(Words{2});
        CL(clSetMemObjectDestructorCallback(
            x, [](cl_mem, void*) { record.first_turn = ++record.calls; }, nullptr));
        CL(clSetMemObjectDestructorCallback(
            x, [](cl_mem, void*) { record.second_turn = ++record.calls; }, nullptr));
        apply(b, "add_from", sum, sub_buffer(x, 0, 4), {gate});
    }
    CHECK(record.calls == 0);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(contents(b, sum) == Words{3});
    REQUIRE(eventually([] { return record.first_turn != 0; }));
    CHECK(record.second_turn == 1);
    CHECK(record.first_turn == 2);
}

TEST_CASE_METHOD(Rig, "a context's destructor callback waits for the objects in it", "[buffers]") {
    static std::atomic<int> calls{0};
    Memory last;
    {
        const Cluster other;
        CL(clSetContextDestructorCallback(
            other.context, [](cl_context, void*) { ++calls; }, nullptr));
        last = other.buffer(4);
    }
    CHECK(calls == 0);
    last = Memory();
    CHECK(eventually([] { return calls == 1; }));
}

TEST_CASE_METHOD(Rig, "a buffer above 4 GiB travels whole", "[.][long]") {
    const size_t bytes = 4 * GiB + 64 * MiB, words = bytes / 4;
    for (cl_device_id device : {device_a, device_b})
        REQUIRE(info<cl_ulong>(clGetDeviceInfo, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE) >= bytes);
    Words host(words);
    std::iota(host.data(), host.data() + words, 0u);
    const Memory x = buffer(bytes);
    write(a, x, host);
    CL(clFinish(a));

    const Kernel add = kernel_of(code, "add");
    set_args(add, x, 0u);
    run_items(b, add, 1);  // takes all of it to the other device
    wait({apply(b, "add", sub_buffer(x, bytes - 4096, 4096), 5u)});
    std::memset(host.data(), 0, bytes);
    CL(clEnqueueReadBuffer(a, x, CL_TRUE, 0, bytes, host.data(), 0, nullptr, nullptr));
    const cl_uint* got = host.data();
    size_t wrong = 0;
    for (size_t i = 0; i < words; ++i) wrong += got[i] != i + (i < words - 1024 ? 0 : 5);
    CHECK(wrong == 0);
}

}  // namespace flotilla::testing
