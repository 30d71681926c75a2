// Whatever decoding accepts must be safe to evaluate and to describe.
#include "analysis/summary/deciders.hpp"
#include "analysis/summary/describe.hpp"
#include "analysis/summary/evaluate.hpp"
#include "analysis/summary/pixels.hpp"
#include "runtime/base/error.hpp"
#include "target.hpp"

namespace flotilla::test {

using namespace analysis;

namespace {

// for (k = 0; k < n; ++k) a[k * n + (index `op` n)] = ..., as far as the summary knows.
KernelSummary kernel_with(Op op) {
    KernelSummary kernel{
        .name = "k", .arguments = {{"a", ArgumentKind::buffer}, {"n", ArgumentKind::value}}, .places = {{"", 1}}};
    kernel.outline.nodes = {{.op = Op::constant, .bits = 1, .number = 1},
                            {Op::constant, 64},
                            {.op = Op::constant, .bits = 64, .number = 1},
                            {Op::argument, 32, 1},
                            {Op::sign_extend, 64, 3},
                            {Op::index, 64},
                            {Op::counter, 64},
                            {Op::signed_less, 1, 6, 4},
                            {op, 64, 5, 4},
                            {Op::multiply, 64, 6, 4},
                            {Op::add, 64, 9, 8},
                            {Op::unsigned_less, 1, 5, 4},
                            {Op::select, 64, 11, 10, 5}};
    kernel.outline.loops = {
        {{{.start = 1, .step = 2, .limit = 4, .compares_signed = true, .comparison = 7, .outcome = true}}, true}};
    kernel.outline.blocks = {
        {.certain = true, .end = 2, .accesses = {{.offset = 12, .size = 4, .count = 4, .stride = 4}}},
        {0, 1, 7, true, 2, {{.effect = Effect::write, .certain = true, .offset = 10, .size = 1}}}};
    return kernel;
}

// The same with a cursor for the write's offset, which turns at n.
KernelSummary kernel_with_cursor() {
    KernelSummary kernel = kernel_with(Op::add);
    Outline& outline = kernel.outline;
    outline.nodes.insert(outline.nodes.end(), {{Op::unknown, 64, 1},
                                               {Op::signed_less, 1, 13, 4},
                                               {Op::add, 64, 13, 2},
                                               {Op::select, 64, 14, 15, 1},
                                               {Op::equal, 1, 4, 1}});
    outline.loops[0].systems = {{{.value = 13, .first = 1, .next = 16}}};
    outline.loops[0].counter = 6;
    outline.loops[0].varying = {6, 7, 9, 10, 12, 13, 14, 15, 16};
    outline.blocks[1].accesses[0].offset = 13;
    outline.gist = {17};
    return kernel;
}

// Reads an image at (index, index `op` 1.5) through a sampler, and writes it at (index, index).
KernelSummary kernel_with(RealOp op) {
    KernelSummary kernel{.name = "k",
                         .arguments = {{.name = "p", .kind = ArgumentKind::image, .image = ImageType::plane}},
                         .places = {{"", 1}}};
    kernel.outline.nodes = {
        {.op = Op::constant, .bits = 1, .number = 1},
        {Op::constant, 64},
        {Op::index, 32},
        {Op::real_of, 64, 2},
        {.op = Op::constant, .bits = 32, .number = std::bit_cast<uint32_t>(1.5F)},
        {Op::real_of, 64, 4, 0, 0, static_cast<uint64_t>(RealSource::bits)},
        {Op::real, 64, 3, 5, 0, static_cast<uint64_t>(op)},
        {.op = Op::constant, .bits = 32, .number = sampler_bits::normalized | sampler_bits::repeat}};
    kernel.outline.blocks = {
        {.certain = true,
         .end = 1,
         .accesses = {{.offset = 1, .size = 1, .pixel = {{3, 6, none}, 7, true}},
                      {.effect = Effect::write, .certain = true, .offset = 1, .size = 1, .pixel = {{2, 2, none}}}}}};
    return kernel;
}

}  // namespace

std::vector<Bytes> fuzz_seeds() {
    std::vector<Bytes> seeds;
    for (const Op op : {Op::add, Op::signed_remainder, Op::unsigned_divide, Op::bit_and, Op::bit_xor})
        seeds.push_back(encode({false, {kernel_with(op)}}));
    for (const RealOp op : {RealOp::divide, RealOp::to_int}) seeds.push_back(encode({false, {kernel_with(op)}}));
    seeds.push_back(encode({false, {kernel_with_cursor()}}));
    return seeds;
}

bool fuzz(ByteView input) {
    ProgramSummary program;
    try {
        program = decode_summary(input);
    } catch (const Error&) {
        return false;
    }
    describe(program);
    const ImageSides sides{2048, 1024, 512};
    const uint64_t value[] = {100, UINT64_MAX};
    for (const KernelSummary& kernel : program.kernels) {
        std::vector<LaunchArgument> arguments(kernel.arguments.size(), {std::as_bytes(std::span(value)), 1_GiB});
        for (size_t i = 0; i < arguments.size(); ++i)
            if (kernel.arguments[i].kind == ArgumentKind::image) arguments[i].value = std::as_bytes(std::span(sides));
        evaluate(kernel, {2, {5, 0}, {4096, 30}, {64, 3}, arguments}, {{1, 2, 0}, {40, 9, 1}});
        gist_of(kernel, [&](uint32_t index) { return arguments[index].value; });
        evaluate(kernel, {1, {}, {1_GiB}, {}, arguments});
    }
    return true;
}

}  // namespace flotilla::test
