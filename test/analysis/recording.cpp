// The recording variant, as far as no driver is needed. test/one_device/merging.py runs it.
#include "analysis/frontend/recording.hpp"

#include "summaries.hpp"

namespace flotilla::test {
namespace {

VariantSource recording_of(const std::string& source) {
    Request request{{{}}, programs::Addressing::recording};
    request.units[0].source.main.content = source;
    request.units[0].source.options = "-cl-std=CL2.0";
    return write_recording_variant(request, summary_of(source, request.units[0].source.options));
}

TEST_CASE("a write is marked through any pointer, and in a function that asks where it is") {
    const char* const source =
        GENERATE("void put(int* p) { *p = 1; } kernel void k(global int* a) { int own; put(&own); put(a + own); }",
                 "void put(float* p) { vstore2((float2)(1), 1, p); } kernel void k(global float* a) { put(a); }",
                 "int at(void) { return get_group_id(0); } kernel void k(global int* const a) { a[at()]++; }",
                 "kernel void k(global atomic_int* a) { atomic_fetch_add(a, atomic_load(a + 1)); }",
                 "kernel void k(global int4* recording_ledger) { recording_ledger->xz = 1; }");
    INFO(source);
    const VariantSource variant = recording_of(source);
    CHECK((variant.kernels.at(0).unmarked.empty() && variant.kernels[0].marking_arguments == 2));
    CHECK(summary_of(variant.units.at(0), "-cl-std=CL2.0").kernels.at(0).arguments.at(1).written);
}

TEST_CASE("a write that cannot be marked exactly keeps only its own kernels from being recorded") {
    const auto [write, reason] = GENERATE(table<const char*, const char*>({
        {"__builtin_memcpy(a, &n, 4);", "__builtin_memcpy"},
        {"((global int4*)a)[1][n] = 0;", "lane"},
        {"struct __attribute__((packed)) s { char c; int x[2]; }; ((global struct s*)a)->x[n] = 0;", "packed"},
        {"other(a);", "another kernel"},
    }));
    const VariantSource variant =
        recording_of(std::string("kernel void other(global int* a) { *a = 1; } void put(global int* a, int n) {") +
                     write + "} kernel void k(global int* a, int n) { put(a, n); }");
    INFO(write);
    for (const VariantKernel& kernel : variant.kernels)
        CHECK((kernel.name == "k" ? kernel.unmarked.find(reason) != std::string::npos : kernel.unmarked.empty()));
}

}  // namespace
}  // namespace flotilla::test
