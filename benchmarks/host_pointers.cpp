// Programs that map their CL_MEM_USE_HOST_PTR buffers before they touch them. Run it with and without
// FLOTILLA_TRUST_MAPS=1 to see what they pay for those that do not.
#include <map>

#include "app.hpp"
#include "timing.hpp"

namespace bench {
namespace {

using namespace app;

const char* const source = R"(
kernel void next(global uint* to, global const uint* from) { to[get_global_id(0)] = from[get_global_id(0)] + 1; }
kernel void bump(global uint* x) { x[get_global_id(0)] += 1; }
kernel void bump_some(global uint* x) { if (x[get_global_id(0)] != 0) x[get_global_id(0)] += 1; }
kernel void sum_rows(global uint* sums, global const uint* table) {
    uint sum = 0;
    for (uint i = 0; i < 256; ++i) sum += table[get_global_id(0) * 256 + i];
    sums[get_global_id(0)] = sum;
}
)";

struct Array {
    std::vector<cl_uint> words;
    Memory buffer;
};

struct Mapper : Cluster {
    size_t count = 0;
    int rounds = 0;
    Program code = program(source);
    Queue in_order = queues[0];

    Array ones(size_t words) const {
        Array made{std::vector<cl_uint>(words, 1), {}};
        made.buffer = buffer(words * sizeof(cl_uint), CL_MEM_USE_HOST_PTR, made.words.data());
        return made;
    }

    void mapped(Array& x, cl_map_flags flags, const std::function<void()>& use) const {
        const size_t bytes = x.words.size() * sizeof(cl_uint);
        void* pointer =
            CL_CREATE(clEnqueueMapBuffer, in_order, x.buffer, CL_TRUE, flags, 0, bytes, 0, nullptr, nullptr);
        use();
        CL(clEnqueueUnmapMemObject(in_order, x.buffer, pointer, 0, nullptr, nullptr));
    }
    void produce(Array& x, cl_map_flags flags, cl_uint value) const {
        mapped(x, flags, [&] { std::ranges::fill(x.words, value); });
    }
    void consume(Array& x, cl_uint value) const {
        mapped(x, CL_MAP_READ, [&] {
            cl_uint wrong = 0;
            for (const cl_uint word : x.words) wrong |= word ^ value;
            expect(wrong == 0, "a word is wrong");
        });
    }

    template <class... Others>
    void run(const char* name, const Array& result, const Others&... others) const {
        const Kernel kernel = kernel_of(code, name);
        set_args(kernel, result.buffer, others.buffer...);
        launch(in_order, kernel, result.words.size());
    }

    void measure(const std::string& name, const std::function<void(cl_uint)>& round) const {
        cl_uint number = 0;
        report(name, median_seconds(rounds, [&] { round(++number); }) * 1e3, "ms");
        finish();
    }
};

// New input and its output in each round.
void stream(const Mapper& app, const std::string& name) {
    Array in = app.ones(app.count), out = app.ones(app.count);
    app.measure(name, [&](cl_uint round) {
        app.produce(in, CL_MAP_WRITE_INVALIDATE_REGION, round);
        app.run("next", out, in);
        app.consume(out, round + 1);
    });
}

// The same in one buffer. `bump_some` may leave any word unwritten.
void update(const Mapper& app, const std::string& name) {
    Array x = app.ones(app.count);
    app.measure(name, [&](cl_uint round) {
        app.produce(x, CL_MAP_WRITE, 2 * round);
        app.run(name == "update" ? "bump" : "bump_some", x);
        app.consume(x, 2 * round + 1);
    });
}

// Ten launches between maps. `waits` has a clFinish after each.
void steps(const Mapper& app, const std::string& name) {
    Array x = app.ones(app.count);
    app.measure(name, [&](cl_uint round) {
        for (int step = 0; step < 10; ++step) {
            app.run("bump", x);
            if (name == "waits") app.finish();
        }
        app.consume(x, 10 * round + 1);
    });
}

// A large input that never changes, and a small result.
void table(const Mapper& app, const std::string& name) {
    Array rows = app.ones(app.count), sums = app.ones(app.count / 256);
    app.measure(name, [&](cl_uint) {
        app.run("sum_rows", sums, rows);
        app.consume(sums, 256);
    });
}

// New buffers in each round.
void once(const Mapper& app, const std::string& name) {
    app.measure(name, [&](cl_uint) {
        Array in = app.ones(app.count), out = app.ones(app.count);
        app.run("next", out, in);
        app.consume(out, 2);
        app.finish();
    });
}

void map_and_launch(const Arguments& arguments) {
    const std::map<std::string, void (*)(const Mapper&, const std::string&)> patterns{
        {"stream", stream}, {"update", update}, {"update_some", update}, {"steps", steps},
        {"waits", steps},   {"table", table},   {"once", once}};
    const std::string wanted = arguments.text(0, "all");
    expect(wanted == "all" || patterns.contains(wanted), "there is no such pattern");
    const Mapper app{
        {}, arguments.count(1, "KIB", 64 * KiB) * KiB / sizeof(cl_uint), int(arguments.count(2, "ROUNDS", 15))};
    for (const auto& [name, pattern] : patterns)
        if (wanted == "all" || wanted == name) pattern(app, name);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
    return app::run(argc, argv, "[all|stream|update|update_some|steps|waits|table|once [KIB [ROUNDS]]]",
                    bench::map_and_launch);
}
