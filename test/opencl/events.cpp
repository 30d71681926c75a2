// Events, callbacks, barriers and profiling across devices, and from many threads.
#include <atomic>
#include <future>

#include "opencl.hpp"

namespace flotilla::testing {

TEST_CASE_METHOD(Rig, "a command behind an unset user event does not hold up one that shares its buffer", "[events]") {
    const Queue other = queue(GENERATE(true, false) ? device_a : device_b);
    const Memory x = buffer_of(Words{1});
    const Event gate = user_event();
    const Event held = apply(a, "add", x, 100u, {gate});
    const Event independent = apply(other, "set", x, 5u);
    const bool completed = eventually([&] { return status_of(independent) == CL_COMPLETE; });
    CHECK(status_of(held) > CL_RUNNING);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    REQUIRE(completed);
    CHECK(contents(a, x) == Words{105});
}

TEST_CASE_METHOD(Rig, "an event callback releases a command on another device", "[events]") {
    struct Relay {
        Event gate;
        std::atomic<int> calls{0};
    } relay{user_event()};
    const Memory x = buffer_of(Words{0});
    const Event second = apply(b, "add", x, 2u, {relay.gate});
    const Event first = apply(a, "set", x, 40u);
    const auto release = [](cl_event, cl_int status, void* data) {
        auto& given = *static_cast<Relay*>(data);
        const Event gate = given.gate;
        ++given.calls;
        clSetUserEventStatus(gate, status);
    };
    CL(clSetEventCallback(first, CL_COMPLETE, release, &relay));
    wait({second});
    CHECK(contents(a, x) == Words{42});
    CHECK(relay.calls == 1);
}

TEST_CASE_METHOD(Rig, "a callback for each status fires once, also on an event that is already complete", "[events]") {
    static std::atomic<int> calls[3];
    for (auto& count : calls) count = 0;
    const bool late = GENERATE(false, true);
    const Event gate = user_event();
    const Event done = apply(b, "set", buffer(4), 1u, {gate});
    const auto finish_it = [&] {
        CL(clSetUserEventStatus(gate, CL_COMPLETE));
        wait({done});
    };
    if (late) finish_it();
    for (cl_int status : {CL_SUBMITTED, CL_RUNNING, CL_COMPLETE})
        CL(clSetEventCallback(
            done, status, [](cl_event, cl_int, void* count) { ++*static_cast<std::atomic<int>*>(count); },
            &calls[status]));
    if (!late) finish_it();
    CHECK(eventually([] { return calls[0] == 1 && calls[1] == 1 && calls[2] == 1; }));
}

TEST_CASE_METHOD(Rig, "a failed user event fails its dependants and nothing else", "[events]") {
    const Memory x = buffer_of(Words{1}), y = buffer_of(Words{1});
    const Event gate = user_event();
    const Event direct = apply(a, "set", x, 2u, {gate});
    const Event indirect = apply(b, "set", x, 3u, {direct});
    const Queue bystander = queue(device_b);
    apply(bystander, "add", y, 1u);
    CL(clSetUserEventStatus(gate, -1234));
    CHECK(clWaitForEvents(1, indirect.address()) == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    CHECK(status_of(direct) < 0);
    CHECK(status_of(indirect) < 0);
    CHECK(contents(bystander, x) == Words{1});
    CHECK(contents(bystander, y) == Words{2});
}

TEST_CASE_METHOD(Rig, "in an out-of-order queue a barrier holds later commands and a marker does not", "[events]") {
    const Queue loose = queue(device_b, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    const Memory x = buffer_of(Words{0}), y = buffer_of(Words{0});
    const Event gate = user_event();
    Event marker;
    apply(loose, "set", x, 7u, {gate});
    CL(clEnqueueMarkerWithWaitList(loose, 0, nullptr, marker.out()));
    const Event past_marker = apply(loose, "set", y, 1u);
    CHECK(eventually([&] { return status_of(past_marker) == CL_COMPLETE; }));
    CHECK(status_of(marker) > CL_COMPLETE);

    CL(clEnqueueBarrierWithWaitList(loose, 0, nullptr, nullptr));
    const Event past_barrier = apply(loose, "add_from", y, x);
    CHECK(status_of(past_barrier) > CL_RUNNING);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CL(clFinish(loose));
    CHECK(status_of(marker) == CL_COMPLETE);
    CHECK(contents(a, y) == Words{8});
}

TEST_CASE_METHOD(Rig, "profiling times are in order along a chain across devices", "[events]") {
    std::vector<Queue> timed;
    for (cl_device_id device : devices) timed.push_back(queue(device, CL_QUEUE_PROFILING_ENABLE));
    Words host(1024, 0);
    const Memory x = buffer_of(host), y = buffer(4096);
    std::vector<Event> chain;
    for (size_t i = 0; i < 60; ++i) {
        const Queue& on = timed[i % size()];
        const Waits after = chain.empty() ? Waits{} : Waits{chain.back()};
        Event done;
        if (i % 5 == 1) CL(clEnqueueCopyBuffer(on, x, y, 0, 0, 4096, after.count(), after.list(), done.out()));
        else if (i % 10 == 2)
            CL(clEnqueueReadBuffer(on, y, CL_FALSE, 0, 4096, host.data(), after.count(), after.list(), done.out()));
        else if (i % 10 == 3)
            CL(clEnqueueWriteBuffer(on, x, CL_FALSE, 0, 4096, host.data(), after.count(), after.list(), done.out()));
        else if (i % 10 == 7) CL(clEnqueueMarkerWithWaitList(on, after.count(), after.list(), done.out()));
        else done = apply(on, "add", x, 1u, after);
        CL(clFlush(on));
        chain.push_back(done);
    }
    wait(chain);

    cl_ulong previous_end = 0;
    for (size_t i = 0; i < chain.size(); ++i) {
        const auto time = [&](cl_profiling_info name) {
            return info<cl_ulong>(clGetEventProfilingInfo, chain[i], name);
        };
        CAPTURE(i);
        CHECK(time(CL_PROFILING_COMMAND_QUEUED) > 0);
        CHECK(time(CL_PROFILING_COMMAND_QUEUED) <= time(CL_PROFILING_COMMAND_SUBMIT));
        CHECK(time(CL_PROFILING_COMMAND_SUBMIT) <= time(CL_PROFILING_COMMAND_START));
        CHECK(time(CL_PROFILING_COMMAND_START) <= time(CL_PROFILING_COMMAND_END));
        CHECK(previous_end <= time(CL_PROFILING_COMMAND_START));
        previous_end = time(CL_PROFILING_COMMAND_END);
    }
}

TEST_CASE_METHOD(Rig, "many threads share queues, a program and a table", "[events]") {
    constexpr cl_uint rounds = 40;
    const Memory table = buffer_of(Words(64, 3)), total = buffer_of(Words{0});
    const auto work = [&](size_t thread) {
        const Memory mine = buffer_of(Words(64, 0));
        Event previous;
        for (size_t round = 0; round < rounds; ++round) {
            previous = apply(queues[(thread + round) % size()], "add_from", mine, table, {previous});
            apply(b, "add", total, 1u);
        }
        wait({previous});
        return contents(a, mine);
    };
    std::vector<std::future<Words>> threads;
    for (size_t thread = 0; thread < 8; ++thread) threads.push_back(std::async(std::launch::async, work, thread));
    for (auto& thread : threads) CHECK(thread.get() == Words(64, 3 * rounds));
    CHECK(contents(b, total) == Words{8 * rounds});
}

TEST_CASE_METHOD(Rig, "a thread blocked in a read is released by another thread's user event", "[events]") {
    const Memory x = buffer_of(Words{1});
    const Event gate = user_event();
    apply(b, "add", x, 1u, {gate});
    auto reader = std::async(std::launch::async, [&] { return contents(b, x); });
    CHECK(reader.wait_for(std::chrono::milliseconds(20)) == std::future_status::timeout);
    CHECK(contents(a, buffer_of(Words{4})) == Words{4});
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(reader.get() == Words{2});
}

}  // namespace flotilla::testing
