// What the application decides about programs and kernels by itself, from the facts of their builds.
#include <CL/cl_ext_flotilla.h>

#include <array>

#include "opencl.hpp"

namespace flotilla::testing {
namespace {

const char* const signatures = R"(
typedef sampler_t Lookup;
kernel void pointers(global const uint* a, constant uint* b, global uint* const c, global uint* restrict d) {
    *c = *a + *b + *d;
}
kernel void kinds(local uint* scratch, read_only image2d_t in, sampler_t how, global float4* out, float3 three) {
    *out = read_imagef(in, how, (int2)(*scratch = 0)) + three.x;
}
kernel void renamed(read_only image2d_t in, Lookup how, global float4* out) { *out = read_imagef(in, how, (int2)0); }
kernel __attribute__((reqd_work_group_size(4, 1, 1))) void fixed(global uint* x) { *x = get_local_size(0); }
)";

struct KernelRig : Rig {
    Kernel kernel(const char* name) const {
        static const auto* const built = new Program(program(signatures));
        return kernel_of(*built, name);
    }

    // Whether each argument of `pointers` still has its copy on device a after a launch on b.
    std::vector<bool> kept_copies(cl_mem_flags last_flags) const {
        cl_functions_flotilla fl{};
        CL(clLoadFunctionsFLOTILLA(platform, &fl));
        const std::array buffers{buffer(4), buffer(4), buffer(4), buffer(4, last_flags)};
        for (const Memory& each : buffers) write(a, each, Words{1});
        const Kernel pointers = kernel("pointers");
        set_args(pointers, buffers[0], buffers[1], buffers[2], buffers[3]);
        wait({run_items(b, pointers, 1)});
        std::vector<bool> kept;
        for (const Memory& each : buffers) {
            size_t bytes = 0;
            CL(fl.clGetBufferResidencyFLOTILLA(each, 0, 4, device_a, &bytes));
            kept.push_back(bytes == 4);
        }
        return kept;
    }

    Memory image(cl_mem_flags flags) const {
        const cl_image_format format{CL_RGBA, CL_FLOAT};
        std::array<float, 4> pixel{1, 2, 3, 4};
        return Memory(
            CL_CREATE(clCreateImage2D, context, flags | CL_MEM_COPY_HOST_PTR, &format, 1, 1, 0, pixel.data()));
    }

    Sampler sampler() const {
        return Sampler(CL_CREATE(clCreateSampler, context, CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST));
    }
};

TEST_CASE_METHOD(KernelRig, "only what a kernel writes loses its other copies", "[analysed]") {
    CHECK(kept_copies(CL_MEM_READ_WRITE) == std::vector{true, true, false, true});
}

TEST_CASE_METHOD(KernelRig, "with trust and no analysis, what it is declared to write does", "[trust]") {
    CHECK(kept_copies(CL_MEM_READ_WRITE) == std::vector{true, true, false, false});
    CHECK(kept_copies(CL_MEM_READ_ONLY) == std::vector{true, true, false, true});
}

TEST_CASE_METHOD(KernelRig, "without trust, a const argument counts as written", "[distrust]") {
    CHECK(kept_copies(CL_MEM_READ_WRITE) == std::vector{false, true, false, false});
    CHECK(kept_copies(CL_MEM_READ_ONLY) == std::vector{false, true, false, false});
}

TEST_CASE_METHOD(KernelRig, "a write that is not traced counts whatever is declared", "[analysed][distrust]") {
    const Kernel writer = kernel_of(
        program("kernel void k(global const uint* x, global uint* y) { *(global uint*)(size_t)x = *y = 2; }"), "k");
    const Memory x = buffer(4), y = buffer(4, CL_MEM_READ_ONLY);
    for (cl_mem each : {cl_mem(x), cl_mem(y)}) write(a, each, Words{1});
    set_args(writer, x, y);
    wait({run_items(b, writer, 1)});
    CHECK(contents(a, x) == Words{2});
    CHECK(contents(a, y) == Words{2});
}

TEST_CASE_METHOD(KernelRig, "each kind of argument refuses the others", "[ranks]") {
    const Kernel kinds = kernel("kinds");
    const Memory x = buffer(16), foreign = Cluster().buffer(16), readable = image(CL_MEM_READ_ONLY);
    const Sampler how = sampler();
    const cl_float3 three{};
    CHECK(clSetKernelArg(kinds, 0, 4, &three) == CL_INVALID_ARG_VALUE);
    CHECK(clSetKernelArg(kinds, 0, 0, nullptr) == CL_INVALID_ARG_SIZE);
    CHECK(clSetKernelArg(kinds, 1, sizeof(cl_mem), x.address()) == CL_INVALID_MEM_OBJECT);
    CHECK(clSetKernelArg(kinds, 1, sizeof(cl_mem), image(CL_MEM_WRITE_ONLY).address()) == CL_INVALID_ARG_VALUE);
    CHECK(clSetKernelArg(kinds, 2, sizeof(cl_mem), x.address()) == CL_INVALID_SAMPLER);
    CHECK(clSetKernelArg(kinds, 2, 4, how.address()) == CL_INVALID_ARG_SIZE);
    CHECK(clSetKernelArg(kinds, 3, sizeof(cl_mem), readable.address()) == CL_INVALID_MEM_OBJECT);
    CHECK(clSetKernelArg(kinds, 3, sizeof(cl_mem), how.address()) == CL_INVALID_MEM_OBJECT);
    CHECK(clSetKernelArg(kinds, 3, sizeof(cl_mem), foreign.address()) == CL_INVALID_MEM_OBJECT);
    CHECK(clSetKernelArg(kinds, 4, 8, &three) == CL_INVALID_ARG_SIZE);

    const auto local_memory = info<cl_ulong>(clGetDeviceInfo, device_b, CL_DEVICE_LOCAL_MEM_SIZE);
    CL(clSetKernelArg(kinds, 0, local_memory + 1, nullptr));
    CL(clSetKernelArg(kinds, 1, sizeof(cl_mem), readable.address()));
    CL(clSetKernelArg(kinds, 2, sizeof(cl_sampler), how.address()));
    CL(clSetKernelArg(kinds, 3, sizeof(cl_mem), x.address()));
    CL(clSetKernelArg(kinds, 4, sizeof three, &three));
    CHECK(info<cl_ulong>(clGetKernelWorkGroupInfo, kinds, device_b, CL_KERNEL_LOCAL_MEM_SIZE) > local_memory);
    CHECK(clEnqueueTask(b, kinds, 0, nullptr, nullptr) == CL_OUT_OF_RESOURCES);
    CL(clSetKernelArg(kinds, 0, 4, nullptr));
    CL(clEnqueueTask(b, kinds, 0, nullptr, nullptr));
    CHECK(read<float>(b, x, 4) == std::vector<float>{1, 2, 3, 4});
}

TEST_CASE_METHOD(KernelRig, "a sampler under another type's name works or is refused, but crashes no rank", "[ranks]") {
    const Kernel renamed = kernel("renamed");
    const Memory in = image(CL_MEM_READ_ONLY), out = buffer(16);
    const Sampler how = sampler();
    if (clSetKernelArg(renamed, 1, sizeof(cl_sampler), how.address()) == CL_INVALID_ARG_VALUE) {
        CHECK(info_text(clGetDeviceInfo, device_a, CL_DEVICE_VERSION).find("PoCL") != std::string::npos);
        return;
    }
    set_args(renamed, in, how, out);
    run_items(b, renamed, 1);
    CHECK(read<float>(b, out, 4) == std::vector<float>{1, 2, 3, 4});
}

TEST_CASE_METHOD(KernelRig, "launches are checked against the kernel and the device", "[ranks]") {
    const Kernel fixed = kernel("fixed");
    Memory x = buffer(4);
    set_args(fixed, x);
    const size_t zero = 0, two = 2, eight = 8, most = SIZE_MAX;
    const auto start = [&](const size_t* offset, const size_t* global, const size_t* local) {
        return clEnqueueNDRangeKernel(b, fixed, 1, offset, global, local, 0, nullptr, nullptr);
    };
    CHECK(start(nullptr, &eight, &two) == CL_INVALID_WORK_GROUP_SIZE);
    CHECK(start(nullptr, &eight, &zero) == CL_INVALID_WORK_GROUP_SIZE);
    CHECK(start(&most, &eight, nullptr) == CL_INVALID_GLOBAL_OFFSET);
    CL(start(nullptr, &zero, nullptr));
    CL(start(nullptr, &eight, nullptr));
    CHECK(contents(b, x) == Words{4});
    x = Memory();
    CHECK(start(nullptr, &eight, nullptr) == CL_INVALID_KERNEL_ARGS);
}

TEST_CASE_METHOD(KernelRig, "argument information shows only when it was asked for", "[ranks]") {
    size_t size = 0;
    CHECK(clGetKernelArgInfo(kernel("pointers"), 0, CL_KERNEL_ARG_NAME, 0, nullptr, &size) ==
          CL_KERNEL_ARG_INFO_NOT_AVAILABLE);
    const Kernel asked = kernel_of(program(word_kernels, "-cl-kernel-arg-info"), "add_from");
    CHECK(info_text(clGetKernelArgInfo, asked, 1, CL_KERNEL_ARG_NAME) == "y");
    CHECK(info<cl_bitfield>(clGetKernelArgInfo, asked, 1, CL_KERNEL_ARG_TYPE_QUALIFIER) == CL_KERNEL_ARG_TYPE_CONST);
}

TEST_CASE_METHOD(KernelRig, "a kernel that differs between devices cannot be created", "[ranks]") {
    const Program two_ways = unbuilt_program("kernel void odd(TYPE n) {}\nkernel void even(int n) {}");
    CL(clBuildProgram(two_ways, 1, &device_a, "-DTYPE=int", nullptr, nullptr));
    CL(clBuildProgram(two_ways, 1, &device_b, "-DTYPE=long", nullptr, nullptr));
    CHECK(STATUS_OF(clCreateKernel, two_ways, "odd") == CL_INVALID_KERNEL_DEFINITION);
    CHECK(info_text(clGetProgramInfo, two_ways, CL_PROGRAM_KERNEL_NAMES) == "even");
}

TEST_CASE_METHOD(KernelRig, "a launch outlives its kernel, and a new build of its program", "[ranks]") {
    const Program again = program("kernel void k(global uint* x) { *x = N; }", "-DN=1");
    const Memory x = buffer(4);
    const Event go = user_event();
    {
        const Kernel first = kernel_of(again, "k");
        set_args(first, x);
        run_items(b, first, 1, {go});
    }
    CL(clBuildProgram(again, 0, nullptr, "-DN=2", nullptr, nullptr));
    CL(clSetUserEventStatus(go, CL_COMPLETE));
    CHECK(contents(b, x) == Words{1});
}

}  // namespace
}  // namespace flotilla::testing
