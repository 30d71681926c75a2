// Split launches through the ICD, against the same launches uncut.
#include <CL/cl_ext_flotilla.h>

#include <array>
#include <cmath>
#include <random>

#include "opencl.hpp"

namespace flotilla::testing {
namespace {

bool analysed() { return std::getenv("FLOTILLA_ANALYSIS") == nullptr; }

// `blend` writes a digest of all that a work-item can learn of its launch, its work-group and its neighbours.
const char* const split_source = R"(
uint digest(void) {
    uint sum = get_work_dim();
    for (uint axis = 0; axis < 3; ++axis) {
        const size_t answers[] = {get_global_id(axis), get_global_size(axis), get_global_offset(axis),
                                  get_group_id(axis), get_num_groups(axis), get_local_id(axis), get_local_size(axis)};
        for (int i = 0; i < 7; ++i) sum = sum * 31 + answers[i];
    }
    return sum;
}
kernel void blend(global const uint* in, global uint* out, local uint* common, uint first, uint reach, uint words) {
    size_t at = 0, own = 0, items = 1;
    for (int axis = 2; axis >= 0; --axis) {
        at = at * get_global_size(axis) + get_global_id(axis) - get_global_offset(axis);
        own = own * get_local_size(axis) + get_local_id(axis);
        items *= get_local_size(axis);
    }
    at += first;
    common[own] = digest();
    barrier(CLK_LOCAL_MEM_FENCE);
    out[at] = 3 * out[at] + common[(own + 1) % items] + in[at < reach ? at : at - reach] +
              7 * in[at + reach < words ? at + reach : at];
}
kernel void number(global uint* out, global const uint* unsliced, uint count) {
    const size_t at = get_group_id(0) * get_local_size(0) + get_local_id(0);
    if (at < count) out[at] = at + unsliced[0];
}
)";

struct SplitRig : Rig {
    cl_functions_flotilla fl{};
    std::vector<cl_command_queue> group{queues.begin(), queues.end()};

    SplitRig() { CL(clLoadFunctionsFLOTILLA(platform, &fl)); }

    Kernel kernel(const char* name) const {
        static const auto* const built = new Program(program(split_source));
        return kernel_of(*built, name);
    }

    void slice(cl_kernel of, cl_uint index, cl_bitfield access, size_t stride, size_t first = 0,
               size_t halo = 0) const {
        CL(fl.clSetKernelArgSliceFLOTILLA(of, index, access, first, stride, halo, halo));
    }

    cl_int split(cl_kernel of, size_t items, size_t local, const float* weights = nullptr, const Waits& after = {},
                 cl_event* done = nullptr) const {
        const std::array<cl_properties, 3> fixed{CL_SPLIT_WEIGHTS_FLOTILLA, reinterpret_cast<cl_properties>(weights)};
        return fl.clEnqueueSplitNDRangeKernelFLOTILLA(group.size(), group.data(), weights ? fixed.data() : nullptr, of,
                                                      1, nullptr, &items, local ? &local : nullptr, after.count(),
                                                      after.list(), done);
    }

    size_t resident(cl_mem x, size_t device) const {
        size_t bytes = 0;
        CL(fl.clGetBufferResidencyFLOTILLA(x, 0, words_in(x) * sizeof(cl_uint), devices[device], &bytes));
        return bytes / sizeof(cl_uint);
    }

    // Runs a kernel that has one argument and gives what it wrote.
    Words split_result(cl_program of, size_t items) const {
        const Kernel made = kernel_of(of, "k");
        const Memory out = buffer(items * sizeof(cl_uint));
        set_args(made, out);
        slice(made, 0, CL_ACCESS_OVERWRITE_FLOTILLA, sizeof(cl_uint));
        CL(split(made, items, 1));
        return contents(group[0], out);
    }
};

Words counting(size_t count, cl_uint from) {
    Words words(count);
    for (cl_uint& word : words) word = from++;
    return words;
}

TEST_CASE_METHOD(SplitRig, "random split launches give the bytes of the uncut launch", "[launches]") {
    const Kernel blend = kernel("blend");
    // Without the analysis each shape is a build, so there are few; the shares, which need none, vary much.
    for (size_t seed = 0; seed < number_from_environment("FLOTILLA_TEST_SHAPES", 4); ++seed) {
        std::mt19937 random(seed);
        const cl_uint dimensions = 1 + seed % 3, last = dimensions - 1;
        std::array<size_t, 3> offset{}, global{}, local{};
        size_t layer = 1;
        for (cl_uint axis = 0; axis < dimensions; ++axis) {
            local[axis] = 1 + random() % 4;
            global[axis] = local[axis] * (seed % 4 == 3 ? 2 : 4 + random() % 8);
            offset[axis] = 1 + random() % 100;
            if (axis < last) layer *= global[axis];
        }
        for (int round = 0; round < 8; ++round) {
            CAPTURE(seed, round);
            const cl_uint first = random() % 40, reach = random() % (2 * layer + 1);
            const cl_uint words = first + layer * global[last] + random() % 9;
            std::vector<cl_command_queue> takers(1 + random() % 5);
            std::vector<float> weights(takers.size());
            for (cl_command_queue& taker : takers) taker = queues[random() % size()];
            for (float& weight : weights) weight = static_cast<float>(random() % 4);
            weights[random() % weights.size()] += 0.5F;
            const std::array<cl_properties, 3> fixed{CL_SPLIT_WEIGHTS_FLOTILLA,
                                                     reinterpret_cast<cl_properties>(weights.data())};

            const auto iterate = [&](const auto& enqueue) {
                std::array pair{buffer_of(counting(words, 1)), buffer_of(counting(words, 1000))};
                for (int step = 0; step < 3; ++step) {
                    set_args(blend, pair[0], pair[1]);
                    CL(clSetKernelArg(blend, 2, 64 * sizeof(cl_uint), nullptr));
                    cl_uint index = 3;
                    for (const cl_uint value : {first, reach, words}) CL(clSetKernelArg(blend, index++, 4, &value));
                    CL(enqueue());
                    std::swap(pair[0], pair[1]);
                }
                return contents(takers[0], pair[0]);
            };
            slice(blend, 0, CL_ACCESS_READ_FLOTILLA, 4 * layer, size_t{4} * first, size_t{4} * reach);
            slice(blend, 1, CL_ACCESS_READ_WRITE_FLOTILLA, 4 * layer, size_t{4} * first);
            const Words uncut = iterate([&] {
                return clEnqueueNDRangeKernel(takers[0], blend, dimensions, offset.data(), global.data(), local.data(),
                                              0, nullptr, nullptr);
            });
            REQUIRE(uncut == iterate([&] {
                        return fl.clEnqueueSplitNDRangeKernelFLOTILLA(
                            takers.size(), takers.data(), round % 2 == 0 ? fixed.data() : nullptr, blend, dimensions,
                            offset.data(), global.data(), local.data(), 0, nullptr, nullptr);
                    }));
        }
    }
}

TEST_CASE_METHOD(SplitRig, "each device gets its slice and halo, and what it may read of an argument with no slice",
                 "[launches]") {
    group = {queues[0], queues[1]};
    const Kernel add = kernel_of(code, "add_from");
    const Memory x = buffer_of(counting(400, 0)), y = buffer_of(counting(400, 0));
    set_args(add, x, y);
    slice(add, 0, CL_ACCESS_READ_WRITE_FLOTILLA, 4);
    slice(add, 1, CL_ACCESS_READ_FLOTILLA, 4, 0, 40);
    const std::array<float, 2> weights{3, 1};
    CL(split(add, 400, 1, weights.data()));
    CL(clFinish(group[0]));
    CHECK(std::array{resident(x, 0), resident(x, 1), resident(y, 0), resident(y, 1)} ==
          std::array<size_t, 4>{300, 100, 310, 110});

    const Kernel plain = kernel_of(code, "add_from");
    set_args(plain, x, y);
    slice(plain, 0, CL_ACCESS_READ_WRITE_FLOTILLA, 4);
    CL(split(plain, 400, 1, weights.data()));
    // Where `const` is neither proved nor trusted, the launch runs whole.
    CHECK(std::array{resident(x, 0), resident(x, 1)} ==
          std::array<size_t, 2>{analysed() ? 300U : 400U, analysed() ? 100U : 0U});
    if (analysed()) CHECK(resident(y, 1) == 110);
    CL(fl.clSetKernelArgAccessFLOTILLA(plain, 1, CL_ACCESS_READ_FLOTILLA, 0, 1600));
    CL(split(plain, 400, 1, weights.data()));
    CHECK(std::array{resident(x, 1), resident(y, 1)} == std::array<size_t, 2>{100, 400});
    CHECK(contents(group[0], x)[399] == 4 * 399);
}

TEST_CASE_METHOD(SplitRig, "a launch may be rounded up, leave its group size open, or be empty", "[launches]") {
    const Kernel number = kernel("number");
    const Memory base = buffer_of(Words{5});
    slice(number, 0, CL_ACCESS_OVERWRITE_FLOTILLA, 4);
    for (const auto& [items, local] : {std::pair<size_t, size_t>{1008, 16}, {1000, 0}}) {
        const Memory out = buffer(4000);
        set_args(number, out, base, cl_uint{1000});
        CL(split(number, items, local));
        CL(split(number, 0, local));
        CHECK(contents(group[0], out) == counting(1000, 5));
    }
}

TEST_CASE_METHOD(SplitRig, "a split launch takes its turn in every queue, behind a user event too", "[launches]") {
    const Kernel add = kernel_of(code, "add");
    const Memory x = buffer_of(Words(90, 0));
    slice(add, 0, CL_ACCESS_READ_WRITE_FLOTILLA, 4);
    const Event go = user_event();
    apply(group.back(), "set", x, cl_uint{100}, {go});
    Event done;
    for (cl_uint step = 1; step <= 10; ++step) {
        set_args(add, x, step);
        CL(split(add, 90, 1, nullptr, {}, done.out()));
    }
    CHECK(status_of(done) > CL_COMPLETE);
    CHECK(info<cl_command_type>(clGetEventInfo, done, CL_EVENT_COMMAND_TYPE) ==
          CL_COMMAND_SPLIT_NDRANGE_KERNEL_FLOTILLA);
    CL(clSetUserEventStatus(go, CL_COMPLETE));
    CHECK(contents(group.back(), x) == Words(90, 155));
}

TEST_CASE_METHOD(SplitRig, "a launch after one that failed still runs", "[launches]") {
    const Program own = program(word_kernels);
    const Kernel set = kernel_of(own, "set");
    const Memory x = buffer(360);
    slice(set, 0, CL_ACCESS_OVERWRITE_FLOTILLA, 4);
    set_args(set, x, cl_uint{4});
    const Event go = user_event();
    Event failed;
    CL(split(set, 90, 1, nullptr, {go}, failed.out()));
    CL(clSetUserEventStatus(go, -1));
    CL(split(set, 90, 1));
    CHECK(contents(group[0], x) == Words(90, 4));
    CHECK(status_of(failed) < 0);
}

TEST_CASE_METHOD(SplitRig, "linked programs and cached binaries are split from their sources", "[launches]") {
    std::vector<Program> objects;
    for (const char* source :
         {"#define ASK(what) get_##what(0)\nuint count(void) { return ASK(num_groups); }",
          "uint count(void);\nkernel void k(global uint* x) { x[get_group_id(0)] = count(); }\n"
          "kernel void from(global uint* x, global const uint* y) { x[get_global_id(0)] = *y; }"}) {
        objects.push_back(unbuilt_program(source));
        CL(clCompileProgram(objects.back(), 0, nullptr, "-Werror", 0, nullptr, nullptr, nullptr, nullptr));
    }
    const std::vector<cl_program> inputs(objects.begin(), objects.end());
    const Program linked(CL_CREATE(clLinkProgram, context, 0, nullptr, "", 2, inputs.data(), nullptr, nullptr));

    const auto sizes = info_list<size_t>(clGetProgramInfo, linked, CL_PROGRAM_BINARY_SIZES);
    std::vector<std::vector<unsigned char>> binaries(sizes.begin(), sizes.end());
    std::vector<const unsigned char*> places;
    for (const auto& binary : binaries) places.push_back(binary.data());
    CL(clGetProgramInfo(linked, CL_PROGRAM_BINARIES, places.size() * sizeof(void*), places.data(), nullptr));
    const Program loaded(
        CL_CREATE(clCreateProgramWithBinary, context, size(), devices.data(), sizes.data(), places.data(), nullptr));
    CL(clBuildProgram(loaded, 0, nullptr, nullptr, nullptr, nullptr));

    CHECK(split_result(linked, 12) == Words(12, 12));
    CHECK(split_result(loaded, 12) == Words(12, 12));

    // They still know which arguments are const.
    const Memory x = buffer(48), y = buffer_of(Words{7});
    for (const Program& each : {linked, loaded}) {
        const Kernel from = kernel_of(each, "from");
        set_args(from, x, y);
        slice(from, 0, CL_ACCESS_OVERWRITE_FLOTILLA, 4);
        CL(split(from, 12, 1));
        CHECK(contents(group[0], x) == Words(12, 7));
    }
}

TEST_CASE_METHOD(SplitRig, "linear ids count through the whole launch", "[launches]") {
    const Program linear =
        program("kernel void k(global uint* x) { x[get_global_id(0)] = get_global_linear_id(); }", "-cl-std=CL3.0");
    CHECK(split_result(linear, 12) == counting(12, 0));
}

TEST_CASE_METHOD(SplitRig, "a variant that does not build fails its launch, and no other command", "[launches]") {
    // The first conditional is beyond the analysis, and the second breaks the variant that is built without it.
    const Kernel broken = kernel_of(program("#if __has_warning(\"-Wall\")\n#endif\n#ifdef get_group_id\n#error "
                                            "no\n#endif\nkernel void k(global uint* x) { x[get_group_id(0)] = 1; }"),
                                    "k");
    const Memory x = buffer_of(Words(8, 0));
    set_args(broken, x);
    slice(broken, 0, CL_ACCESS_OVERWRITE_FLOTILLA, 4);
    const Event go = user_event();
    Event failed;
    CL(split(broken, 8, 1, nullptr, {go}, failed.out()));
    apply(group[0], "add", x, cl_uint{2});
    CL(clSetUserEventStatus(go, CL_COMPLETE));
    CHECK(clFinish(group[0]) == CL_INVALID_PROGRAM_EXECUTABLE);
    CHECK(status_of(failed) == CL_INVALID_PROGRAM_EXECUTABLE);
    CHECK(contents(group[0], x) == Words(8, 2));
}

TEST_CASE_METHOD(SplitRig, "what cannot be split is refused", "[launches]") {
    const Kernel add = kernel_of(code, "add");
    const Memory x = buffer_of(Words(64, 0));
    const auto set_slice = fl.clSetKernelArgSliceFLOTILLA;
    CHECK(split(add, 64, 1) == CL_INVALID_KERNEL_ARGS);
    set_args(add, x, cl_uint{1});
    CHECK(split(add, 64, 1) == (analysed() ? CL_SUCCESS : CL_INVALID_KERNEL_ARGS));

    CHECK(set_slice(nullptr, 0, CL_ACCESS_READ_FLOTILLA, 0, 4, 0, 0) == CL_INVALID_KERNEL);
    CHECK(set_slice(add, 2, CL_ACCESS_READ_FLOTILLA, 0, 4, 0, 0) == CL_INVALID_ARG_INDEX);
    CHECK(set_slice(add, 1, CL_ACCESS_READ_FLOTILLA, 0, 4, 0, 0) == CL_INVALID_ARG_VALUE);
    CHECK(set_slice(add, 0, 0, 0, 4, 0, 0) == CL_INVALID_VALUE);
    CHECK(set_slice(add, 0, CL_ACCESS_READ_FLOTILLA, 0, 0, 0, 0) == CL_INVALID_VALUE);
    for (const auto& [first, stride] : {std::pair<size_t, size_t>{0, 8}, {4, 4}, {SIZE_MAX, 4}, {0, SIZE_MAX / 2}}) {
        slice(add, 0, CL_ACCESS_READ_WRITE_FLOTILLA, stride, first);
        CHECK(split(add, 64, 1) == CL_INVALID_VALUE);
    }

    slice(add, 0, CL_ACCESS_READ_WRITE_FLOTILLA, 4, 0, SIZE_MAX);
    CHECK(split(add, 64, 5) == CL_INVALID_WORK_GROUP_SIZE);
    for (const float weight : {0.0F, -1.0F, NAN, INFINITY})
        CHECK(split(add, 64, 1, std::vector(size(), weight).data()) == CL_INVALID_VALUE);
    CL(split(add, 64, 1));
    CHECK(contents(group[0], x) == Words(64, analysed() ? 2 : 1));

    const Cluster other;
    group.back() = other.queues[0];
    CHECK(split(add, 64, 1) == CL_INVALID_CONTEXT);
    group.clear();
    CHECK(split(add, 64, 1) == CL_INVALID_VALUE);
}

}  // namespace
}  // namespace flotilla::testing
