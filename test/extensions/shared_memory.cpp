// Shared allocations behave as a plain array does.
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <fstream>

#include "extended_rig.hpp"

namespace flotilla::testing {
namespace {

// Not a whole number of blocks or pages.
constexpr size_t shared_words = 300'007;

sigjmp_buf before_fault;
struct sigaction handler_below;
std::atomic<int> faults_passed_down;

void catch_fault(int, siginfo_t*, void*) { siglongjmp(before_fault, 1); }

void pass_fault_down(int signal, siginfo_t* details, void* context) {
    ++faults_passed_down;
    handler_below.sa_sigaction(signal, details, context);
}

struct sigaction install_handler(void (*handler)(int, siginfo_t*, void*)) {
    struct sigaction action {};
    struct sigaction before {};
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGSEGV, &action, &before);
    return before;
}

bool reading_faults(const volatile void* address) {
    if (sigsetjmp(before_fault, 1) != 0) return true;
    static_cast<void>(*static_cast<const volatile char*>(address));
    return false;
}

}  // namespace

TEST_CASE_METHOD(ExtendedRig, "random host and kernel accesses match a plain array", "[shared]") {
    const size_t seed = GENERATE(range<size_t>(0, number_from_environment("FLOTILLA_TEST_SEEDS", 3)));
    CAPTURE(seed);
    random.seed(seed);
    const SharedWords shared(*this, shared_words);
    cl_uint* const words = shared;
    Words plain(shared_words);
    const Memory other = buffer(shared_words * sizeof(cl_uint));
    const Kernel add = add_kernel();
    const size_t unit = sub_buffer_alignment(*this) / sizeof(cl_uint);

    for (int turn = 0; turn < 120; ++turn) {
        const size_t first = random() % shared_words;
        const size_t count = 1 + random() % std::min<size_t>(shared_words - first, random() % 2 ? 100 : shared_words);
        const size_t bytes = count * sizeof(cl_uint);
        const auto n = cl_uint(random());
        cl_command_queue on = queues[random() % size()];
        const auto add_to_plain = [&] {
            for (size_t i = first; i < first + count; ++i) plain[i] += n;
        };
        switch (random() % 7) {
            case 0:
                REQUIRE(std::equal(words + first, words + first + count, &plain[first]));
                break;
            case 1:
                for (size_t i = first; i < first + count; ++i) words[i] = plain[i] = n + cl_uint(i);
                break;
            case 2:
                for (size_t i = first + count; i-- > first;) words[i] += n;
                add_to_plain();
                break;
            case 3:
                CL(fl.clSetKernelArgSharedFLOTILLA(add, 0, words + first / unit * unit));
                if (random() % 2)
                    CL(fl.clSetKernelArgAccessFLOTILLA(add, 0, CL_ACCESS_READ_WRITE_FLOTILLA,
                                                       first % unit * sizeof(cl_uint), bytes));
                CL(add_run(on, add, first % unit, count, n));
                add_to_plain();
                break;
            case 4:
                shared.add(on, first, count, n);
                add_to_plain();
                break;
            case 5:
                CL(clEnqueueWriteBuffer(on, other, CL_FALSE, 0, bytes, words + first, NO_EVENTS));
                CL(clEnqueueReadBuffer(on, other, CL_FALSE, 0, bytes, words, NO_EVENTS));
                std::memmove(plain.data(), &plain[first], bytes);
                break;
            default:
                CL(fl.clSharedTouchFLOTILLA(context, words + first, bytes, CL_ACCESS_OVERWRITE_FLOTILLA));
                std::fill_n(words + first, count, n);
                std::fill_n(&plain[first], count, n);
        }
        CL(clFinish(on));
    }
    CHECK(same_bits(shared.copy(), plain));
}

TEST_CASE_METHOD(ExtendedRig, "threads that share blocks lose no write", "[shared]") {
    const SharedWords shared(*this, shared_words);
    cl_uint* const words = shared;
    constexpr size_t threads = 4, rounds = 5;
    for (size_t round = 0; round < rounds; ++round) {
        shared.add(round % 2 ? a : b, 0, shared_words, 1);
        CL(clFinish(round % 2 ? a : b));
        std::vector<std::thread> running;
        for (size_t t = 0; t < threads; ++t)
            running.emplace_back([=] {
                for (size_t i = t; i < shared_words; i += threads) words[i] += 10;
            });
        for (std::thread& thread : running) thread.join();
    }
    CHECK(same_bits(shared.copy(), Words(shared_words, 11 * rounds)));
}

TEST_CASE_METHOD(ExtendedRig, "a kernel behind a user event sees what was written before it was set", "[shared]") {
    const SharedWords shared(*this, 10);
    const Event gate = user_event();
    shared.add(b, 0, 10, 1, {gate});
    std::fill_n(&shared[0], 10, 5);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CL(clFinish(b));
    CHECK(shared.copy() == Words(10, 6));
}

TEST_CASE_METHOD(ExtendedRig, "callbacks and other OpenCL calls may touch an allocation", "[shared]") {
    const SharedWords shared(*this, shared_words);
    shared.add(b, 0, shared_words, 7);
    Event marker;
    CL(clEnqueueMarker(b, marker.out()));
    static std::atomic<cl_uint> seen;
    const auto look = [](cl_event, cl_int, void* words) { seen = *static_cast<cl_uint*>(words); };
    CL(clSetEventCallback(marker, CL_COMPLETE, look, shared));
    CHECK(eventually([] { return seen == 7; }));
    CHECK(same_bits(contents(a, buffer_of(&shared[0], shared_words)), Words(shared_words, 7)));

    const size_t origin[] = {0, 0, 0}, region[] = {4, 2, 1};
    CL(clEnqueueReadBufferRect(a, buffer_of(Words{1, 2}), CL_TRUE, origin, origin, region, 0, 0, 8, 0, shared,
                               NO_EVENTS));
    CHECK(Words(&shared[0], &shared[4]) == Words{1, 7, 2, 7});

    const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT8};
    const Memory image(CL_CREATE(clCreateImage2D, context, 0, &format, 4, 2, 0, nullptr));
    CL(clEnqueueWriteImage(b, image, CL_FALSE, origin, region, 0, 0, shared, NO_EVENTS));
    CL(clEnqueueReadImage(b, image, CL_TRUE, origin, region, 0, 0, &shared[100], NO_EVENTS));
    CHECK(Words(&shared[100], &shared[104]) == Words{1, 7, 2, 7});
}

TEST_CASE_METHOD(ExtendedRig, "a system call takes bytes that were touched for it", "[shared]") {
    const SharedWords shared(*this, shared_words);
    constexpr size_t half = shared_words / 2, bytes = half * sizeof(cl_uint);
    const int file = memfd_create("words", 0);
    shared.add(b, 0, half, 3);
    CL(clFinish(b));
    CHECK((pwrite(file, shared, bytes, 0) == -1 && errno == EFAULT));
    CL(fl.clSharedTouchFLOTILLA(context, shared, bytes, CL_ACCESS_READ_FLOTILLA));
    CHECK(pwrite(file, shared, bytes, 0) == ssize_t(bytes));
    CL(fl.clSharedTouchFLOTILLA(context, &shared[half + 1], bytes, CL_ACCESS_OVERWRITE_FLOTILLA));
    CHECK(pread(file, &shared[half + 1], bytes, 0) == ssize_t(bytes));
    close(file);
    shared.add(a, 0, shared_words, 1);
    CL(clFinish(a));
    Words expected(shared_words, 4);
    expected[half] = 1;
    CHECK(same_bits(shared.copy(), expected));
}

TEST_CASE_METHOD(ExtendedRig, "a real fault reaches each of the program's handlers once", "[shared]") {
    void* forbidden = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const struct sigaction original = install_handler(catch_fault);
    const void* freed = nullptr;
    {
        const SharedWords shared(*this, shared_words);
        CHECK_FALSE(reading_faults(shared));
        CHECK(reading_faults(forbidden));

        handler_below = install_handler(pass_fault_down);
        shared.add(b, 0, 1, 1);
        CL(clFinish(b));
        CHECK(shared[0] == 1);
        CHECK(reading_faults(forbidden));
        CHECK(faults_passed_down == 1);
        freed = shared;
    }
    CHECK(reading_faults(freed));
    sigaction(SIGSEGV, &original, nullptr);
    munmap(forbidden, 1);
}

TEST_CASE_METHOD(ExtendedRig, "with no handler of its own, a process dies of a real fault", "[shared]") {
    struct sigaction original {};
    sigaction(SIGSEGV, nullptr, &original);
    std::signal(SIGSEGV, SIG_DFL);
    const SharedWords shared(*this, 1);
    shared[0] = 1;
    // A child has none of its parent's allocations.
    const pid_t child = fork();
    if (child == 0) _exit(int(*static_cast<volatile cl_uint*>(shared)));
    int status = 0;
    waitpid(child, &status, 0);
    CHECK((WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV));
    sigaction(SIGSEGV, &original, nullptr);
}

TEST_CASE_METHOD(ExtendedRig, "bytes whose kernel failed are never read, until they are overwritten", "[.][checked]") {
    const struct sigaction original = install_handler(catch_fault);
    const SharedWords shared(*this, shared_words);
    const size_t bytes = shared_words * sizeof(cl_uint);
    const Kernel add = add_kernel();
    CL(fl.clSetKernelArgSharedFLOTILLA(add, 0, shared));
    CL(fl.clSetKernelArgAccessFLOTILLA(add, 0, CL_ACCESS_READ_WRITE_FLOTILLA, 256 * KiB, 4));
    CL(add_run(b, add, 0, 1, 1));
    CHECK(clFinish(b) != CL_SUCCESS);

    const size_t spoiled = 256 * KiB / sizeof(cl_uint);
    CHECK(same_bits(Words(&shared[1], &shared[spoiled]), Words(spoiled - 1)));
    CHECK(reading_faults(&shared[spoiled]));
    CHECK(fl.clSharedTouchFLOTILLA(context, shared, bytes, CL_ACCESS_READ_FLOTILLA) != CL_SUCCESS);
    CL(fl.clSharedTouchFLOTILLA(context, shared, bytes, CL_ACCESS_OVERWRITE_FLOTILLA));
    std::fill_n(&shared[0], shared_words, 1);
    shared.add(a, 0, shared_words, 1);
    CL(clFinish(a));
    CHECK(same_bits(shared.copy(), Words(shared_words, 2)));
    sigaction(SIGSEGV, &original, nullptr);
}

TEST_CASE("a program with no shared allocation keeps its handler", "[.][unshared]") {
    struct sigaction before {};
    struct sigaction after {};
    sigaction(SIGSEGV, nullptr, &before);
    ExtendedRig rig;
    const Memory x = rig.buffer_of(Words{1});
    CL(rig.add_to(rig.b, x, 1));
    CHECK(Rig::contents(rig.b, x) == Words{2});
    sigaction(SIGSEGV, nullptr, &after);
    CHECK(before.sa_handler == after.sa_handler);
}

TEST_CASE_METHOD(ExtendedRig, "touching every other block does not use up the process's mappings", "[shared]") {
    constexpr size_t stride = 64 * KiB / sizeof(cl_uint), touches = 3000;
    const SharedWords shared(*this, stride * touches);
    for (size_t i = 0; i < touches; ++i) shared[i * stride] = cl_uint(i);
    size_t wrong = 0;
    for (size_t i = 0; i < touches; ++i) wrong += shared[i * stride] != i;
    CHECK(wrong == 0);
    size_t mappings = 0;
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) mappings += line.find("flotilla-shared") != std::string::npos;
    CHECK(mappings < 4200);
}

}  // namespace flotilla::testing
