// Plain one-device programs whose data are as large as asked. Each prints its time, and a checksum of its result or
// checks that itself. They move their data in parts, so the process never holds a whole buffer.
#include <sys/resource.h>

#include <map>

#include "app.hpp"
#include "timing.hpp"

namespace bench {
namespace {

using namespace app;

const char* const source = R"(
kernel void blur(global const uint* in, global uint* out, ulong width, ulong height) {
    const size_t x = get_global_id(0), y = get_global_id(1), i = y * width + x;
    const uint up = y > 0 ? in[i - width] : 0, down = y + 1 < height ? in[i + width] : 0;
    const uint left = x > 0 ? in[i - 1] : 0, right = x + 1 < width ? in[i + 1] : 0;
    out[i] = in[i] + up + 3 * down + 5 * left + 7 * right;
}
kernel void multiply(global const uint* tall, global const uint* small, global uint* product, uint side) {
    const size_t column = get_global_id(0), row = get_global_id(1);
    uint sum = 0;
    for (uint k = 0; k < side; ++k) sum += tall[row * side + k] * small[k * side + column];
    product[row * side + column] = sum;
}
kernel void add_position(global ulong* x) { x[get_global_id(0)] += get_global_id(0); }
)";

constexpr size_t part_size = 16 * MiB;

struct Problem : Cluster {
    size_t bytes = 0;
    size_t steps = 0;
    size_t fields = 1;  // of the stencil, each with buffers of its own
    Program code = program(source);
    Queue in_order = queues[0];

    template <class T>
    static void for_each_part(size_t count, const std::function<void(size_t first, size_t length)>& visit) {
        for (size_t first = 0; first < count; first += part_size / sizeof(T))
            visit(first, std::min(count - first, part_size / sizeof(T)));
    }

    Memory noise(size_t words) const {
        Memory made = buffer(words * sizeof(cl_uint));
        for_each_part<cl_uint>(words, [&](size_t first, size_t length) {
            std::vector<cl_uint> part(length);
            for (size_t i = 0; i < length; ++i) part[i] = cl_uint(first + i) * 2654435761u >> 7;
            write(in_order, made, part, first);
        });
        return made;
    }

    void launch_2d(const Kernel& kernel, size_t width, size_t height) const {
        const size_t range[] = {width, height};
        CL(clEnqueueNDRangeKernel(in_order, kernel, 2, nullptr, range, nullptr, 0, nullptr, nullptr));
    }

    // The first three steps, in which storage is touched and pinned, are not timed. The last leaves `words` in each of
    // the results.
    void measure(const std::string& name, const std::vector<Memory>& results, size_t words,
                 const std::function<void()>& step) const {
        const auto advance = [&](size_t by) {
            for (; by > 0; --by) step();
            finish();
        };
        advance(3);
        report(name, seconds_of([&] { advance(steps); }) / double(steps) * 1e3, "ms/step");
        report(name + "_size", double(bytes) / MiB, "MiB");
        size_t sum = 0;
        for (const Memory& result : results)
            for_each_part<cl_uint>(words, [&](size_t first, size_t length) {
                sum = checksum(read<cl_uint>(in_order, result, length, first), sum);
            });
        report(name + "_checksum", double(sum), "hash");
    }
};

void stencil(const Problem& problem) {
    const size_t width = 2048, height = problem.bytes / problem.fields / 2 / sizeof(cl_uint) / width;
    std::vector<Memory> in, out;
    for (size_t field = 0; field < problem.fields; ++field) {
        in.push_back(problem.buffer(width * height * sizeof(cl_uint)));
        out.push_back(problem.noise(width * height));
    }
    const Kernel blur = kernel_of(problem.code, "blur");
    problem.measure("stencil", out, width * height, [&] {
        std::swap(in, out);
        for (size_t field = 0; field < problem.fields; ++field) {
            set_args(blur, in[field], out[field], cl_ulong(width), cl_ulong(height));
            problem.launch_2d(blur, width, height);
        }
    });
}

void product(const Problem& problem) {
    const size_t side = 32, height = problem.bytes / 2 / sizeof(cl_uint) / side;
    const Memory tall = problem.noise(side * height), small = problem.noise(side * side);
    const Memory result = problem.buffer(side * height * sizeof(cl_uint));
    const Kernel multiply = kernel_of(problem.code, "multiply");
    set_args(multiply, tall, small, result, cl_uint(side));
    problem.measure("product", {result}, side * height, [&] { problem.launch_2d(multiply, side, height); });
}

// One buffer is filled, updated and read.
void buffer(const Problem& problem) {
    const size_t count = problem.bytes / sizeof(cl_ulong);
    const cl_ulong pattern = 0x0123'4567'89ab'cdef;
    const Kernel add_position = kernel_of(problem.code, "add_position");
    const double seconds = seconds_of([&] {
        const Memory x = problem.buffer(problem.bytes);
        CL(clEnqueueFillBuffer(problem.in_order, x, &pattern, sizeof pattern, 0, problem.bytes, 0, nullptr, nullptr));
        set_args(add_position, x);
        launch(problem.in_order, add_position, count);
        Problem::for_each_part<cl_ulong>(count, [&](size_t first, size_t length) {
            cl_ulong expected = pattern + first;
            for (const cl_ulong value : read<cl_ulong>(problem.in_order, x, length, first))
                expect(value == expected++, "a word is wrong");
        });
    });
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    report("buffer", seconds, "s");
    report("buffer_application_memory", double(usage.ru_maxrss) / KiB, "MiB");
}

void solve(const Arguments& arguments) {
    const std::map<std::string, void (*)(const Problem&)> problems{
        {"stencil", stencil}, {"product", product}, {"buffer", buffer}};
    const auto found = problems.find(arguments.text(0, "stencil"));
    expect(found != problems.end(), "the problem must be stencil, product or buffer");
    found->second(
        {{}, arguments.count(1, "MIB", 64) * MiB, arguments.count(2, "STEPS", 4), arguments.count(3, "FIELDS", 1)});
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
    return app::run(argc, argv, "[stencil|product|buffer [MIB [STEPS [FIELDS]]]]", bench::solve);
}
