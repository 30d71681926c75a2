// However a program was made, it builds, and its const arguments are known. These also run on picky/driver.cpp.
#include <CL/cl_ext_flotilla.h>

#include "opencl.hpp"

namespace flotilla::testing {
namespace {

const char* const with_idle_kernels = R"(
kernel void idle(void) {}
kernel void also_idle() {}
kernel void fetch(global uint* x, global const uint* y, local uint* scratch, long n) { *x = (*scratch = *y) + n; }
)";

struct SignatureRig : Rig {
    void check_fetch(cl_program from, bool knows_const = true) const {
        cl_functions_flotilla fl{};
        CL(clLoadFunctionsFLOTILLA(platform, &fl));
        const Memory x = buffer(4), y = buffer(4);
        const Kernel fetch = kernel_of(from, "fetch");
        set_args(fetch, x, y);
        CL(clSetKernelArg(fetch, 2, 4, nullptr));
        const cl_long n = 2;
        CL(clSetKernelArg(fetch, 3, sizeof n, &n));
        write(a, y, Words{40});
        wait({run_items(b, fetch, 1)});
        CHECK(contents(b, x) == Words{42});
        size_t kept = 0;
        CL(fl.clGetBufferResidencyFLOTILLA(y, 0, 4, device_a, &kept));
        if (knows_const) CHECK(kept == 4);
        wait({run_items(a, kernel_of(from, "idle"), 1)});
    }

    Program reloaded(cl_program from) const {
        const auto sizes = info_list<size_t>(clGetProgramInfo, from, CL_PROGRAM_BINARY_SIZES);
        std::vector<std::vector<unsigned char>> binaries;
        std::vector<const unsigned char*> places;
        for (const size_t bytes : sizes) places.push_back(binaries.emplace_back(bytes).data());
        CL(clGetProgramInfo(from, CL_PROGRAM_BINARIES, places.size() * sizeof(void*), places.data(), nullptr));
        if (info_text(clGetDeviceInfo, device_a, CL_DEVICE_NAME) ==
            info_text(clGetDeviceInfo, device_b, CL_DEVICE_NAME))
            CHECK(binaries.front() == binaries.back());
        Program loaded(CL_CREATE(clCreateProgramWithBinary, context, static_cast<cl_uint>(size()), devices.data(),
                                 sizes.data(), places.data(), nullptr));
        CL(clBuildProgram(loaded, 0, nullptr, "", nullptr, nullptr));
        return loaded;
    }
};

TEST_CASE_METHOD(SignatureRig, "const is known beside a kernel with no arguments, and from a binary",
                 "[ranks][picky]") {
    const Program built = program(with_idle_kernels);
    check_fetch(built);
    check_fetch(reloaded(built));
}

TEST_CASE_METHOD(SignatureRig, "the same holds for a program that is compiled and linked", "[ranks][picky]") {
    const Program object = unbuilt_program(with_idle_kernels);
    CL(clCompileProgram(object, 0, nullptr, "", 0, nullptr, nullptr, nullptr, nullptr));
    const Program linked(CL_CREATE(clLinkProgram, context, 0, nullptr, "", 1, object.address(), nullptr, nullptr));
    check_fetch(linked);
    check_fetch(reloaded(linked));
}

TEST_CASE_METHOD(SignatureRig, "a kernel runs even if its driver cannot be made to tell of it", "[ranks][picky]") {
    check_fetch(program((with_idle_kernels + std::string("kernel void caller(int n) { idle(); }")).c_str()), false);
}

}  // namespace
}  // namespace flotilla::testing
