// Programs that do something with their own process which a native driver allows. test_guest.py runs them.
#include <CL/cl_ext_flotilla.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cwchar>
#include <fstream>
#include <functional>
#include <future>
#include <iostream>
#include <iterator>
#include <map>
#include <numeric>

#include "app.hpp"

namespace {

using namespace app;
using Words = std::vector<cl_uint>;

const char* const add_source = "kernel void add(global uint* x, uint n) { x[get_global_id(0)] += n; }";
const char* const say_source = R"(kernel void say(int who, int n) { printf("%d says %d\n", who, n); })";

// Large enough for every way of moving bytes to come into play.
constexpr size_t many = MiB;

void add_on_each_device(const Cluster& cluster) {
    const Kernel add = kernel_of(cluster.program(add_source), "add");
    const Memory x = cluster.buffer_of(Words(many, 100));
    set_args(add, x, 1U);
    Event last;
    for (const Queue& queue : cluster.queues) {
        const Event before = last;
        launch(queue, add, many, {before}, last.out());
    }
    wait({last});
    expect(read<cl_uint>(cluster.queues[0], x, many) == Words(many, 100 + cluster.size()), "the sums are wrong");
}

pid_t start_child(const std::function<void()>& work) {
    const pid_t child = fork();
    if (child != 0) return child;
    work();
    std::exit(0);
}

void await_child(pid_t child) {
    int status = 0;
    expect(waitpid(child, &status, 0) == child && status == 0, "a child failed");
}

void await_callback(const Cluster& cluster) {
    std::promise<void> called;
    Event marker;
    CL(clEnqueueMarkerWithWaitList(cluster.queues[0], 0, nullptr, marker.out()));
    const auto keep = [](cl_event, cl_int, void* promise) { static_cast<std::promise<void>*>(promise)->set_value(); };
    CL(clSetEventCallback(marker, CL_COMPLETE, keep, &called));
    called.get_future().wait();
}

void fork_workers() {
    cl_device_id device = nullptr;
    CL(clGetDeviceIDs(platforms()[0], CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    const auto work = [&] {
        expect(info<cl_bool>(clGetDeviceInfo, device, CL_DEVICE_AVAILABLE) == CL_TRUE, "the device is not available");
        const Cluster cluster;
        add_on_each_device(cluster);
        await_callback(cluster);
    };
    const auto work_as_daemon = [&] {
        for (int descriptor = 3; descriptor < 256; ++descriptor) close(descriptor);
        await_child(start_child(work));
    };
    const std::array children{start_child(work), start_child(work_as_daemon)};
    work();
    for (const pid_t child : children) await_child(child);
}

void write_in_child() {
    const Cluster cluster;
    const Memory x = cluster.buffer(many * sizeof(cl_uint), CL_MEM_ALLOC_HOST_PTR);
    write(cluster.queues[0], x, Words(many, 7));
    auto* mapped =
        static_cast<cl_uint*>(CL_CREATE(clEnqueueMapBuffer, cluster.queues[0], x, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE,
                                        0, many * sizeof(cl_uint), 0, nullptr, nullptr));
    const auto holds = [&](cl_uint value) { return Words(mapped, mapped + many) == Words(many, value); };
    await_child(start_child([&] {
        expect(holds(7), "the child did not inherit the bytes");
        std::fill_n(mapped, many, 8);
        await_child(start_child([&] { expect(holds(8), "the grandchild did not inherit the bytes"); }));
    }));
    expect(holds(7), "the child wrote to its parent's memory");
    std::array<int, 2> written{};
    expect(pipe(written.data()) == 0, "there is no pipe");
    const pid_t saver = start_child([&] {
        char word = 0;
        expect(::read(written[0], &word, 1) == 1 && holds(7), "the child saw its parent's later writes");
    });
    std::fill_n(mapped, many, 9);
    expect(::write(written[1], "", 1) == 1, "the pipe is broken");
    await_child(saver);
    CL(clEnqueueUnmapMemObject(cluster.queues[0], x, mapped, 0, nullptr, nullptr));
    cluster.finish();
    expect(read<cl_uint>(cluster.queues.back(), x, many) == Words(many, 9), "the parent's later writes were lost");
}

void limit_file_size() {
    const rlimit none{0, 0};
    expect(setrlimit(RLIMIT_FSIZE, &none) == 0, "cannot set the limit");
    const Cluster cluster;
    add_on_each_device(cluster);
    write_in_child();
    cl_functions_flotilla flotilla{};
    CL(clLoadFunctionsFLOTILLA(cluster.platform, &flotilla));
    auto* shared = static_cast<cl_uint*>(CL_CREATE(flotilla.clSharedAllocFLOTILLA, cluster.context, nullptr, MiB));
    shared[1000] = 1;
}

void close_streams() {
    const int report = dup(STDOUT_FILENO);
    for (int stream = 0; stream <= STDERR_FILENO; ++stream) close(stream);
    const Cluster cluster;
    const Memory pinned = cluster.buffer(MiB, CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR, Words(many).data());
    add_on_each_device(cluster);
    for (int stream = 0; stream <= STDERR_FILENO; ++stream)
        dprintf(report, "%s\n", fcntl(stream, F_GETFD) < 0 ? "closed" : "open");
}

struct Speaker : Cluster {
    Kernel kernel = kernel_of(program(say_source), "say");

    Event say(cl_command_queue queue, int who, int n, const Waits& after = {}) const {
        Event said;
        set_args(kernel, who, n);
        launch(queue, kernel, 1, after, said.out());
        return said;
    }
};

// Two chains that know nothing of each other, each of which goes round the devices.
void print_chains() {
    const Speaker speaker;
    const Event go = speaker.user_event();
    std::vector<Event> ends;
    for (const int who : {0, 1}) {
        std::vector<Queue> queues;
        for (cl_device_id device : speaker.devices) queues.push_back(speaker.queue(device));
        Event last = go;
        for (int n = 0; n < 3000; ++n) last = speaker.say(queues[(n + who) % queues.size()], who, n, {last});
        ends.push_back(last);
    }
    CL(clSetUserEventStatus(go, CL_COMPLETE));
    wait(ends);
}

void print_between(const std::function<void(const char*)>& own) {
    const Speaker speaker;
    own("before");
    wait({speaker.say(speaker.queues.back(), 1, 2)});
    own("after");
}

// Another thread holds the lock for as long as this one waits.
void print_while_locked() {
    const Speaker speaker;
    flockfile(stdout);
    std::async(std::launch::async, [&] { wait({speaker.say(speaker.queues.back(), 1, 2)}); }).get();
    funlockfile(stdout);
}

// Far more than a pipe holds.
void print_without_blocking() {
    fcntl(STDOUT_FILENO, F_SETFL, O_NONBLOCK);
    const Speaker speaker;
    set_args(speaker.kernel, 1, 2);
    launch(speaker.queues.back(), speaker.kernel, 20'000);
    speaker.finish();
}

// Stops for a line of input after each batch.
void keep_tiny_buffers() {
    const Cluster cluster;
    const Kernel add = kernel_of(cluster.program(add_source), "add");
    std::vector<Memory> kept;
    for (const size_t total : {500, 5500}) {
        while (kept.size() < total) {
            set_args(add, kept.emplace_back(cluster.buffer_of(Words(8))), 1U);
            launch(cluster.queues[0], add, 8);
            if (kept.size() % 50 == 0) cluster.finish();
        }
        std::cout << "holding " << total << '\n' << std::flush;
        std::cin.get();
    }
}

void set_driver_variables() {
    setenv("POCL_EXTRA_BUILD_FLAGS", "-DLATE", 1);
    setenv("POCL_AFFINITY", "0", 1);
    setenv("CUDA_CACHE_MAXSIZE", "1000000", 1);
    setenv("CUDA_HOME", "/nowhere", 1);
    platforms();
}

// The flags decide which bytes the kernel touches, and it needs a variant to be split.
void set_build_flags() {
    setenv("POCL_EXTRA_BUILD_FLAGS", "-DMIRRORED", 1);
    const char* const source = R"(
        kernel void copy(global const uint* from, global uint* to) {
            size_t i = get_group_id(0) * get_local_size(0) + get_local_id(0);
        #ifdef MIRRORED
            to[i] = from[get_global_size(0) - 1 - i] + GIVEN;
        #else
            to[i] = from[i];
        #endif
        })";
    const char* const options = "-DGIVEN=1";
    const Cluster cluster;
    const Program built = cluster.program(source, options);
    expect(info_text(clGetProgramBuildInfo, built, cluster.devices[0], CL_PROGRAM_BUILD_OPTIONS) == options,
           "the options are not the program's");
    const Program object = cluster.unbuilt_program(source);
    CL(clCompileProgram(object, 0, nullptr, options, 0, nullptr, nullptr, nullptr, nullptr));
    const Program linked(
        CL_CREATE(clLinkProgram, cluster.context, 0, nullptr, "", 1, object.address(), nullptr, nullptr));

    Words rising(many);
    Words falling(many);
    std::iota(rising.begin(), rising.end(), 0U);
    std::iota(falling.rbegin(), falling.rend(), 1U);
    for (const Program& program : {built, linked}) {
        const Kernel copy = kernel_of(program, "copy");
        const Memory from = cluster.buffer_of(rising);
        const Memory to = cluster.buffer(many * sizeof(cl_uint));
        set_args(copy, from, to);
        launch(cluster.queues.back(), copy, many);
        expect(read<cl_uint>(cluster.queues.back(), to, many) == falling, "the kernel was built without the flags");
    }
}

// Leaves far more commands unsent than the link holds.
void exit_in_flight() {
    const Cluster cluster;
    const Memory x = cluster.buffer(KiB);
    const Event go = cluster.user_event();
    const std::array<char, 128> pattern{};
    for (int i = 0; i < 20'000; ++i)
        CL(clEnqueueFillBuffer(cluster.queues[0], x, pattern.data(), pattern.size(), 0, KiB, 1, go.address(), nullptr));
    CL(clSetUserEventStatus(go, CL_COMPLETE));
    _exit(0);
}

// Takes the middle of the address space, as ThreadSanitizer does, and then uses SVM.
void reserve_addresses() {
    constexpr size_t TiB = MiB * MiB;
    void* const middle = reinterpret_cast<void*>(16 * TiB);  // NOLINT(performance-no-int-to-ptr)
    expect(mmap(middle, 68 * TiB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) == middle,
           "the addresses were not free");
    const Cluster cluster;
    auto* const x = static_cast<cl_uint*>(clSVMAlloc(cluster.context, CL_MEM_READ_WRITE, sizeof(cl_uint), 0));
    expect(x != nullptr, "there is no SVM");
    cl_uint word = 100;
    CL(clEnqueueSVMMemcpy(cluster.queues[0], CL_TRUE, x, &word, sizeof word, 0, nullptr, nullptr));
    const Kernel add = kernel_of(cluster.program(add_source), "add");
    const cl_uint one = 1;
    CL(clSetKernelArgSVMPointer(add, 0, x));
    CL(clSetKernelArg(add, 1, sizeof one, &one));
    launch(cluster.queues[1], add, 1);
    CL(clEnqueueSVMMemcpy(cluster.queues[1], CL_TRUE, &word, x, sizeof word, 0, nullptr, nullptr));
    expect(word == 101, "the sum is wrong");
    clSVMFree(cluster.context, x);
}

// Files a binary under the device's name and the driver's version, and says whether it found one.
void cache_binary() {
    const Cluster cluster;
    cl_device_id device = cluster.devices[0];
    const std::string file = std::to_string(std::hash<std::string>()(
        info_text(clGetDeviceInfo, device, CL_DEVICE_NAME) + info_text(clGetDeviceInfo, device, CL_DRIVER_VERSION)));
    std::ifstream cached(file, std::ios::binary);
    std::vector<unsigned char> binary(std::istreambuf_iterator<char>(cached), {});
    std::puts(binary.empty() ? "miss" : "hit");
    if (binary.empty()) {
        const Program built = cluster.program(add_source);
        binary.resize(info_list<size_t>(clGetProgramInfo, built, CL_PROGRAM_BINARY_SIZES)[0]);
        std::vector<unsigned char*> places(cluster.size());
        places[0] = binary.data();
        CL(clGetProgramInfo(built, CL_PROGRAM_BINARIES, places.size() * sizeof(void*), places.data(), nullptr));
        std::ofstream(file, std::ios::binary) << std::string(binary.begin(), binary.end());
    }
    const size_t size = binary.size();
    const unsigned char* bytes = binary.data();
    const Program loaded(CL_CREATE(clCreateProgramWithBinary, cluster.context, 1, &device, &size, &bytes, nullptr));
    CL(clBuildProgram(loaded, 0, nullptr, "", nullptr, nullptr));
    kernel_of(loaded, "add");
}

void act(const Arguments& arguments) {
    const std::map<std::string, void (*)()> habits{
        {"fork-workers", fork_workers},
        {"write-in-child", write_in_child},
        {"limit-file-size", limit_file_size},
        {"close-streams", close_streams},
        {"print-chains", print_chains},
        {"print-narrow", [] { print_between([](const char* line) { std::puts(line); }); }},
        {"print-wide", [] { print_between([](const char* line) { std::wprintf(L"%s\n", line); }); }},
        {"print-while-locked", print_while_locked},
        {"print-without-blocking", print_without_blocking},
        {"keep-tiny-buffers", keep_tiny_buffers},
        {"set-driver-variables", set_driver_variables},
        {"set-build-flags", set_build_flags},
        {"exit-in-flight", exit_in_flight},
        {"reserve-addresses", reserve_addresses},
        {"cache-binary", cache_binary},
    };
    habits.at(arguments.text(0, ""))();
}

}  // namespace

int main(int argc, char** argv) { return app::run(argc, argv, "HABIT", act); }
