// Building, linking and caching programs, and what kernels take and print.
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>

#include "opencl.hpp"

namespace flotilla::testing {
namespace {

using Binary = std::vector<unsigned char>;

struct ProgramRig : Rig {
    // What the program's kernel `answer(global uint*)` writes.
    cl_uint answer(cl_program from, cl_command_queue on) const {
        const Memory x = buffer(4);
        const Kernel kernel = kernel_of(from, "answer");
        set_args(kernel, x);
        run_items(on, kernel, 1);
        return contents(on, x)[0];
    }

    Program from_binary(cl_device_id device, const Binary& binary) const {
        const unsigned char* bytes = binary.data();
        const size_t length = binary.size();
        return Program(CL_CREATE(clCreateProgramWithBinary, context, 1, &device, &length, &bytes, nullptr));
    }
};

std::vector<Binary> binaries_of(cl_program program) {
    std::vector<Binary> binaries;
    std::vector<unsigned char*> places;
    for (size_t bytes : info_list<size_t>(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES))
        places.push_back(binaries.emplace_back(bytes).data());
    CL(clGetProgramInfo(program, CL_PROGRAM_BINARIES, places.size() * sizeof(char*), places.data(), nullptr));
    return binaries;
}

cl_build_status build_status(cl_program program, cl_device_id device) {
    return info<cl_build_status>(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_STATUS);
}

// The working directory is a new, empty folder for as long as this lives.
class ScratchDirectory {
public:
    ScratchDirectory() {
        expect(mkdtemp(path_.data()) != nullptr, "cannot make a temporary folder");
        std::filesystem::current_path(path_);
    }
    ~ScratchDirectory() {
        std::error_code ignored;
        std::filesystem::current_path(previous_, ignored);
        std::filesystem::remove_all(path_, ignored);
    }

private:
    std::filesystem::path previous_ = std::filesystem::current_path();
    std::string path_ = std::filesystem::temp_directory_path() / "flotilla-test-XXXXXX";
};

// Standard output goes to memory for as long as this lives.
class CapturedOutput {
public:
    CapturedOutput() {
        std::fflush(stdout);
        dup2(file_, STDOUT_FILENO);
    }
    ~CapturedOutput() {
        dup2(saved_, STDOUT_FILENO);
        close(saved_);
        close(file_);
    }
    std::string text() const {
        std::fflush(stdout);
        std::string all(4096, '\0');
        all.resize(size_t(std::max<ssize_t>(0, pread(file_, all.data(), all.size(), 0))));
        return all;
    }

private:
    int saved_ = dup(STDOUT_FILENO), file_ = memfd_create("stdout", 0);
};

const char* const answer_42 = "kernel void answer(global uint* x) { *x = 42; }";

}  // namespace

TEST_CASE_METHOD(ProgramRig, "a program built for one device runs there only", "[programs]") {
    const Program only_b = unbuilt_program(answer_42);
    CL(clBuildProgram(only_b, 1, &device_b, "", nullptr, nullptr));
    CHECK(build_status(only_b, device_a) == CL_BUILD_NONE);
    CHECK(build_status(only_b, device_b) == CL_BUILD_SUCCESS);
    CHECK(answer(only_b, b) == 42);

    const Kernel kernel = kernel_of(only_b, "answer");
    const Memory x = buffer(4);
    const size_t one = 1;
    set_args(kernel, x);
    CHECK(clEnqueueNDRangeKernel(a, kernel, 1, nullptr, &one, &one, 0, nullptr, nullptr) ==
          CL_INVALID_PROGRAM_EXECUTABLE);
}

TEST_CASE_METHOD(ProgramRig, "a failed build has a log for each device, and can be mended by options", "[programs]") {
    const Program broken = unbuilt_program("kernel void answer(global uint* x) { *x = MISSING_NAME; }");
    CHECK(clBuildProgram(broken, 0, nullptr, "", nullptr, nullptr) == CL_BUILD_PROGRAM_FAILURE);
    for (cl_device_id device : devices) {
        CHECK(build_status(broken, device) == CL_BUILD_ERROR);
        const std::string log = info_text(clGetProgramBuildInfo, broken, device, CL_PROGRAM_BUILD_LOG);
        CHECK(log.find("MISSING_NAME") != std::string::npos);
    }
    CHECK(STATUS_OF(clCreateKernel, broken, "answer") == CL_INVALID_PROGRAM_EXECUTABLE);

    static std::atomic<int> calls{0};
    CL(clBuildProgram(
        broken, 0, nullptr, "-D MISSING_NAME=7", [](cl_program, void*) { ++calls; }, nullptr));
    REQUIRE(eventually([] { return calls == 1; }));
    CHECK(info_text(clGetProgramBuildInfo, broken, device_b, CL_PROGRAM_BUILD_OPTIONS) == "-D MISSING_NAME=7");
    CHECK(answer(broken, b) == 7);
}

TEST_CASE_METHOD(ProgramRig, "programs compile with header programs and link through a library", "[programs]") {
    const Program header = unbuilt_program("uint twice(uint n);\n#define HALF 21\n");
    const Program callee = unbuilt_program("uint twice(uint n) { return 2 * n; }");
    const Program caller =
        unbuilt_program("#include \"twice.h\"\nkernel void answer(global uint* x) { *x = twice(HALF); }");
    const char* header_name = "twice.h";
    CL(clCompileProgram(callee, 0, nullptr, "", 0, nullptr, nullptr, nullptr, nullptr));
    CL(clCompileProgram(caller, 0, nullptr, "", 1, header.address(), &header_name, nullptr, nullptr));
    const Program library(
        CL_CREATE(clLinkProgram, context, 0, nullptr, "-create-library", 1, callee.address(), nullptr, nullptr));
    const cl_program parts[] = {caller, library};
    const Program linked(CL_CREATE(clLinkProgram, context, 0, nullptr, "", 2, parts, nullptr, nullptr));

    const auto type = [&](cl_program of) {
        return info<cl_program_binary_type>(clGetProgramBuildInfo, of, device_b, CL_PROGRAM_BINARY_TYPE);
    };
    CHECK(type(caller) == CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT);
    CHECK(type(library) == CL_PROGRAM_BINARY_TYPE_LIBRARY);
    CHECK(type(linked) == CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
    CHECK(answer(linked, a) == 42);
    CHECK(answer(linked, b) == 42);
}

TEST_CASE_METHOD(ProgramRig, "a cached binary loads on every device of its kind and on no other", "[programs]") {
    const Binary cached = binaries_of(Cluster().program(answer_42)).front();
    const auto kind = [](cl_device_id device) { return info_text(clGetDeviceInfo, device, CL_DEVICE_NAME); };
    const auto type = [](cl_device_id device) { return info<cl_device_type>(clGetDeviceInfo, device, CL_DEVICE_TYPE); };
    const unsigned char* bytes = cached.data();
    const size_t length = cached.size();
    for (size_t d = 0; d < size(); ++d) {
        if (kind(devices[d]) == kind(device_a)) {
            const Program loaded = from_binary(devices[d], cached);
            CL(clBuildProgram(loaded, 0, nullptr, "", nullptr, nullptr));
            CHECK(answer(loaded, queues[d]) == 42);
        } else if (type(devices[d]) != type(device_a)) {
            CHECK(STATUS_OF(clCreateProgramWithBinary, context, 1, &devices[d], &length, &bytes, nullptr) ==
                  CL_INVALID_BINARY);
        }
    }
}

TEST_CASE_METHOD(ProgramRig, "a damaged binary is refused", "[programs]") {
    const Binary good = binaries_of(code).back();
    REQUIRE(good.size() > 16);
    std::vector<Binary> damaged{Binary(good.begin(), good.end() - 1), Binary(good.begin(), good.begin() + 9),
                                Binary(good.size(), 0xFF)};
    for (size_t at : {size_t{0}, size_t{12}, good.size() / 2, good.size() - 1}) damaged.emplace_back(good)[at] ^= 0x10;
    for (const Binary& binary : damaged) {
        const unsigned char* bytes = binary.data();
        const size_t length = binary.size();
        cl_int verdict = CL_SUCCESS;
        CHECK(STATUS_OF(clCreateProgramWithBinary, context, 1, &device_b, &length, &bytes, &verdict) ==
              CL_INVALID_BINARY);
        CHECK(verdict == CL_INVALID_BINARY);
    }
}

TEST_CASE_METHOD(ProgramRig, "includes resolve from the application's working directory, and are read anew",
                 "[programs]") {
    const ScratchDirectory here;
    std::filesystem::create_directories("headers/inner");
    std::ofstream("headers/outer.h") << "#include \"inner/value.h\"\n";
    for (cl_uint value : {11u, 12u}) {
        std::ofstream("headers/inner/value.h") << "#define VALUE " << value << "\r\n";
        const Program built =
            program("#include \"outer.h\"\nkernel void answer(global uint* x) { *x = VALUE; }", "-I headers");
        CHECK(answer(built, b) == value);
    }
}

TEST_CASE_METHOD(ProgramRig, "a kernel's printf has reached standard output when its event completes", "[programs]") {
    const Kernel say = kernel_of(program(R"(kernel void say(int n) { printf("said %d\n", n); })"), "say");
    std::vector<std::string> seen;
    {
        const CapturedOutput output;
        for (size_t d = 0; d < size(); ++d) {
            set_args(say, cl_int(d));
            wait({run_items(queues[d], say, 1)});
            seen.push_back(output.text());
        }
    }
    std::string expected;
    for (size_t d = 0; d < size(); ++d) CHECK(seen[d] == (expected += "said " + std::to_string(d) + "\n"));
}

TEST_CASE_METHOD(ProgramRig, "kernels take structs, vectors, local memory, constants and null buffers", "[programs]") {
    const Program built = program(R"(
        typedef struct { uint low; ulong high; } Pair;
        kernel void gather(global uint* out, Pair pair, uint4 four, local uint* scratch, constant uint* table,
                        global uint* absent) {
            size_t me = get_local_id(0);
            scratch[me] = table[me] + get_global_id(0);
            barrier(CLK_LOCAL_MEM_FENCE);
            out[me] = scratch[1 - me] + pair.low + (uint)(pair.high >> 32) + four.w + (absent ? 1 : 0);
        })");
    struct Pair {
        cl_uint low;
        cl_ulong high;
    };
    const Memory out = buffer(8), table = buffer_of(Words{10, 20});
    const Kernel original = kernel_of(built, "gather");
    set_args(original, out, Pair{100, cl_ulong{1000} << 32}, cl_uint4{{0, 0, 0, 10000}});
    CL(clSetKernelArg(original, 3, 8, nullptr));
    CL(clSetKernelArg(original, 4, sizeof(cl_mem), table.address()));
    CL(clSetKernelArg(original, 5, sizeof(cl_mem), nullptr));
    const Kernel clone(CL_CREATE(clCloneKernel, original));
    set_args(original, table);

    const size_t offset = 4, two = 2;
    CL(clEnqueueNDRangeKernel(b, clone, 1, &offset, &two, &two, 0, nullptr, nullptr));
    CHECK(contents(b, out) == Words{11125, 11114});
    CHECK(info<cl_uint>(clGetKernelInfo, clone, CL_KERNEL_NUM_ARGS) == 6);
    CHECK(info<size_t>(clGetKernelWorkGroupInfo, clone, device_b, CL_KERNEL_WORK_GROUP_SIZE) >= 2);
}

TEST_CASE_METHOD(ProgramRig, "a source of many megabytes builds", "[.][long]") {
    std::string source;
    for (int line = 0; source.size() < 24 * MiB; ++line)
        source += "#define VALUE_" + std::to_string(line) + " " + std::to_string(line) + " // " +
                  std::string(200, '-') + "\n";
    source += "kernel void answer(global uint* x) { *x = VALUE_100000; }";
    const Program built = program(source.c_str());
    CHECK(answer(built, b) == 100000);
    CHECK((info_text(clGetProgramInfo, built, CL_PROGRAM_SOURCE) == source));
}

}  // namespace flotilla::testing
