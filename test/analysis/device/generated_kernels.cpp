// An ordinary OpenCL program: it runs seeded kernels on the first device, and compares their buffers with the oracle's.
#include <fmt/ranges.h>

#include "app.hpp"
#include "generator/generate.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::test::generated {
namespace {

constexpr size_t kernels_in_a_program = 42;

std::string riddle_source() {
    std::string source = preamble + "kernel void riddles(global int* out) {\n";
    for (const Riddle& riddle : riddles) source += text("*out++ = {};\n", riddle.spelling);
    return source + "}";
}

// With a bit for each option that is to be hostile.
std::string options_with(unsigned hostile) {
    std::string options = other_options;
    for (size_t i = 0; i < hostile_options.size(); ++i)
        options += text(" {}", hostile_options[i][(hostile >> i & 1) != 0 ? 0 : 1]);
    return options;
}

std::string accepted_options(const app::Cluster& cluster) {
    const auto builds = [&](unsigned hostile) {
        const std::string source = riddle_source();
        const char* start = source.c_str();
        const app::Program program(clCreateProgramWithSource(cluster.context, 1, &start, nullptr, nullptr));
        return clBuildProgram(program, 0, nullptr, options_with(hostile).c_str(), nullptr, nullptr) == CL_SUCCESS;
    };
    if (builds(~0U)) return options_with(~0U);
    unsigned hostile = 0;
    for (size_t i = 0; i < hostile_options.size(); ++i)
        if (builds(hostile | 1U << i)) hostile |= 1U << i;
    return options_with(hostile);
}

// One work-item runs whole, from the program as it was written.
Solutions solve_riddles(const app::Cluster& cluster, const std::string& options) {
    const app::Kernel kernel = app::kernel_of(cluster.program(riddle_source().c_str(), options.c_str()), "riddles");
    const app::Memory out = cluster.buffer(sizeof(Solutions));
    app::set_args(kernel, out);
    app::launch(cluster.queues[0], kernel, 1);
    Solutions solutions{};
    std::ranges::copy(app::read<cl_int>(cluster.queues[0], out, solutions.size()), solutions.begin());
    return solutions;
}

// Empty if all bytes are right, and nothing if a buffer or the launch was refused for want of memory.
std::optional<std::string> difference(const app::Cluster& cluster, cl_program program, const Sample& sample,
                                      size_t padding) {
    const auto& [kernel, outcomes] = sample;
    std::array<app::Memory, buffer_count> roots;
    for (size_t root = 0; root < roots.size(); ++root) {
        const size_t size = outcomes[0].roots[root].size();
        if (size == 0) continue;
        cl_int created = CL_SUCCESS;
        roots[root] =
            app::Memory(clCreateBuffer(cluster.context, CL_MEM_READ_WRITE, size + padding, nullptr, &created));
        if (created == CL_INVALID_BUFFER_SIZE) return std::nullopt;
        app::check(created, "clCreateBuffer");
        app::write(cluster.queues[0], roots[root], first_contents(static_cast<int>(root), size));
    }

    const app::Kernel made = app::kernel_of(program, kernel.name.c_str());
    std::vector<app::Memory> buffers;
    for (const Window& window : kernel.windows) {
        const app::Memory& root = roots[static_cast<size_t>(window.root)];
        buffers.push_back(window.offset == 0 ? root : app::sub_buffer(root, window.offset, window.size));
    }
    cl_uint index = 0;
    for (const app::Memory& buffer : buffers) CL(clSetKernelArg(made, index++, sizeof(cl_mem), buffer.address()));
    for (const Bytes& value : kernel.values()) CL(clSetKernelArg(made, index++, value.size(), value.data()));
    cl_int status = clEnqueueNDRangeKernel(cluster.queues[0], made, kernel.dimensions, kernel.offset.data(),
                                           kernel.global().data(), kernel.local.data(), 0, nullptr, nullptr);
    // A launch that waits for a variant is refused only when that cannot be built.
    if (status == CL_SUCCESS) status = clFinish(cluster.queues[0]);
    const bool refused = status == CL_MEM_OBJECT_ALLOCATION_FAILURE;
    if (!refused) app::check(status, "the launch");

    for (size_t root = 0; root < roots.size(); ++root) {
        const size_t size = outcomes[0].roots[root].size();
        if (size == 0) continue;
        const Bytes expected = refused ? first_contents(static_cast<int>(root), size) : outcomes[0].roots[root];
        const Bytes found = app::read<std::byte>(cluster.queues[0], roots[root], expected.size());
        const auto [wrong, right] = std::ranges::mismatch(found, expected);
        if (wrong != found.end() && (refused || found != outcomes.back().roots[root]))
            return text("byte {} of buffer {} is {}, and not {}", wrong - found.begin(), root, static_cast<int>(*wrong),
                        static_cast<int>(*right));
    }
    return refused ? std::nullopt : std::optional<std::string>("");
}

void run(const app::Arguments& arguments) {
    const size_t first = arguments.count(0, "FIRST_SEED", 1);
    const size_t end = first + arguments.count(1, "COUNT", kernels_in_a_program);
    const app::Cluster cluster;
    const std::string options = accepted_options(cluster);
    const Solutions solutions = solve_riddles(cluster, options);
    if (first == 1)
        std::printf("%s\n", text("with {} the riddles give {}", options, fmt::join(solutions, " ")).c_str());
    const size_t padding = std::stoul(arguments.text(2, "0"));
    const size_t most_refused = std::stoul(arguments.text(3, "0"));
    size_t wrong = 0;
    size_t refused = 0;
    for (size_t seed = first; seed < end;) {
        std::vector<Sample> samples;
        std::string source = preamble;
        while (seed < end && samples.size() < kernels_in_a_program)
            source += source_of(samples.emplace_back(tame_sample(seed++, solutions)).kernel);
        const app::Program program = cluster.program(source.c_str(), options.c_str());
        for (const Sample& sample : samples) {
            const std::optional<std::string> found = difference(cluster, program, sample, padding);
            if (!found) ++refused;
            if (!found || found->empty()) continue;
            std::printf("%s: %s\n%s", sample.kernel.name.c_str(), found->c_str(), source_of(sample.kernel).c_str());
            ++wrong;
        }
    }
    std::printf("%zu kernels from seed %zu on: %zu wrong, %zu refused for want of memory\n", end - first, first, wrong,
                refused);
    app::expect(100 * refused <= most_refused * (end - first), "too many kernels were refused");
    app::expect(wrong == 0, "some kernels gave wrong bytes");
}

}  // namespace
}  // namespace flotilla::test::generated

int main(int argc, char** argv) {
    return app::run(argc, argv, "[FIRST_SEED [COUNT [PADDING [MOST_PERCENT_REFUSED]]]]",
                    flotilla::test::generated::run);
}
