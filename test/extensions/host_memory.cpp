// Memory that a program uses with no map: that of CL_MEM_USE_HOST_PTR, fine-grained SVM, and host and shared USM. The
// cases run on plain devices and on the one device.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <iostream>

#include "extended_rig.hpp"
#include "opencl.hpp"
#include "pointers.hpp"

namespace flotilla::testing {
namespace {

const char* const host_memory_kernels = R"(
kernel void add(global uint* x, uint n) { x[get_global_id(0)] += n; }
kernel void copy(global uint* to, global const uint* from) { to[get_global_id(0)] = from[get_global_id(0)]; }
kernel void add_to_chosen(global uchar* x, global const uint* where) { x[where[get_global_id(0)]] += 1; }
kernel void copy_chosen(global uint* x, global const uint* where) { x[where[0]] = x[where[1]]; }
kernel void churn(global uint* x, uint rounds) { while (rounds-- > 0) *(volatile global uint*)x += 1; }
kernel void pixels(read_only image2d_t from, write_only image2d_t to) {
    int2 at = (int2)(get_global_id(0), 1);
    write_imageui(to, at, read_imageui(from, at) + 1);
}
)";

enum class HostKind : uint8_t { buffer, svm, host_usm, shared_usm };
constexpr std::array host_kinds{HostKind::buffer, HostKind::svm, HostKind::host_usm, HostKind::shared_usm};
constexpr size_t host_words = 96 * KiB;

// Words of the host, and a buffer that uses them.
struct HostWords {
    std::shared_ptr<cl_uint[]> words;
    size_t count = 0;
    Memory buffer;

    cl_uint& operator[](size_t index) const { return words[ptrdiff_t(index)]; }
    void fill(cl_uint value) const { std::fill_n(words.get(), count, value); }
    bool all_are(cl_uint value) const {
        return same_bits(Words(words.get(), words.get() + count), Words(count, value));
    }
};

struct HostRig : Cluster {
    Program code = shared().second;
    Queue a = queue(devices.front()), b = queue(devices.back());

    HostRig() : Cluster(shared().first) {}

    std::shared_ptr<cl_uint[]> fine_grained(size_t count) const {
        void* made = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, count * sizeof(cl_uint), 0);
        expect(made != nullptr, "clSVMAlloc has failed");
        return {static_cast<cl_uint*>(made), [owner = context](cl_uint* words) { clSVMFree(owner, words); }};
    }

    HostWords words_of(HostKind kind, cl_uint value, size_t count = host_words) const {
        HostWords made{nullptr, count};
        if (kind == HostKind::buffer) made.words.reset(new cl_uint[count]);
        else if (kind == HostKind::svm) made.words = fine_grained(count);
        else
            made.words = allocate<cl_uint>(*this, kind == HostKind::host_usm ? PointerKind::host : PointerKind::shared,
                                           nullptr, count);
        made.buffer = buffer(count * sizeof(cl_uint), CL_MEM_USE_HOST_PTR, made.words.get());
        made.fill(value);
        return made;
    }

    template <class... Args>
    Event run(cl_command_queue on, const char* name, size_t items, const Waits& after, const Args&... args) const {
        const Kernel kernel = kernel_of(code, name);
        set_args(kernel, args...);
        return run_items(on, kernel, items, after);
    }
    Event add(cl_command_queue on, const HostWords& x, cl_uint n, const Waits& after = {}) const {
        return run(on, "add", x.count, after, x.buffer, n);
    }

private:
    static const std::pair<Cluster, Program>& shared() {
        static const auto* const made = [] {
            const Cluster cluster;
            return new std::pair<Cluster, Program>(cluster, cluster.program(host_memory_kernels));
        }();
        return *made;
    }
};

}  // namespace

TEST_CASE_METHOD(HostRig, "the host and kernels take turns with no map", "[host]") {
    const HostWords x = words_of(GENERATE(from_range(host_kinds)), 1);
    Words expected(x.count, 1);
    for (const size_t index : {size_t{0}, x.count / 2, x.count - 1}) {
        const Queue& on = index == 0 ? a : b;
        add(on, x, 10);
        add(on, x, 100);
        CL(clFinish(on));
        expected = plus(expected, 110);
        REQUIRE(std::equal(expected.begin(), expected.end(), x.words.get()));
        x[index] = expected[index] = 7;
    }
    CHECK(same_bits(read<cl_uint>(a, x.buffer, x.count), expected));
}

TEST_CASE_METHOD(HostRig, "whatever reveals a kernel's completion finds its bytes there", "[host]") {
    HostWords x = words_of(GENERATE(HostKind::buffer, HostKind::svm), 1);
    const Memory other = buffer(4);
    const Queue unordered = queue(devices.back(), CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    struct Witness {
        const HostWords& x;
        std::promise<bool> saw;
    } witness{x};
    const Event done = add(b, x, 1);
    SECTION("its event") { wait({done}); }
    SECTION("its status") {
        REQUIRE(eventually([&] { return status_of(done) == CL_COMPLETE; }));
    }
    SECTION("a blocking call on another buffer") { read<cl_uint>(b, other, 1); }
    SECTION("a chain of events through other queues") {
        Event marker;
        CL(clEnqueueMarkerWithWaitList(unordered, 1, done.address(), marker.out()));
        CL(clEnqueueBarrierWithWaitList(a, 1, marker.address(), nullptr));
        CL(clFinish(a));
    }
    SECTION("clFinish after the buffer's release") {
        x.buffer = Memory();
        CL(clFinish(b));
    }
    SECTION("a callback") {
        const auto look = [](cl_event, cl_int, void* data) {
            static_cast<Witness*>(data)->saw.set_value(static_cast<Witness*>(data)->x.all_are(2));
        };
        CL(clSetEventCallback(done, CL_COMPLETE, look, &witness));
        CHECK(witness.saw.get_future().get());
    }
    CHECK(x.all_are(2));
    CHECK(status_of(done) == CL_COMPLETE);
}

TEST_CASE_METHOD(HostRig, "a destructor callback finds the bytes there", "[host]") {
    HostWords x = words_of(HostKind::buffer, 1);
    std::promise<void> destroyed;
    const auto tell = [](cl_mem, void* data) { static_cast<std::promise<void>*>(data)->set_value(); };
    CL(clSetMemObjectDestructorCallback(x.buffer, tell, &destroyed));
    add(b, x, 1);
    x.buffer = Memory();
    destroyed.get_future().get();
    CHECK(x.all_are(2));
}

TEST_CASE_METHOD(HostRig, "a kernel sees what the host writes while it waits for a user event", "[host]") {
    const HostWords x = words_of(GENERATE(from_range(host_kinds)), 1), y = words_of(HostKind::buffer, 1);
    const Event gate = user_event();
    add(b, y, 1, {gate});
    add(b, x, 1);
    x.fill(5);
    y.fill(6);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CL(clFinish(b));
    CHECK((x.all_are(6) && y.all_are(7)));
}

TEST_CASE_METHOD(HostRig, "a kernel sees what the host writes while the one before it runs", "[host]") {
    const HostWords x = words_of(HostKind::buffer, 1, 16);
    const Memory counter = buffer(4);
    for (cl_uint rounds = 1 << 24;; rounds *= 2) {
        x.fill(1);
        const Event before = run(b, "churn", 1, {}, counter, rounds);
        add(b, x, 1);
        x.fill(5);
        const bool in_time = status_of(before) != CL_COMPLETE;
        CL(clFinish(b));
        if (in_time) break;
    }
    CHECK(x.all_are(6));
}

TEST_CASE_METHOD(HostRig, "a kernel changes only the bytes that it writes", "[host]") {
    const HostWords x = words_of(GENERATE(HostKind::buffer, HostKind::shared_usm), 0);
    auto* const bytes = reinterpret_cast<cl_uchar*>(x.words.get());
    const size_t size = x.count * sizeof(cl_uint);
    Words odd;
    for (cl_uint byte = 1; byte < size; byte += 2) odd.push_back(byte);
    const Memory where = buffer_of(odd);
    run(b, "add_to_chosen", odd.size(), {}, x.buffer, where);
    for (size_t byte = 0; byte < size; byte += 2) bytes[byte] = 9;
    CL(clFinish(b));
    const auto pairs = [&](cl_uchar even, cl_uchar other) { return cl_uint(0x10001 * (even + 256 * other)); };
    CHECK(x.all_are(pairs(9, 1)));
    CHECK(same_bits(read<cl_uint>(a, x.buffer, x.count), Words(x.count, pairs(9, 1))));
}

TEST_CASE_METHOD(HostRig, "the host may write between two launches that it does not wait for", "[host]") {
    const HostWords x = words_of(GENERATE(HostKind::buffer, HostKind::svm), 0, 64);
    for (cl_uint i = 0; i < 32; ++i) {
        x[2 * i] = 5;
        run(b, "copy_chosen", 1, {}, x.buffer, buffer_of(Words{2 * i + 1, 2 * i}));
    }
    CL(clFinish(b));
    CHECK(x.all_are(5));
}

TEST_CASE_METHOD(HostRig, "copies, fills, reads and writes use the host's memory too", "[host]") {
    const HostKind kind = GENERATE(HostKind::buffer, HostKind::svm);
    const HostWords x = words_of(kind, 1), y = words_of(kind, 0);
    const size_t bytes = x.count * sizeof(cl_uint), origin = sub_buffer_alignment(*this);
    CL(clEnqueueCopyBuffer(b, x.buffer, y.buffer, 0, 0, bytes, NO_EVENTS));
    CL(clFinish(b));
    CHECK(y.all_are(1));
    y.fill(2);
    CHECK(same_bits(read<cl_uint>(b, y.buffer, y.count), Words(y.count, 2)));
    write(a, y.buffer, Words(y.count, 3));
    CHECK(y.all_are(3));

    const cl_uint four = 4;
    const size_t first = origin / sizeof four;
    CL(clEnqueueFillBuffer(b, sub_buffer(y.buffer, origin, 8), &four, sizeof four, 4, 4, NO_EVENTS));
    y[first + 2] = 5;
    CL(clFinish(b));
    CHECK(Words(&y[first], &y[first + 4]) == Words{3, 4, 5, 3});
}

TEST_CASE_METHOD(HostRig, "commands that reach the same host memory in other ways keep their order", "[host]") {
    const HostWords x = words_of(HostKind::buffer, 1);
    const size_t bytes = x.count * sizeof(cl_uint);
    const Memory plain = buffer_of(Words(x.count, 20));
    add(b, x, 1);
    cl_uint expected = 12;
    SECTION("a read into it") {
        CL(clEnqueueReadBuffer(b, plain, CL_FALSE, 0, bytes, x.words.get(), NO_EVENTS));
        expected = 30;
    }
    SECTION("a write from it") {
        CL(clEnqueueWriteBuffer(b, plain, CL_FALSE, 0, bytes, x.words.get(), NO_EVENTS));
        add(b, x, 0);
        CHECK(same_bits(read<cl_uint>(b, plain, x.count), Words(x.count, 2)));
    }
    SECTION("transfers in place") {
        CL(clEnqueueReadBuffer(b, x.buffer, CL_FALSE, 0, bytes, x.words.get(), NO_EVENTS));
        CL(clEnqueueWriteBuffer(b, x.buffer, CL_FALSE, 0, bytes, x.words.get(), NO_EVENTS));
    }
    SECTION("another buffer") {
        run(b, "add", x.count, {}, buffer(bytes, CL_MEM_USE_HOST_PTR, x.words.get()), 100U);
        expected = 112;
    }
    add(b, x, 10);
    CL(clFinish(b));
    CHECK(x.all_are(expected));
}

TEST_CASE_METHOD(HostRig, "a buffer that was mapped still needs no map", "[host]") {
    const HostWords x = words_of(HostKind::buffer, 0);
    const cl_map_flags flags = GENERATE(CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION);
    void* mapped = CL_CREATE(clEnqueueMapBuffer, a, x.buffer, CL_TRUE, flags, 0, x.count * sizeof(cl_uint), NO_EVENTS);
    CHECK(mapped == x.words.get());
    x.fill(1);
    CL(clEnqueueUnmapMemObject(a, x.buffer, mapped, NO_EVENTS));
    CL(clFinish(a));
    x.fill(2);
    wait({add(b, x, 1)});
    CHECK(x.all_are(3));
}

TEST_CASE_METHOD(HostRig, "an image needs no map, and its padding is left alone", "[host]") {
    constexpr size_t width = 3, height = 2;
    const size_t pitch = GENERATE(size_t{width}, size_t{5});
    Words from(pitch * height), to(pitch * height);
    const auto image_of = [&](Words& pixels) {
        const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT8};
        const cl_image_desc shape{CL_MEM_OBJECT_IMAGE2D, width, height, 0, 0, pitch * sizeof(cl_uint)};
        return Memory(CL_CREATE(clCreateImage, context, CL_MEM_USE_HOST_PTR, &format, &shape, pixels.data()));
    };
    const Memory source = image_of(from), target = image_of(to);
    for (const cl_uint value : {10, 20}) {
        std::ranges::fill(from, value);
        std::ranges::fill(to, 7);
        wait({run(b, "pixels", width, {}, source, target)});
        Words expected(to.size(), 7);
        std::fill_n(&expected[pitch], width, value + 0x01010101);
        CHECK(to == expected);
    }
}

// After some launches that find nothing changed, Linux is asked which pages were written.
TEST_CASE_METHOD(HostRig, "a table that has long been left alone may change in any way", "[host]") {
    constexpr size_t bytes = 512 * KiB, count = bytes / sizeof(cl_uint), index = count / 2;
    const bool shared = GENERATE(false, true);
    const int sharing = MAP_ANONYMOUS | (shared ? MAP_SHARED : MAP_PRIVATE);
    auto* const table = static_cast<cl_uint*>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, sharing, -1, 0));
    std::fill_n(table, count, 1);
    const Memory over = buffer(bytes, CL_MEM_USE_HOST_PTR, table), seen = buffer(bytes);
    const auto look = [&] {
        for (int i = 0; i < 8; ++i) CL(clEnqueueCopyBuffer(b, over, seen, 0, 0, bytes, NO_EVENTS));
        return read<cl_uint>(b, seen, 1, index)[0];
    };
    CHECK(look() == 1);
    table[index] = 2;
    CHECK(look() == 2);
    const int file = memfd_create("word", 0);
    REQUIRE((pwrite(file, table, sizeof *table, 0) > 0 && pread(file, &table[index], sizeof *table, 0) > 0));
    close(file);
    CHECK(look() == 1);
    madvise(table, bytes, MADV_DONTNEED);
    CHECK(look() == (shared ? 1 : 0));
    if (fork() == 0) _exit(int(table[index] = 3));
    ::wait(nullptr);
    CHECK(look() == (shared ? 3 : 0));
    REQUIRE(mmap(table, bytes, PROT_READ | PROT_WRITE, sharing | MAP_FIXED, -1, 0) == table);
    table[index] = 4;
    CHECK(look() == 4);
    munmap(table, bytes);
}

TEST_CASE_METHOD(HostRig, "a result that the host has long only read may change", "[host]") {
    const HostWords x = words_of(GENERATE(HostKind::buffer, HostKind::svm), 0, 256 * KiB);
    Words expected(x.count);
    for (size_t round = 0; round < 12; ++round) {
        const size_t index = std::array{size_t{0}, x.count / 3, x.count - 1}[round / 4];
        if (round % 4 == 3) x[index] = expected[index] = 100;
        wait({add(b, x, 1)});
        expected = plus(expected, 1);
        REQUIRE(std::equal(expected.begin(), expected.end(), x.words.get()));
    }
}

TEST_CASE_METHOD(HostRig, "a rectangle leaves the bytes between its rows to the host", "[host]") {
    const HostWords x = words_of(HostKind::buffer, 1), y = words_of(HostKind::buffer, 0);
    const size_t origin[] = {0, 0, 0}, column[] = {sizeof(cl_uint), x.count / 2, 1}, pitch = 2 * sizeof(cl_uint);
    CL(clEnqueueCopyBufferRect(b, x.buffer, y.buffer, origin, origin, column, pitch, 0, pitch, 0, NO_EVENTS));
    for (size_t i = 1; i < y.count; i += 2) y[i] = 1;
    CL(clFinish(b));
    CHECK(y.all_are(1));
    CHECK(same_bits(read<cl_uint>(a, y.buffer, y.count), Words(y.count, 1)));
}

TEST_CASE_METHOD(HostRig, "the host may change some pixels of a large image", "[host]") {
    constexpr size_t width = 333, height = 50, depth = 3;
    Words pixels(width * height * depth);
    const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT8};
    const cl_image_desc shape{CL_MEM_OBJECT_IMAGE3D, width, height, depth};
    const Memory image(CL_CREATE(clCreateImage, context, CL_MEM_USE_HOST_PTR, &format, &shape, pixels.data()));
    const Memory copy = buffer(pixels.size() * sizeof(cl_uint));
    const size_t origin[] = {0, 0, 0}, all[] = {width, height, depth};
    for (const size_t index : {size_t{0}, width * height, pixels.size() / 2, pixels.size() - 1}) {
        pixels[index] = 1;
        CL(clEnqueueCopyImageToBuffer(b, image, copy, origin, all, 0, NO_EVENTS));
        CHECK(same_bits(read<cl_uint>(b, copy, pixels.size()), pixels));
    }
}

TEST_CASE_METHOD(HostRig, "SVM and USM are ordinary memory", "[host]") {
    const HostWords x = words_of(GENERATE(HostKind::svm, HostKind::host_usm, HostKind::shared_usm), 1);
    const auto bytes = ssize_t(x.count * sizeof(cl_uint));
    wait({add(b, x, 1)});
    SECTION("in system calls") {
        const int file = memfd_create("words", 0);
        CHECK(pwrite(file, x.words.get(), bytes, 0) == bytes);
        wait({add(a, x, 5)});
        CHECK(pread(file, x.words.get(), bytes, 0) == bytes);
        close(file);
    }
    SECTION("in a thread that blocks signals") {
        std::thread([&] {
            sigset_t all;
            sigfillset(&all);
            pthread_sigmask(SIG_BLOCK, &all, nullptr);
            x.fill(x[0]);
        }).join();
    }
    SECTION("beside the program's own handler") {
        const auto original = std::signal(SIGSEGV, _exit);
        wait({add(a, x, 0)});
        CHECK(x.all_are(2));
        CHECK(std::signal(SIGSEGV, original) == _exit);
    }
    SECTION("in a forked child, whose writes stay its own") {
        const pid_t child = fork();
        if (child == 0) _exit(x.all_are(2) && ++x[0] == 3 ? 0 : 1);
        int status = 1;
        waitpid(child, &status, 0);
        CHECK(status == 0);
    }
    wait({add(b, x, 1)});
    CHECK(x.all_are(3));
}

TEST_CASE_METHOD(HostRig, "there may be more allocations than Linux gives a process mappings", "[.][many]") {
    std::vector<std::shared_ptr<cl_uint[]>> all(number_from_environment("FLOTILLA_TEST_ALLOCATIONS", 70'000));
    for (auto& words : all) (words = fine_grained(16))[0] = 1;
    std::thread([&] { wait({run(b, "add", 1, {}, buffer(4, CL_MEM_USE_HOST_PTR, all.back().get()), 1U)}); }).join();
    CHECK((all.front()[0] == 1 && all.back()[0] == 2));
}

// These three are for test_traffic.py.
TEST_CASE_METHOD(HostRig, "a little SVM until the input ends", "[.][traffic]") {
    const HostWords x = words_of(HostKind::svm, 1, 16);
    wait({add(b, x, 1)});
    std::cout << "allocated" << std::endl;
    std::cin.ignore();
    CHECK(x.all_are(2));
}

TEST_CASE_METHOD(HostRig, "launches with no wait", "[.][traffic]") {
    const HostWords x = words_of(HostKind::buffer, 0, MiB);
    for (int i = 0; i < 10; ++i) add(b, x, 1);
    CL(clFinish(b));
    CHECK(x.all_are(10));
}

TEST_CASE_METHOD(HostRig, "a mapped result of a table", "[.][traffic]") {
    const HostWords table = words_of(HostKind::buffer, 1, MiB), result = words_of(HostKind::buffer, 0, MiB);
    for (int i = 0; i < 3; ++i) {
        run(b, "copy", MiB, {}, result.buffer, table.buffer);
        void* mapped = CL_CREATE(clEnqueueMapBuffer, b, result.buffer, CL_TRUE, CL_MAP_READ, 0, 4 * MiB, NO_EVENTS);
        CHECK(result.all_are(1));
        CL(clEnqueueUnmapMemObject(b, result.buffer, mapped, NO_EVENTS));
    }
    CL(clFinish(b));
}

}  // namespace flotilla::testing
