// From a build to pieces, on real ranks. The calls for pieces are run here as an application would run them, so that
// nothing depends on how launches are cut.
#include <filesystem>
#include <numeric>

#include "analysis/sources/source.hpp"
#include "host/objects/piece.hpp"
#include "opencl.hpp"

namespace flotilla::testing {
namespace {

api::KernelCode analysed_kernel(const std::string& source, const char* options = "",
                                const std::vector<programs::SourceText>& headers = {}, const Bytes& stored = {}) {
    const auto origin = std::make_shared<api::Origin>();
    origin->units = {programs::gather_source(source, options, headers)};
    origin->compiled_apart = !headers.empty();
    const api::Device& device = api::Platform::instance()->device(DeviceId{0});
    const api::BuildRef plain = api::build_origin(origin, {&device}).front();
    const api::BuildOrder order{.device = &device,
                                .origin = origin,
                                .recipe = [&] { return programs::BuildBinary{plain->native_binary()}; },
                                .analysis = std::make_shared<api::Analysis>(origin, stored)};
    const api::BuildRef build = api::carry_out({order}).front();
    order.analysis->start(device);
    return {build, build->find_kernel("k").value_or(0)};
}

const api::VariantCode& await_variant(const api::KernelCode& code,
                                      api::Addressing addressing = api::Addressing::shifted) {
    for (const CommandRef& done : api::request_variants({code.build}, addressing)) api::session().wait(done);
    const api::VariantCode* variant = api::variant_if_ready(code, addressing);
    REQUIRE(variant != nullptr);
    return *variant;
}

// Each kernel is k(out, in, absent), and touches one word of `out` and of `in` for each work-item, in order.
struct PieceRig : Cluster {
    KernelCall whole{.dimensions = 3, .offset = {5, 70, uint64_t{1} << 33}, .global = {4, 6, 8}, .local = {2, 2, 2}};
    static constexpr size_t layer_words = size_t{4} * 6 * 2, words = 4 * layer_words;

    void run(cl_kernel kernel, const KernelCall& call, cl_mem out, cl_mem in) const {
        set_args(kernel, out, in, cl_mem{});
        for (cl_uint i = 3; i < call.arguments.size(); ++i) {
            const ByteView value = std::get<arg::Value>(call.arguments[i]).view();
            CL(clSetKernelArg(kernel, i, value.size(), value.data()));
        }
        CL(clEnqueueNDRangeKernel(queues[0], kernel, 3, call.offset.data(), call.global.data(), call.local.data(), 0,
                                  nullptr, nullptr));
    }

    // `original` is the source with its headers in place.
    void check_pieces(const api::KernelCode& code, const std::string& original, const char* options) {
        INFO(api::await_analysis(code).no_variant);
        REQUIRE(await_variant(code).failure == "");
        const std::string& rewritten = code.build->pieces().analysis().wait().findings.variant.units.at(0);
        INFO(rewritten);
        const Kernel variant = kernel_of(program(rewritten.c_str(), options), "k");
        whole.arguments = {arg::Memory{}, arg::Memory{}, arg::Null{}};
        Words input(words);
        std::iota(input.begin(), input.end(), 1000);
        const Memory in = buffer_of(input), expected = buffer(4 * words), out = buffer(4 * words);
        run(kernel_of(program(original.c_str(), options), "k"), whole, expected, in);

        for (uint64_t corner = 0; corner < 8; ++corner) {
            analysis::Groups box;
            for (size_t axis = 0; axis < 3; ++axis) ((corner >> axis & 1) != 0 ? box.begin : box.end)[axis] = 1;
            run(variant, api::variant_piece_call(code, whole, box), out, in);
        }
        CHECK(Rig::contents(queues[0], out) == Rig::contents(queues[0], expected));

        for (uint32_t axis = 1; axis < 3; ++axis) {
            const Memory in_turns = buffer(4 * words);
            for (const auto& [first, width] : {std::pair{0U, 1U}, {1U, axis}}) {
                analysis::Groups turns{.cycle = {axis, width, axis + 1}};
                turns.begin[axis] = first;
                run(variant, api::variant_piece_call(code, whole, turns), in_turns, in);
            }
            CHECK(Rig::contents(queues[0], in_turns) == Rig::contents(queues[0], expected));
        }

        const auto shift = static_cast<int64_t>(layer_words * 3 * 4);
        const Memory own_in = buffer_of(&input[3 * layer_words], layer_words), own_out = buffer(4 * layer_words);
        run(variant, api::variant_piece_call(code, whole, {.begin = {0, 0, 3}}, std::array{shift, shift, shift}),
            own_out, own_in);
        CHECK(Rig::contents(queues[0], own_out) == read<cl_uint>(queues[0], expected, layer_words, 3 * layer_words));
    }
};

const char* const position_header = R"(
#pragma once
#define ASK(what, axis) get_##what(axis)
#define HELPER(name, ...) uint name(void) { return __VA_ARGS__; }
size_t place();
static inline uint mix(uint sum, size_t value) { return sum * 31 + value + (value >> 32); }
size_t place(void) {
    size_t at = 0;
    #pragma unroll AXES
    for (int axis = AXES - 1; axis >= 0; --axis)
        at = at * ASK(global_size, axis) + ASK(global_id, axis) - ASK(global_offset, axis);
    return at;
}
__attribute__((overloadable)) uint digest(int axis) {
    return mix(mix(mix(ASK(num_groups, axis), get_group_id(axis)), get_global_id(axis)), (uint)get_global_offset(axis));
}
__attribute__((overloadable)) uint digest(float plain) { return as_uint(plain); }
HELPER(all_axes, mix(mix(digest(0), digest(1)), digest(2)) + as_uint(digest(3)))
)";

const char* const position_source = R"(
#pragma OPENCL FP_CONTRACT OFF
#define KERNEL(name) kernel __attribute__((reqd_work_group_size(2, 2, 2))) void name(
typedef global uint* const Fixed;
kernel void add(global uint out[], uint value);
KERNEL(k) Fixed out, constant uint* restrict in, const volatile global void* absent) {
    local uint common[8];
    const size_t own = get_local_id(0) + 2 * get_local_id(1) + 4 * get_local_id(2);
    common[own] = all_axes();
    barrier(CLK_LOCAL_MEM_FENCE);
    out[place()] = common[7 - own] + digest(in[place()] * 1.1f + 0.3f) + (absent ? 1 : 0);
    add(out, get_global_linear_id());
}
kernel void add(global uint out[], uint value) { out[place()] += 3 * value; }
)";

TEST_CASE_METHOD(PieceRig, "pieces answer as the whole launch does, through macros, headers and calls", "[ranks]") {
    const char* const options = "-cl-std=CL3.0 -DAXES=3";
    const std::string source = text("#include \"position.h\"\n#include \"position.h\"\n{}", position_source);
    check_pieces(analysed_kernel(source, options, {{"position.h", position_header}}),
                 std::string(position_header) + position_source, options);
}

TEST_CASE_METHOD(PieceRig, "pieces with smaller work-groups than a kernel requires give the same bytes", "[ranks]") {
    const char* const source = R"(
        kernel __attribute__((reqd_work_group_size(2, 2, 2))) void k(global uint* out, global const uint* in, global int* absent) {
            const size_t at = get_global_id(0) - 5 + 4 * (get_global_id(1) - 70 + 6 * (get_global_id(2) - get_global_offset(2)));
            out[at] += in[at] * get_global_size(1);
        })";
    const api::KernelCode code = analysed_kernel(source);
    CHECK_FALSE(api::await_analysis(code).summary->sees_groups);
    REQUIRE_FALSE(await_variant(code).requires_group);
    const std::string& rewritten = code.build->pieces().analysis().wait().findings.variant.units.at(0);
    whole.arguments = {arg::Memory{}, arg::Memory{}, arg::Null{}};
    Words input(words);
    std::iota(input.begin(), input.end(), 1000);
    const Memory in = buffer_of(input), expected = buffer_of(input), out = buffer_of(input);
    run(kernel_of(program(source), "k"), whole, expected, in);
    const Kernel variant = kernel_of(program(rewritten.c_str()), "k");
    for (uint64_t turn = 0; turn < 3; ++turn)
        run(variant, api::variant_piece_call(code, whole, {.begin = {0, turn, 0}, .cycle = {1, 1, 3, 2}}), out, in);
    CHECK(Rig::contents(queues[0], out) == Rig::contents(queues[0], expected));
}

TEST_CASE_METHOD(PieceRig, "calls in the operand of __typeof__ do not keep a kernel whole", "[ranks]") {
    const char* const source = R"(
        #define LARGER(a, b) ({ const __typeof__(a) x = a, y = b; x > y ? x : y; })
        size_t along(uint axis) { return get_global_id(axis) - get_global_offset(axis); }
        kernel void k(global uint* out, global const uint* in, global int* absent) {
            typedef __typeof__(along(0)) Index;
            const Index at = along(0) + 4 * (along(1) + 6 * (__typeof__(along(2)))along(2));
            __typeof__(along(1)) rows[] = {(__typeof__(along(1))){along(1)}};
            out[at] = in[at] * LARGER(along(2), *rows) + sizeof(__typeof__(along(0)));
        })";
    check_pieces(analysed_kernel(source), source, "");
}

TEST_CASE_METHOD(PieceRig, "the driver's own macros and layouts hold in pieces", "[ranks]") {
    const char* const source = R"(
#ifndef FROM_DRIVER
#error this test needs POCL_EXTRA_BUILD_FLAGS=-DFROM_DRIVER=3
#elif FROM_DRIVER == 3 && defined(cl_khr_fp64) && !defined(NOT_FROM_DRIVER) && __OPENCL_VERSION__ >= 110
#define AT(axis) (get_global_id(axis) - get_global_offset(axis))
#endif
typedef int Wide __attribute__((aligned(16)));
#pragma pack(push, 2)
struct tight { char a; double b; };
#pragma pack(pop)
typedef struct { char tag; Wide wide; float3 v[2]; struct tight t; union { bool b; global int* p; }; } Mixed;
kernel void k(global uint* out, global const uint* in, global Mixed* absent) {
    const size_t at = AT(0) + 4 * (AT(1) + 6 * AT(2));
    out[at] = in[at] * FROM_DRIVER + sizeof *absent + (absent != 0);
})";
    check_pieces(analysed_kernel(source, "-cl-std=CL1.1"), source, "-cl-std=CL1.1");
}

// A periodic row of cells, each with a slot in three planes, and every kind of access.
const char* const planes_source = R"(
typedef struct { uint a; uint b[2]; uint c; } Cell;
constant uint weights[] = {3, 5, 7};
uint weighed(constant uint* weight, global const Cell* cell) { const Cell copy = *cell; return *weight * copy.a + cell->b[1]; }
global uint4* slot(global uint4* plane) { return plane + get_global_id(0); }
kernel void k(global uint4* const out, global const Cell* restrict in, constant uint* few, global uint* absent) {
    #pragma OPENCL FP_CONTRACT OFF
    #pragma unroll
    for (int plane = 0; plane < 3; ++plane) {
        const size_t cells = get_global_size(0), at = get_global_id(0), left = (at + cells - 1) % cells;
        typedef char Cell, flotilla_map;
        const ulong16 flotilla_position = 7;
        global uint4* own = slot(out + plane * cells);
        vstore4(vload4(left + plane * cells, (global const uint*)in), at + plane * cells, (global uint*)out);
        own->x += weighed(&weights[plane], in + plane * cells + (at + 1) % cells) + in[at].c + weighed(few + plane, &in[at]);
        (*own).zw = own[0].xy + weights[1] + (absent ? absent[0] : as_uint(few[few[0] % 2]));
        ++((global uint*)own)[1];
        atomic_add((global uint*)own + 2, own - out);
        float whole = fract(2.5f + plane, (global float*)own + 3);
        own->w += whole * 2;
    }
})";

TEST_CASE_METHOD(PieceRig, "a packed piece finds each of its stretches", "[ranks]") {
    const char* const options = GENERATE("-cl-std=CL1.2", "-cl-std=CL3.0");
    constexpr uint64_t cells = 256, plane = cells * 16, unit = analysis::stretch_unit, share = plane / 4;
    const api::KernelCode code = analysed_kernel(planes_source, options);
    REQUIRE(await_variant(code, api::Addressing::packed).failure == "");
    const std::string& rewritten =
        code.build->pieces(api::Addressing::packed).analysis().wait().findings.variant.units.at(0);
    const Kernel original = kernel_of(program(planes_source, options), "k");
    const Kernel variant = kernel_of(program(rewritten.c_str(), options), "k");
    Words input(3 * plane / 4);
    std::iota(input.begin(), input.end(), 1000);
    const Memory few = buffer_of(Words{11, 13, 17}), expected = buffer(3 * plane), in = buffer_of(input);
    set_args(original, expected, in, few, cl_mem{});
    launch(queues[0], original, cells);

    // The first quarter, whose left neighbour is the last cell.
    std::array<partition::Packing, 4> packings;
    Words packed_input, wanted;
    for (uint64_t start = 0; start < 3 * plane; start += plane) {
        packings[0].push_back({Range::sized(start, share), 4 * wanted.size()});
        for (const cl_uint word : read<cl_uint>(queues[0], expected, share / 4, start / 4)) wanted.push_back(word);
        for (const Range bytes : {Range::sized(start, share + unit), Range::sized(start + plane - unit, unit)}) {
            packings[1].push_back({bytes, 4 * packed_input.size()});
            packed_input.insert(packed_input.end(), input.data() + bytes.begin / 4, input.data() + bytes.end / 4);
        }
    }
    whole = {.global = {cells, 1, 1}, .local = {cells / 4, 1, 1}, .arguments = std::vector<Argument>(4)};
    const KernelCall call = api::packed_piece_call(code, whole, {.end = {1, 1, 1}}, packings);
    const Memory out = buffer(3 * share), own_in = buffer_of(packed_input);
    const Memory table = buffer_of(std::get<arg::Table>(call.arguments.at(5)).bytes);
    cl_ulong16 position;
    std::memcpy(&position, std::get<arg::Value>(call.arguments.at(4)).bytes.data(), sizeof position);
    set_args(variant, out, own_in, few, cl_mem{}, position, table, cl_ulong{0});
    CL(clEnqueueNDRangeKernel(queues[0], variant, 1, nullptr, call.global.data(), call.local.data(), 0, nullptr,
                              nullptr));
    CHECK(Rig::contents(queues[0], out) == wanted);
}

TEST_CASE("a kernel that asks only for its ids runs as it is", "[ranks]") {
    const api::KernelCode code = analysed_kernel("kernel void k(global int* x) { x[get_global_id(0)] = 1; }");
    const api::KernelAnalysis& analysis = api::await_analysis(code);
    REQUIRE(analysis.no_summary == "");
    CHECK(analysis.summary->name == "k");
    KernelCall whole{.offset = {3, 0, 0}, .global = {30, 1, 1}, .local = {8, 1, 1}};
    CHECK_FALSE(api::needs_variant(analysis, whole, 7));
    CHECK(api::variant_if_ready(code) == nullptr);
    const KernelCall last = api::piece_call(code, whole, {.begin = {2, 0, 0}});
    CHECK(std::array{last.offset[0], last.global[0]} == std::array<uint64_t, 2>{19, 14});
    whole.offset[0] = UINT32_MAX;
    CHECK(api::needs_variant(analysis, whole, 7));
}

TEST_CASE("stored findings serve at once, and damaged ones are made again", "[ranks]") {
    const char* const source = "kernel void k(global int* x) { x[get_group_id(0)] = 1; }";
    const Bytes stored = analysed_kernel(source).build->pieces().analysis().to_store();
    const api::KernelCode loaded = analysed_kernel(source, "", {}, stored);
    REQUIRE(api::analysis_if_ready(loaded) != nullptr);
    CHECK(await_variant(loaded).failure == "");
    const Bytes cut(stored.begin(), stored.end() - 1);
    CHECK(analysed_kernel(source, "", {}, cut).build->pieces().analysis().to_store() == stored);
    const api::KernelCode other = analysed_kernel("kernel void k(int x) {}", "", {}, stored);
    CHECK(api::await_analysis(other).summary == nullptr);
}

TEST_CASE("a variant that the driver refuses is a reason", "[ranks]") {
    // The variant loses the pragma that gives PoCL's own macro back.
    const api::KernelCode code = analysed_kernel(R"(#pragma push_macro("max")
#undef max
#pragma pop_macro("max")
kernel void k(global int* x) { *x = max(*x, (int)get_group_id(0)); })");
    CHECK(api::await_analysis(code).summary != nullptr);
    CHECK(await_variant(code).failure.find("the driver does not build") != std::string::npos);
}

TEST_CASE("a device with members builds on each, and its binaries carry the analysis", "[ranks]") {
    api::Platform& platform = *api::Platform::instance();
    api::Device one({&platform.device(DeviceId{0}), &platform.device(DeviceId{1})}, api::session().devices()[0], 1_MiB);
    const auto context =
        std::make_shared<api::Context>(api::Devices{&one}, std::vector<cl_context_properties>(), nullptr);
    const auto program_of = [&](auto... arguments) { return std::make_shared<api::Program>(*context, arguments...); };
    const auto binary_of = [](const api::Program& program) {
        return *program.binaries([](size_t) { return true; }).at(0);
    };

    const auto object = program_of(api::Program::Made::from_source, api::Devices{&one},
                                   std::string("kernel void k(global int* x) { x[get_group_id(0)] = 2; }"));
    object->compile({&one}, {}, {});
    const auto linked = program_of(api::Program::Made::by_linking, api::Devices{&one});
    linked->link({object.get()}, {});
    const Bytes early = binary_of(*linked);
    const auto loaded = program_of(api::Devices{&one}, std::vector{api::load_binary(one, early)});
    loaded->build({&one}, {});

    for (const auto& program : {linked, loaded}) {
        CHECK(program->part(one).status() == CL_BUILD_SUCCESS);
        const api::Kernel kernel(*program, program->executables(), "k");
        for (const api::Device* member : one.members()) {
            const api::KernelCode& code = kernel.code_on(*member);
            CHECK(&code.build->device() == member);
            REQUIRE(api::analysis_if_ready(code) != nullptr);
            CHECK(await_variant(code).failure == "");
        }
    }
    CHECK(binary_of(*linked) == early);
}

// These two are parts of test_analyser.py.
TEST_CASE("build", "[.]") {
    const Program kept = Cluster().program("kernel void k(global int* x) {}");
    while (!std::filesystem::exists("started")) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

TEST_CASE("analyse", "[.]") {
    const api::KernelCode code = analysed_kernel("#ifndef ANY\nkernel void k(global int* x) {}\n#endif");
    std::printf("reason: '%s'\n", api::await_analysis(code).no_summary.c_str());
}

}  // namespace
}  // namespace flotilla::testing
