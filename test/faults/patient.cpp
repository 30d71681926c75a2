// The OpenCL program that faults are done to. It prints "ready" when the moment for the fault has come, checks what it
// sees from then on, and ends with status 0 only if that is what docs/failures.md promises.
#include <CL/cl_ext_flotilla.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <functional>
#include <future>
#include <iostream>
#include <map>
#include <thread>

#include "app.hpp"

namespace {

using app::Event;
using app::expect;
using app::Memory;
using Action = std::function<void()>;
using Values = std::vector<cl_uint>;

constexpr size_t small = 16 * app::KiB;  // elements
constexpr size_t large = 2 * app::MiB;   // enough for many chunks to be in flight

const char* const source = R"(
kernel void add(global uint* x, uint n) { x[get_global_id(0)] += n; }
kernel void sum(global uint* x, global const uint* y) { x[get_global_id(0)] += y[get_global_id(0)]; }
kernel void spin(volatile global uint* x, ulong rounds) { for (ulong i = 0; i < rounds; ++i) x[0] = i; }
kernel void crash(global uint* x, ulong address) { *(volatile global uint*)address = x[0]; }
kernel void overflow(global uint* x, ulong step) {
    volatile uint deep[1 << 26];
    for (long i = (1 << 26) - 1; i >= 0; i -= step) deep[i] = x[0];
    x[1] = deep[x[2]];
}
kernel void peek(global uint* sum, volatile global const uchar* x, long size) { *sum = x[-64] + x[-1] + x[size + 63]; })";

void announce(const std::string& state) { std::cout << state << std::endl; }

bool input_has_ended() {
    pollfd input{STDIN_FILENO, POLLIN, 0};
    return poll(&input, 1, 0) > 0;
}

bool fails(const Action& action) {
    try {
        action();
        return false;
    } catch (const app::Error&) {
        return true;
    }
}

bool failed(const Event& event) {
    return clWaitForEvents(1, event.address()) != CL_SUCCESS &&
           app::info<cl_int>(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS) < 0;
}

cl_int status_by_callback(const Event& event) {
    const auto told = [](cl_event, cl_int status, void* promise) {
        std::unique_ptr<std::promise<cl_int>>(static_cast<std::promise<cl_int>*>(promise))->set_value(status);
    };
    auto promise = std::make_unique<std::promise<cl_int>>();
    std::future<cl_int> status = promise->get_future();
    CL(clSetEventCallback(event, CL_COMPLETE, told, promise.release()));
    return status.get();
}

// Faults strike the second device.
class Patient {
public:
    Patient() {
        const auto notify = [](const char* message, const void*, size_t, void*) {
            announce(std::string("callback: ") + message);
        };
        cluster_.context = app::Context(
            CL_CREATE(clCreateContext, nullptr, cl_uint(cluster_.size()), cluster_.devices.data(), notify, nullptr));
        for (size_t i = 0; i < cluster_.size(); ++i) cluster_.queues[i] = cluster_.queue(cluster_.devices[i]);
        program_ = cluster_.program(source);
    }

    // The activity must end in an error, after which all that did not need the victim must work.
    void lose_a_device(const std::string& name) {
        const Memory checkpointed = made_on(victim, 10), sole = made_on(victim, 20), elsewhere = made_on(last(), 30);
        CL(extensions().clEnqueuePlaceBufferFLOTILLA(queue(0), checkpointed, 0, small * sizeof(cl_uint), 1,
                                                     &cluster_.devices[last()], 0, 0, nullptr, nullptr));
        Values words(large, 39);
        const Memory unmapped = over(words);
        launch(victim, "add", large, {}, unmapped, 1U);
        cluster_.finish();
        expect(fails([&] { keep_doing(name, [] { return false; }); }), "the activity did not fail");
        expect(!available(victim) && available(0) && available(last()), "the wrong devices are available");
        for (size_t i = 0; i < cluster_.size(); ++i) clFinish(queue(i));

        expect(holds(checkpointed, 10) && holds(elsewhere, 30), "a surviving copy is wrong");
        app::wait({launch(0, "add", large, {}, unmapped, 1U)});
        expect(words == Values(large, 41), "the host's memory did not outlive the device that wrote it");
        expect(fails([&] { app::read<cl_uint>(queue(0), sole, small); }), "lost bytes were read");
        const Memory derived = made_on(0, 0);
        expect(failed(launch(0, "sum", small, {}, derived, sole)), "a kernel read lost bytes");
        expect(fails([&] { app::read<cl_uint>(queue(0), derived, 1); }), "the result of a failed kernel was read");

        app::write(queue(0), sole, Values(small / 2, 21));
        expect(app::read<cl_uint>(queue(last()), sole, small / 2) == Values(small / 2, 21), "a healed half is wrong");
        expect(fails([&] { app::read<cl_uint>(queue(0), sole, 1, small / 2); }), "a lost half was read");
        app::write(queue(0), sole, Values(small / 2, 21), small / 2);
        app::wait({launch(last(), "sum", small, {}, sole, checkpointed)});
        expect(holds(sole, 31), "a healed buffer is wrong");
        expect(fails([&] { made_on(victim, 1); }), "a lost device ran a kernel");
    }

    void lose_the_host(const std::string& name) {
        const Memory buffer = made_on(0, 1);
        expect(fails([&] { keep_doing(name, [] { return false; }); }), "the activity did not fail");
        for (size_t i = 0; i < cluster_.size(); ++i)
            expect(!available(i) && clFinish(queue(i)) != CL_SUCCESS, "a device outlived the host rank");
        expect(fails([&] { app::read<cl_uint>(queue(0), buffer, 1); }), "a read succeeded");
        expect(fails([&] { made_on(0, 1); }), "a kernel ran");
        expect(fails([&] { cluster_.program("kernel void late() {}"); }), "a program was built");
    }

    void work(const std::string& name) { keep_doing(name, input_has_ended); }

    void run_long_kernel(double seconds) {
        const Memory buffer = made_on(victim, 0);
        double taken = 0;
        for (double rounds = 1e6; taken < seconds; rounds *= std::min(30.0, 1.3 * seconds / taken)) {
            const double start = app::now();
            const Event kernel = launch(victim, "spin", 1, {}, buffer, cl_ulong(rounds));
            app::wait({kernel});
            taken = app::now() - start;
        }
    }

    // Gives a device minutes of independent kernels, and leaves when standard input ends.
    void hog() {
        cluster_.queues[victim] = cluster_.queue(cluster_.devices[victim], CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        const Memory buffer = made_on(victim, 0);
        std::vector<Event> kernels;
        for (size_t i = 0; i < 20'000; ++i)
            kernels.push_back(launch(victim, "spin", 1, {}, buffer, cl_ulong{10'000'000}));
        app::wait({kernels.front()});
        announce("ready");
        std::cin.get();
        const auto status =
            app::info<cl_int>(clGetEventInfo, kernels[kernels.size() / 2], CL_EVENT_COMMAND_EXECUTION_STATUS);
        expect(status > CL_COMPLETE, "the others had to wait for the hog");
    }

    void exit_with_commands_pending(bool abruptly) {
        static Values target(large);
        const Memory buffer = cluster_.buffer_of(target);
        const Event gate = cluster_.user_event();
        Event before;
        for (size_t i = 0; i < 8; ++i) before = launch(i % cluster_.size(), "add", large, {before}, buffer, 1U);
        CL(clEnqueueReadBuffer(queue(0), buffer, CL_FALSE, 0, large * sizeof(cl_uint), target.data(), 1,
                               before.address(), nullptr));
        launch(victim, "add", large, {gate}, buffer, 1U);
        cluster_.flush();
        if (abruptly) _exit(0);
        std::exit(0);
    }

    // The child can use nothing of its parent's and spoils nothing. It lives until standard input ends.
    void fork_child() {
        const Memory buffer = made_on(victim, 5, large);
        const Event pending = launch(0, "add", large, {}, buffer, 1U);
        for (const bool stays : {false, true}) {
            const pid_t child = fork();
            if (child == 0) {
                const bool refused = fails([&] { made_on(0, 1); }) && clFinish(queue(0)) != CL_SUCCESS;
                if (stays) std::cin.get();
                std::exit(refused ? 0 : 1);
            }
            int status = 0;
            expect(stays || (waitpid(child, &status, 0) == child && status == 0), "the child's calls did not fail");
        }
        app::wait({pending});
        expect(holds(buffer, 6, large), "the parent's result is wrong");
    }

    void fail_commands() {
        const Memory first = made_on(0, 1), second = made_on(victim, 2), third = made_on(victim, 3);
        const Event gate = cluster_.user_event();
        const Event gated = launch(victim, "sum", small, {gate}, second, first);
        const Event dependant = launch(0, "add", small, {gated}, third, 1U);
        CL(clSetUserEventStatus(gate, CL_OUT_OF_RESOURCES));
        expect(failed(gated) && failed(dependant), "a command ran behind a failed user event");
        size_t copied = 0;
        CL(extensions().clGetBufferResidencyFLOTILLA(first, 0, small * sizeof(cl_uint), cluster_.devices[victim],
                                                     &copied));
        expect(copied == 0, "a copy that was never made is claimed");

        const Memory huge = too_large();
        expect(fails([&] { app::wait({launch(victim, "sum", small, {}, second, huge)}); }), "too much was allocated");

        app::wait({launch(victim, "sum", small, {}, second, first)});
        expect(holds(first, 1) && holds(second, 3) && holds(third, 3), "a failed command changed its buffers");

        Values words(small, 4);
        const Memory unmapped = over(words);
        app::wait({launch(victim, "add", small, {}, unmapped, 1U)});
        words.assign(small, 6);
        expect(failed(refuse_late(unmapped)) && words == Values(small, 6), "a refusal changed the host's memory");
        app::wait({launch(0, "add", small, {}, unmapped, 1U)});
        expect(words == Values(small, 7), "the host's changes were lost after a refusal");
    }

    // Each way of hearing of a refusal counts, and nothing that was made of the old bytes is read before.
    void miss_refusals() {
        const Memory bystander = made_on(0, 7);
        const auto read_status = [&](const Memory& buffer, cl_bool blocking = CL_TRUE) {
            static Values target(small);
            return clEnqueueReadBuffer(queue(0), buffer, blocking, 0, small * sizeof(cl_uint), target.data(), 0,
                                       nullptr, nullptr);
        };
        const auto is_error = [](cl_int status) { return status == CL_MEM_OBJECT_ALLOCATION_FAILURE; };
        using Way = std::function<bool(const Memory&, const Event&)>;
        const std::map<std::string, Way> ways{
            {"a read", [&](auto& output, auto&) { return is_error(read_status(output)); }},
            {"a read that does not block",
             [&](auto& output, auto&) { return read_status(output, CL_FALSE) == 0 && is_error(clFinish(queue(0))); }},
            {"a map",
             [&](auto& output, auto&) {
                 cl_int status = CL_SUCCESS;
                 clEnqueueMapBuffer(queue(0), output, CL_TRUE, CL_MAP_READ, 0, 4, 0, nullptr, nullptr, &status);
                 return is_error(status);
             }},
            {"a read of what was made of it",
             [&](auto& output, auto&) {
                 const Memory copied = made_on(0, 0), computed = made_on(0, 0);
                 CL(clEnqueueCopyBuffer(queue(0), output, copied, 0, 0, 4, 0, nullptr, nullptr));
                 launch(0, "sum", small, {}, computed, copied);
                 return is_error(read_status(computed));
             }},
            {"clFinish", [&](auto&, auto&) { return is_error(clFinish(queue(victim))); }},
            {"clWaitForEvents", [&](auto&, auto& event) { return clWaitForEvents(1, event.address()) != CL_SUCCESS; }},
            {"its status",
             [&](auto&, auto& event) {
                 return is_error(app::info<cl_int>(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS));
             }},
            {"its callback", [&](auto&, auto& event) { return is_error(status_by_callback(event)); }}};
        for (const auto& [name, hears] : ways) {
            announce(name);
            const Memory output = made_on(victim, 2);
            const Event refused = refuse_late(output);
            expect(holds(bystander, 7), "another buffer could not be read");
            expect(hears(output, refused), "that did not tell of the refusal");
            expect(holds(output, 2), "the old bytes could not be read afterwards");
            expect(clFinish(queue(0)) == 0 && clFinish(queue(victim)) == 0, "it was told again");
        }

        const Memory output = made_on(victim, 2);
        refuse_late(output);
        app::write(queue(0), output, Values(small, 3));
        expect(holds(output, 3), "bytes that were overwritten could not be read");
        expect(is_error(clFinish(queue(victim))), "clFinish did not tell of the refusal");
    }

    // While it waits for standard input to end, the victim's rank is left with less than 256 MiB.
    void starve() {
        const Memory output = made_on(victim, 1), checkpointed = made_on(victim, 2), written = made_on(0, 3);
        CL(extensions().clEnqueuePlaceBufferFLOTILLA(queue(0), checkpointed, 0, small * sizeof(cl_uint), 1,
                                                     &cluster_.devices[0], 0, 0, nullptr, nullptr));
        app::wait({launch(victim, "sum", small, {}, output, written)});
        cluster_.finish();
        announce("ready");
        std::cin.get();

        const Memory input = cluster_.buffer(256 * app::MiB);
        const Event starved = launch(victim, "sum", small, {}, output, input);
        const Event kernel = launch(victim, "add", small, {starved}, checkpointed, 1U);
        const Values news(small, 9);
        Event write;
        CL(clEnqueueWriteBuffer(queue(0), written, CL_FALSE, 0, small * sizeof(cl_uint), news.data(), 1,
                                starved.address(), write.out()));
        expect(failed(starved) && failed(kernel) && failed(write), "a command ran without its memory or its event");
        expect(holds(output, 4) && holds(checkpointed, 2) && holds(written, 3), "a command changed its buffers");
        size_t kept = 0;
        CL(extensions().clGetBufferResidencyFLOTILLA(checkpointed, 0, small * sizeof(cl_uint), cluster_.devices[0],
                                                     &kept));
        expect(kept == small * sizeof(cl_uint), "the checkpoint is gone");
    }

    // Waits in a read behind a kernel behind a user event, until standard input ends.
    void wait_for_user_event() {
        const Memory buffer = made_on(0, 1);
        const Event gate = cluster_.user_event();
        launch(0, "add", small, {gate}, buffer, 1U);
        const auto opener = std::async(std::launch::async, [&] {
            announce("ready");
            std::cin.get();
            clSetUserEventStatus(gate, CL_COMPLETE);
        });
        expect(holds(buffer, 2), "the result is wrong");
    }

    void pass_limits() {
        const Event event = cluster_.user_event();
        CL(clSetUserEventStatus(event, CL_COMPLETE));
        const std::vector<cl_event> events(app::MiB + 1, event);
        CL(clEnqueueMarkerWithWaitList(queue(0), 100'000, events.data(), nullptr));
        expect(clEnqueueMarkerWithWaitList(queue(0), cl_uint(events.size()), events.data(), nullptr) != CL_SUCCESS,
               "a wait list above the limit was taken");
        const std::string piece(app::MiB, ' ');
        std::vector<const char*> pieces(257, piece.c_str());
        const auto build = [&] {
            const app::Program program(
                CL_CREATE(clCreateProgramWithSource, cluster_.context, cl_uint(pieces.size()), pieces.data(), nullptr));
            CL(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr));
        };
        expect(fails(build), "a source above the limit was taken");
        expect(holds(made_on(0, 1), 1), "the result is wrong");
    }

    // What lies beside a buffer is a matter of chance, so there are many, and none is released.
    void load_beyond_edges() {
        const Memory sum = made_on(0, 0);
        std::vector<Memory> buffers;
        const auto peek = [&](const Memory& buffer, size_t size) {
            buffers.push_back(buffer);
            app::wait({launch(0, "peek", 1, {}, sum, buffer, cl_long(size))});
        };
        for (size_t size = 128; size <= 8 * app::MiB; size *= 2) {
            peek(cluster_.buffer(size), size);
            const Memory mapped(CL_CREATE(clCreateBuffer, cluster_.context, CL_MEM_ALLOC_HOST_PTR, size, nullptr));
            void* bytes =
                CL_CREATE(clEnqueueMapBuffer, queue(0), mapped, CL_TRUE, CL_MAP_WRITE, 0, size, 0, nullptr, nullptr);
            CL(clEnqueueUnmapMemObject(queue(0), mapped, bytes, 0, nullptr, nullptr));
            peek(mapped, size);
            void* svm = clSVMAlloc(cluster_.context, CL_MEM_READ_WRITE, size, 0);
            if (svm != nullptr)
                peek(Memory(CL_CREATE(clCreateBuffer, cluster_.context, CL_MEM_USE_HOST_PTR, size, svm)), size);
        }
    }

    // New buffers must not show what others left in memory.
    void look_for_leftovers() {
        for (size_t i = 0; i < cluster_.size(); ++i) {
            const Memory buffer = cluster_.buffer(large * sizeof(cl_uint));
            app::wait({launch(i, "add", large, {}, buffer, 0U)});
            expect(holds(buffer, 0, large), "a new buffer holds old bytes");
        }
    }

private:
    static constexpr size_t victim = 1;

    size_t last() const { return cluster_.size() - 1; }
    cl_command_queue queue(size_t device) const { return cluster_.queues.at(device); }

    cl_functions_flotilla extensions() const {
        cl_functions_flotilla functions{};
        CL(clLoadFunctionsFLOTILLA(cluster_.platform, &functions));
        return functions;
    }

    bool available(size_t device) const {
        return app::info<cl_bool>(clGetDeviceInfo, cluster_.devices[device], CL_DEVICE_AVAILABLE) == CL_TRUE;
    }

    template <class... Args>
    Event launch(size_t device, const char* name, size_t items, const app::Waits& after, const Args&... args) const {
        const app::Kernel kernel = app::kernel_of(program_, name);
        app::set_args(kernel, args...);
        Event done;
        app::launch(queue(device), kernel, items, after, done.out());
        return done;
    }

    // A buffer whose only copy is on that device.
    Memory made_on(size_t device, cl_uint value, size_t count = small) const {
        Memory buffer = cluster_.buffer_of(Values(count));
        app::wait({launch(device, "add", count, {}, buffer, value)});
        return buffer;
    }

    Memory over(Values& words) const {
        return cluster_.buffer(words.size() * sizeof(cl_uint), CL_MEM_USE_HOST_PTR, words.data());
    }

    Memory too_large() const {
        const auto largest = app::info<cl_ulong>(clGetDeviceInfo, cluster_.devices[0], CL_DEVICE_MAX_MEM_ALLOC_SIZE);
        const std::array<cl_mem_properties, 3> spanning{CL_MEM_SPANNING_FLOTILLA, CL_TRUE, 0};
        return Memory(
            CL_CREATE(clCreateBufferWithProperties, cluster_.context, spanning.data(), 0, 8 * largest, nullptr));
    }

    // A launch that is held back turns out not to fit. It has completed, and no call has said how.
    Event refuse_late(const Memory& output) const {
        const Event gate = cluster_.user_event();
        Event refused = launch(victim, "sum", small, {gate}, output, too_large()), behind;
        CL(clSetUserEventStatus(gate, CL_COMPLETE));
        CL(clEnqueueMarkerWithWaitList(queue(victim), 0, nullptr, behind.out()));
        app::wait({behind});
        return refused;
    }

    bool holds(const Memory& buffer, cl_uint value, size_t count = small) const {
        return app::read<cl_uint>(queue(0), buffer, count) == Values(count, value);
    }

    void keep_doing(const std::string& name, const std::function<bool()>& enough) {
        const std::map<std::string, Action> endless{{"kernel", [&] { wait_behind("spin", ~cl_ulong{0}); }},
                                                    {"crash", [&] { wait_behind("crash", 8); }},
                                                    {"overflow", [&] { wait_behind("overflow", 64); }},
                                                    {"build", [&] { build_with_slow_header(); }}};
        if (endless.contains(name)) return endless.at(name)();

        const Memory buffer = made_on(victim, 0, large);
        cl_uint value = 0;
        const std::map<std::string, Action> rounds{
            {"idle", [&] { idle(); }},
            {"upload",
             [&] {
                 app::write(queue(victim), buffer, Values(large, ++value));
                 CL(clFinish(queue(victim)));
             }},
            {"download", [&] { expect(holds(buffer, 0, large), "a download is wrong"); }},
            {"migration", [&] { migrate(buffer, value += 2); }},
            {"flood", [&] { flood(buffer); }},
            {"collective", [&] { all_reduce(++value); }}};
        const Action& round = rounds.at(name);
        round();
        announce("ready");
        while (!enough()) round();
    }

    void idle() const {
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        if (!available(victim)) throw app::Error(CL_DEVICE_NOT_AVAILABLE, "waiting");
    }

    void wait_behind(const char* kernel, cl_ulong argument) const {
        const Memory buffer = made_on(victim, 0), other = made_on(0, 0);
        const Event running = launch(victim, kernel, 1, {}, buffer, argument);
        const Event dependant = launch(0, "add", small, {running}, other, 1U);
        cluster_.flush();
        announce("ready");
        expect(failed(dependant) && failed(running), "a lost kernel or its dependant did not fail");
        app::wait({running});
    }

    // The test makes slow.h a named pipe. A macro hides it from all but the compiler.
    void build_with_slow_header() const {
        const std::string text = "#define HEADER \"" + std::filesystem::absolute("slow.h").string() +
                                 "\"\n#include HEADER\nkernel void empty() {}";
        const app::Program program = cluster_.unbuilt_program(text.c_str());
        announce("ready");
        CL(clBuildProgram(program, 1, &cluster_.devices[victim], "", nullptr, nullptr));
    }

    void migrate(const Memory& buffer, cl_uint result) const {
        const Event there = launch(0, "add", large, {}, buffer, 1U);
        app::wait({launch(victim, "add", large, {there}, buffer, 1U)});
        for (const size_t at : {size_t{0}, large / 2, large - 1})
            expect(app::read<cl_uint>(queue(victim), buffer, 1, at)[0] == result, "a migration is wrong");
    }

    // Each copy from the first device is a message of its own, and there are more than MPI has buffers for.
    void flood(const Memory& target) const {
        constexpr size_t copies = 1024, size = large * sizeof(cl_uint) / copies;
        const Memory origin = made_on(0, 1, large);
        for (size_t i = 0; i < copies; ++i) {
            CL(clEnqueueCopyBuffer(queue(victim), origin, target, i * size, i * size, size, 0, nullptr, nullptr));
            CL(clFlush(queue(victim)));
            std::this_thread::sleep_for(std::chrono::microseconds(200));
        }
        CL(clFinish(queue(victim)));
    }

    void all_reduce(cl_uint value) const {
        constexpr size_t count = large / 4;
        std::vector<Memory> buffers;
        std::vector<cl_buffer_at_flotilla> places;
        for (size_t i = 0; i < cluster_.size(); ++i)
            places.push_back({buffers.emplace_back(made_on(i, value, count)), 0});
        const std::vector<cl_command_queue> queues(cluster_.queues.begin(), cluster_.queues.end());
        Event done;
        for (size_t round = 0; round < 8; ++round, value *= cl_uint(queues.size()))
            CL(extensions().clEnqueueAllReduceBufferFLOTILLA(
                cl_uint(queues.size()), queues.data(), nullptr, places.data(), places.data(), count,
                CL_ELEMENT_UINT_FLOTILLA, CL_REDUCE_SUM_FLOTILLA, 0, nullptr, done.out()));
        app::wait({done});
        expect(holds(buffers[0], value, count), "an all-reduce is wrong");
    }

    app::Cluster cluster_;
    app::Program program_;
};

void suffer(const app::Arguments& arguments) {
    Patient patient;
    const std::string detail = arguments.text(1, "");
    const std::map<std::string, Action> scenarios{
        {"lose-device", [&] { patient.lose_a_device(detail); }},
        {"lose-host", [&] { patient.lose_the_host(detail); }},
        {"work", [&] { patient.work(detail); }},
        {"long-kernel", [&] { patient.run_long_kernel(std::stod(detail)); }},
        {"exit", [&] { patient.exit_with_commands_pending(detail == "abruptly"); }},
        {"hog", [&] { patient.hog(); }},
        {"fork", [&] { patient.fork_child(); }},
        {"fail-commands", [&] { patient.fail_commands(); }},
        {"miss-refusals", [&] { patient.miss_refusals(); }},
        {"starve", [&] { patient.starve(); }},
        {"user-event", [&] { patient.wait_for_user_event(); }},
        {"edges", [&] { patient.load_beyond_edges(); }},
        {"limits", [&] { patient.pass_limits(); }},
        {"leftovers", [&] { patient.look_for_leftovers(); }}};
    scenarios.at(arguments.text(0, ""))();
    announce("passed");
}

}  // namespace

int main(int argc, char** argv) { return app::run(argc, argv, "faults-patient SCENARIO [ACTIVITY]", suffer); }
