// The little that an ordinary OpenCL program needs: counted handles, calls that throw when they fail, and one context
// over every device of the first platform. Nothing here knows of Flotilla.
#pragma once
#include <CL/cl.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace app {

constexpr size_t KiB = 1024, MiB = 1024 * KiB, GiB = 1024 * MiB;

struct Error : std::runtime_error {
    cl_int status;
    Error(cl_int code, const std::string& what)
        : std::runtime_error(what + " gave OpenCL error " + std::to_string(code)), status(code) {}
};

inline void check(cl_int status, const char* call) {
    if (status != CL_SUCCESS) throw Error(status, call);
}

inline void expect(bool holds, const char* complaint) {
    if (!holds) throw std::runtime_error(complaint);
}

// Holds one reference to an OpenCL object.
template <class T, cl_int (*Retain)(T), cl_int (*Release)(T)>
class Handle {
public:
    Handle() = default;
    explicit Handle(T owned) : raw_(owned) {}
    Handle(const Handle& other) : raw_(other.raw_) {
        if (raw_) Retain(raw_);
    }
    Handle(Handle&& other) noexcept : raw_(std::exchange(other.raw_, nullptr)) {}
    Handle& operator=(Handle other) noexcept {
        std::swap(raw_, other.raw_);
        return *this;
    }
    ~Handle() {
        if (raw_) Release(raw_);
    }

    operator T() const { return raw_; }
    const T* address() const { return &raw_; }
    // For a call that returns the object through a pointer.
    T* out() {
        *this = Handle();
        return &raw_;
    }

private:
    T raw_ = nullptr;
};

using Context = Handle<cl_context, clRetainContext, clReleaseContext>;
using Queue = Handle<cl_command_queue, clRetainCommandQueue, clReleaseCommandQueue>;
using Memory = Handle<cl_mem, clRetainMemObject, clReleaseMemObject>;
using Sampler = Handle<cl_sampler, clRetainSampler, clReleaseSampler>;
using Program = Handle<cl_program, clRetainProgram, clReleaseProgram>;
using Kernel = Handle<cl_kernel, clRetainKernel, clReleaseKernel>;
using Event = Handle<cl_event, clRetainEvent, clReleaseEvent>;

template <class Call>
auto created(const char* name, Call call) {
    cl_int status = CL_SUCCESS;
    auto made = call(&status);
    check(status, name);
    return made;
}

#define CL(call) ::app::check((call), #call)
// Calls a function whose last parameter receives the status.
#define CL_CREATE(function, ...) \
    ::app::created(#function, [&](cl_int* cl_status) { return function(__VA_ARGS__, cl_status); })

// A wait list, which leaves null events out.
class Waits {
public:
    Waits() = default;
    Waits(std::initializer_list<cl_event> events) {
        for (cl_event event : events) add(event);
    }
    Waits(const std::vector<Event>& events) {
        for (cl_event event : events) add(event);
    }
    void add(cl_event event) {
        if (event) events_.push_back(event);
    }
    cl_uint count() const { return cl_uint(events_.size()); }
    const cl_event* list() const { return events_.empty() ? nullptr : events_.data(); }

private:
    std::vector<cl_event> events_;
};

// The answer of a clGet...Info call, whose leading arguments follow it.
template <class T, class Query, class... Args>
T info(Query query, const Args&... args) {
    T value{};
    check(query(args..., sizeof(T), &value, nullptr), "an info query");
    return value;
}

template <class T, class Query, class... Args>
std::vector<T> info_list(Query query, const Args&... args) {
    size_t bytes = 0;
    check(query(args..., 0, nullptr, &bytes), "an info query");
    std::vector<T> values(bytes / sizeof(T));
    if (bytes > 0) check(query(args..., bytes, values.data(), nullptr), "an info query");
    return values;
}

template <class Query, class... Args>
std::string info_text(Query query, const Args&... args) {
    auto letters = info_list<char>(query, args...);
    return letters.empty() ? "" : letters.data();
}

inline std::vector<cl_platform_id> platforms() {
    cl_uint count = 0;
    expect(clGetPlatformIDs(0, nullptr, &count) == CL_SUCCESS && count > 0, "there is no OpenCL platform");
    std::vector<cl_platform_id> all(count);
    CL(clGetPlatformIDs(count, all.data(), nullptr));
    return all;
}

// OPENCL_DEVICE_TYPE=gpu or cpu chooses among native platforms, whatever order the loader gives them.
inline cl_device_type wanted_device_type() {
    const char* set = std::getenv("OPENCL_DEVICE_TYPE");
    if (set == nullptr || *set == '\0' || strcasecmp(set, "all") == 0) return CL_DEVICE_TYPE_ALL;
    if (strcasecmp(set, "gpu") == 0) return CL_DEVICE_TYPE_GPU;
    expect(strcasecmp(set, "cpu") == 0, "OPENCL_DEVICE_TYPE must be gpu, cpu or all");
    return CL_DEVICE_TYPE_CPU;
}

// Copies share the context and the queues. It is as safe among threads as OpenCL is.
struct Cluster {
    cl_platform_id platform = nullptr;
    std::vector<cl_device_id> devices;
    Context context;
    std::vector<Queue> queues;  // an in-order queue for each device

    Cluster() {
        const cl_device_type type = wanted_device_type();
        cl_uint count = 0;
        for (cl_platform_id candidate : platforms())
            if (!platform && clGetDeviceIDs(candidate, type, 0, nullptr, &count) == CL_SUCCESS) platform = candidate;
        expect(platform != nullptr, "there is no OpenCL device of the wanted type");
        devices.resize(count);
        CL(clGetDeviceIDs(platform, type, count, devices.data(), nullptr));
        context = Context(CL_CREATE(clCreateContext, nullptr, count, devices.data(), nullptr, nullptr));
        for (cl_device_id device : devices) queues.push_back(queue(device));
    }

    size_t size() const { return devices.size(); }

    Queue queue(cl_device_id device, cl_command_queue_properties properties = 0) const {
        return Queue(CL_CREATE(clCreateCommandQueue, context, device, properties));
    }

    Program unbuilt_program(const char* source) const {
        return Program(CL_CREATE(clCreateProgramWithSource, context, 1, &source, nullptr));
    }

    Program program(const char* source, const char* options = "") const {
        Program made = unbuilt_program(source);
        if (cl_int status = clBuildProgram(made, 0, nullptr, options, nullptr, nullptr)) {
            std::string logs;
            for (cl_device_id device : devices)
                logs += info_text(clGetProgramBuildInfo, made, device, CL_PROGRAM_BUILD_LOG);
            throw Error(status, logs + "\nclBuildProgram");
        }
        return made;
    }

    Memory buffer(size_t bytes, cl_mem_flags flags = CL_MEM_READ_WRITE, void* host = nullptr) const {
        return Memory(CL_CREATE(clCreateBuffer, context, flags, bytes, host));
    }

    template <class T>
    Memory buffer_of(const T* values, size_t count) const {
        return buffer(count * sizeof(T), CL_MEM_COPY_HOST_PTR, const_cast<T*>(values));
    }

    template <class T>
    Memory buffer_of(const std::vector<T>& values) const {
        return buffer_of(values.data(), values.size());
    }

    Event user_event() const { return Event(CL_CREATE(clCreateUserEvent, context)); }

    void flush() const {
        for (const Queue& each : queues) CL(clFlush(each));
    }

    void finish() const {
        flush();
        for (const Queue& each : queues) CL(clFinish(each));
    }
};

inline Kernel kernel_of(cl_program program, const char* name) {
    return Kernel(CL_CREATE(clCreateKernel, program, name));
}

inline Memory sub_buffer(cl_mem parent, size_t origin, size_t bytes, cl_mem_flags flags = 0) {
    const cl_buffer_region region{origin, bytes};
    return Memory(CL_CREATE(clCreateSubBuffer, parent, flags, CL_BUFFER_CREATE_TYPE_REGION, &region));
}

// A Handle has the bytes of the handle that it holds, so it serves as an argument too.
template <class... Args>
void set_args(cl_kernel kernel, const Args&... args) {
    cl_uint index = 0;
    (check(clSetKernelArg(kernel, index++, sizeof(Args), &args), "clSetKernelArg"), ...);
}

inline void launch(cl_command_queue queue, cl_kernel kernel, size_t items, const Waits& after = {},
                   cl_event* done = nullptr) {
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, nullptr, after.count(), after.list(), done));
}

inline void wait(const Waits& events) { CL(clWaitForEvents(events.count(), events.list())); }

template <class T>
void write(cl_command_queue queue, cl_mem buffer, const std::vector<T>& values, size_t first = 0) {
    CL(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, first * sizeof(T), values.size() * sizeof(T), values.data(), 0,
                            nullptr, nullptr));
}

template <class T>
std::vector<T> read(cl_command_queue queue, cl_mem buffer, size_t count, size_t first = 0) {
    std::vector<T> values(count);
    CL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, first * sizeof(T), count * sizeof(T), values.data(), 0, nullptr,
                           nullptr));
    return values;
}

// Where part `index` begins when `total` things are dealt into `parts` runs of nearly equal length.
inline size_t share_begin(size_t total, size_t parts, size_t index) { return total * index / parts; }

inline double now() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// The median time of some runs, in seconds.
template <class Work>
double median_of(size_t runs, Work work) {
    std::vector<double> times(runs);
    for (double& time : times) {
        const double start = now();
        work();
        time = now() - start;
    }
    std::sort(times.begin(), times.end());
    return times[runs / 2];
}

// Between -1 and 1.
inline std::vector<float> random_floats(size_t count, unsigned seed) {
    std::vector<float> values(count);
    for (float& value : values) value = 2 * float(rand_r(&seed)) / float(RAND_MAX) - 1;
    return values;
}

// Of an array's bytes, and of those that gave `before`. It has 48 bits, which a double holds.
template <class Array>
size_t checksum(const Array& values, size_t before = 0) {
    const std::string_view bytes(reinterpret_cast<const char*>(values.data()), values.size() * sizeof values[0]);
    return (before * 31 + std::hash<std::string_view>()(bytes)) % (size_t{1} << 48);
}

inline size_t whole_number(const std::string& word, const std::string& name) {
    size_t value = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (error != std::errc() || end != word.data() + word.size())
        throw std::runtime_error(name + " must be a whole number, not '" + word + "'");
    return value;
}

// A program's positional arguments, all of them optional.
struct Arguments {
    std::vector<std::string> words;

    std::string text(size_t index, const char* fallback) const {
        return index < words.size() ? words[index] : fallback;
    }

    size_t count(size_t index, const std::string& name, size_t fallback, size_t most = CL_INT_MAX) const {
        const size_t value = index < words.size() ? whole_number(words[index], name) : fallback;
        if (value == 0 || value > most) throw std::runtime_error(name + " must be from 1 to " + std::to_string(most));
        return value;
    }
};

// The body of main: answers --help, and turns an exception into a message and status 1.
inline int run(int argc, char** argv, const char* usage, void (*body)(const Arguments&)) {
    try {
        const Arguments arguments{{argv + 1, argv + argc}};
        const std::string first = arguments.text(0, "");
        if (first == "--help" || first == "-h") std::printf("Usage: %s %s\n", argv[0], usage);
        else body(arguments);
        return 0;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
        return 1;
    }
}

}  // namespace app
