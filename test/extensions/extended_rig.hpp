// The end-to-end fixture, with the extensions' functions.
#pragma once
#include <CL/cl_ext_flotilla.h>

#include <numeric>
#include <random>

#include "opencl.hpp"

extern "C" cl_int load_functions_in_c(cl_platform_id platform, cl_functions_flotilla* functions);

// The last three arguments of a command that waits for nothing and has no event.
#define NO_EVENTS 0, nullptr, nullptr

namespace flotilla::testing {

using At = cl_buffer_at_flotilla;

struct ExtendedRig : Rig {
    cl_functions_flotilla fl{};
    std::mt19937_64 random{1};

    ExtendedRig() { CL(load_functions_in_c(platform, &fl)); }

    Words random_words(size_t count) {
        Words words(count);
        for (cl_uint& word : words) word = cl_uint(random());
        return words;
    }

    // A buffer whose only copy is on the queue's device.
    template <class T>
    Memory buffer_on(cl_command_queue on, const std::vector<T>& values) const {
        Memory made = buffer(values.size() * sizeof(T));
        write(on, made, values);
        return made;
    }

    Memory spanning_buffer(size_t bytes) const {
        const cl_mem_properties spanning[] = {CL_MEM_SPANNING_FLOTILLA, CL_TRUE, 0};
        return Memory(CL_CREATE(clCreateBufferWithProperties, context, spanning, 0, bytes, nullptr));
    }

    static size_t bytes_in(cl_mem x) { return info<size_t>(clGetMemObjectInfo, x, CL_MEM_SIZE); }

    size_t resident(cl_mem x, size_t offset, size_t bytes, cl_device_id device) const {
        size_t valid = 0;
        CL(fl.clGetBufferResidencyFLOTILLA(x, offset, bytes, device, &valid));
        return valid;
    }
    size_t resident(cl_mem x, cl_device_id device) const { return resident(x, 0, bytes_in(x), device); }

    cl_int place(cl_mem x, const std::vector<cl_device_id>& on, cl_bitfield flags = 0) const {
        return fl.clEnqueuePlaceBufferFLOTILLA(a, x, 0, bytes_in(x), cl_uint(on.size()), on.data(), flags, NO_EVENTS);
    }

    // Adds to each word of x with one work-item for thousands of them, which keeps large buffers quick.
    Kernel add_kernel() const {
        static const auto* const built = new Program(program(R"(
            kernel void add_run(global uint* x, uint first, uint count, uint n) {
                for (uint i = first; i < first + count; ++i) x[i] += n;
            })"));
        return kernel_of(*built, "add_run");
    }

    // The kernel's first argument must be set.
    static cl_int add_run(cl_command_queue on, cl_kernel kernel, size_t first, size_t count, cl_uint n,
                          const Waits& after = {}) {
        const cl_uint numbers[] = {cl_uint(first), cl_uint(count), n};
        for (cl_uint i = 0; i < 3; ++i) CL(clSetKernelArg(kernel, i + 1, sizeof(cl_uint), &numbers[i]));
        return clEnqueueTask(on, kernel, after.count(), after.list(), nullptr);
    }

    cl_int add_to(cl_command_queue on, cl_mem x, cl_uint n) const {
        const Kernel kernel = add_kernel();
        set_args(kernel, x);
        return add_run(on, kernel, 0, words_in(x), n);
    }
};

inline Words plus(Words words, cl_uint n) {
    for (cl_uint& word : words) word += n;
    return words;
}

// Keeps a failure from printing megabytes.
template <class T>
bool same_bits(const std::vector<T>& x, const std::vector<T>& y) {
    return x.size() == y.size() && (x.empty() || std::memcmp(x.data(), y.data(), x.size() * sizeof(T)) == 0);
}

// A shared allocation of words.
class SharedWords {
public:
    SharedWords(const ExtendedRig& rig, size_t count)
        : rig_(rig),
          words_(static_cast<cl_uint*>(
              CL_CREATE(rig.fl.clSharedAllocFLOTILLA, rig.context, nullptr, count * sizeof(cl_uint)))),
          count_(count) {}
    SharedWords(const SharedWords&) = delete;
    ~SharedWords() { rig_.fl.clSharedFreeFLOTILLA(rig_.context, words_); }

    operator cl_uint*() const { return words_; }
    Words copy() const { return {words_, words_ + count_}; }

    // Enqueues a kernel that adds to some of the words.
    void add(cl_command_queue on, size_t first, size_t count, cl_uint n, const Waits& after = {}) const {
        const Kernel kernel = rig_.add_kernel();
        CL(rig_.fl.clSetKernelArgSharedFLOTILLA(kernel, 0, words_));
        CL(ExtendedRig::add_run(on, kernel, first, count, n, after));
    }

private:
    const ExtendedRig& rig_;
    cl_uint* words_;
    size_t count_;
};

}  // namespace flotilla::testing
