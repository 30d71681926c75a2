// A kernel launch and images, as both the application and a compute rank describe them.
#pragma once
#include <CL/cl.h>

#include <array>
#include <optional>
#include <variant>

#include "runtime/base/bytes.hpp"
#include "runtime/base/few.hpp"
#include "runtime/base/ids.hpp"

namespace flotilla {

using Size3 = std::array<uint64_t, 3>;

// An image's bytes are numbered as if its pixels were packed, with no padding after rows or slices.
struct ImageShape {
    cl_mem_object_type type = 0;
    cl_image_format format{};
    uint64_t pixel_size = 0;
    Size3 extent{};  // as OpenCL's regions count: a 1D array's layers are its rows, a 2D array's its slices

    uint64_t row_pitch() const { return extent[0] * pixel_size; }
    uint64_t slice_pitch() const { return row_pitch() * extent[1]; }
    uint64_t size() const { return slice_pitch() * extent[2]; }
};

namespace arg {

struct Value {
    Few<std::byte, 16> bytes;

    static Value of(ByteView given) { return {{given.begin(), given.end()}}; }
    template <class T>
    static Value copy_of(const T& given) {
        return of(std::as_bytes(std::span(&given, 1)));
    }
    ByteView view() const { return {bytes.data(), bytes.size()}; }
};
struct Local {
    uint64_t size = 0;
};
struct Null {};
struct Sampler {
    bool normalized = false;
    cl_addressing_mode addressing = 0;
    cl_filter_mode filter = 0;
};
// A buffer that holds these bytes for this launch alone.
struct Table {
    Bytes bytes;
};
// The planner fills in where the memory lies.
struct Memory {
    AllocationId allocation{};
    uint64_t offset = 0;
    uint64_t size = 0;
    std::optional<ImageShape> buffer_image;  // set when a buffer's bytes are to be seen as an image
    uint64_t start = 0;                      // how far into these bytes the argument points; only SVM has any but 0
};

}  // namespace arg

using Argument = std::variant<arg::Value, arg::Local, arg::Null, arg::Sampler, arg::Memory, arg::Table>;

struct KernelCall {
    ProgramId program{};
    uint32_t kernel = 0;  // its position in the list that the program's build on that device gave
    uint32_t dimensions = 1;
    Size3 offset{};
    Size3 global{};
    Size3 local{};  // zeros leave it to the driver
    std::vector<Argument> arguments;
    bool muted = false;  // what it prints is dropped
    // It takes addresses from its inputs unchecked. So it never goes behind them in a driver's queue, which might run
    // it although they have failed.
    bool trusts_inputs = false;
};

}  // namespace flotilla
