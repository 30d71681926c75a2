#include "launcher/rank/link_trial.hpp"

#include <bit>
#include <functional>
#include <numeric>

#include "compute-node/devices/native_device.hpp"
#include "compute-node/devices/query.hpp"
#include "runtime/base/clock.hpp"
#include "runtime/base/error.hpp"

namespace flotilla {

namespace {

constexpr uint64_t largest_trial = 16_MiB;
constexpr int timed_copies = 4;

using Words = std::vector<uint32_t>;

// One end of the link, with a buffer on it.
class LinkEnd {
public:
    LinkEnd(cl_context context, cl_device_id device, size_t size) : size_(size) {
        Status status = CL_SUCCESS;
        queue_.reset(clCreateCommandQueue(context, device, 0, &status));
        check_driver(status, "clCreateCommandQueue");
        buffer_.reset(clCreateBuffer(context, CL_MEM_READ_WRITE, size, nullptr, &status));
        check_driver(status, "clCreateBuffer");
    }

    void write(const Words& words) const {
        check_driver(
            clEnqueueWriteBuffer(queue_.get(), buffer_.get(), CL_FALSE, 0, size_, words.data(), 0, nullptr, nullptr),
            "clEnqueueWriteBuffer");
        check_driver(clFinish(queue_.get()), "clFinish");
    }

    // The start of each of the first rows.
    void copy(const LinkEnd& from, size_t width, size_t rows, size_t pitch) const {
        const std::array<size_t, 3> origin{}, region{width, rows, 1};
        check_driver(clEnqueueCopyBufferRect(queue_.get(), from.buffer_.get(), buffer_.get(), origin.data(),
                                             origin.data(), region.data(), pitch, 0, pitch, 0, 0, nullptr, nullptr),
                     "clEnqueueCopyBufferRect");
        check_driver(clFinish(queue_.get()), "clFinish");
    }

    void check(const Words& expected, const char* kind) const {
        Words words(expected.size());
        check_driver(
            clEnqueueReadBuffer(queue_.get(), buffer_.get(), CL_TRUE, 0, size_, words.data(), 0, nullptr, nullptr),
            "clEnqueueReadBuffer");
        require(words == expected, CL_OUT_OF_RESOURCES, "a {} transfer gave wrong bytes", kind);
    }

private:
    size_t size_;
    Native<cl_command_queue> queue_;
    Native<cl_mem> buffer_;
};

double bytes_a_second(size_t size, const std::function<void()>& transfer) {
    Nanos best = std::numeric_limits<Nanos>::max();
    for (int i = 0; i < timed_copies; ++i) {
        const Nanos start = now();
        transfer();
        best = std::min(best, now() - start);
    }
    return static_cast<double>(size) * 1e9 / static_cast<double>(best);
}

double measure(int from, int to) {
    const auto all = query_list<cl_device_id>(clGetDeviceIDs, query_list<cl_platform_id>(clGetPlatformIDs).at(0),
                                              CL_DEVICE_TYPE_ALL);
    std::vector<cl_device_id> devices{all.at(static_cast<size_t>(to))};
    if (from >= 0) devices.push_back(all.at(static_cast<size_t>(from)));
    uint64_t size = largest_trial;
    for (cl_device_id device : devices)
        size = std::min(
            size, std::bit_floor(query_value<cl_ulong>(clGetDeviceInfo, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE) / 2));
    Status status = CL_SUCCESS;
    const Native<cl_context> context(
        clCreateContext(nullptr, static_cast<cl_uint>(devices.size()), devices.data(), nullptr, nullptr, &status));
    check_driver(status, "clCreateContext");

    Words words(size / sizeof(uint32_t));
    std::iota(words.begin(), words.end(), static_cast<uint32_t>(now()));
    const LinkEnd target(context.get(), devices[0], size);
    double speed = 0;
    if (from < 0) {
        speed = bytes_a_second(size, [&] { target.write(words); });
    } else {
        const LinkEnd source(context.get(), devices[1], size);
        Words expected(words.size());
        source.write(words);
        target.write(expected);
        const size_t pitch = size / 64;
        for (const auto& [width, rows, kind] :
             {std::tuple<size_t, size_t, const char*>(pitch / 64, 1, "small"), {pitch / 2, 64, "strided"}}) {
            target.copy(source, width, rows, pitch);
            for (size_t first = 0; first < rows * pitch; first += pitch)
                std::memcpy(&expected[first / sizeof(uint32_t)], &words[first / sizeof(uint32_t)], width);
            target.check(expected, kind);
        }
        speed = bytes_a_second(size, [&] { target.copy(source, size, 1, size); });
    }
    target.check(words, "large");
    return speed;
}

}  // namespace

std::string try_link(int from, int to) try { return text("ok {:.0f}", measure(from, to)); } catch (const Error& error) {
    return error.what();
}

}  // namespace flotilla
