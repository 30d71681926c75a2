// Preloaded into an OpenCL program that times and checks nothing useful itself. At exit it prints a checksum of all
// that the program read, and the time until its last read had ended: from its first launch, and from its first upload.
// Told in STOPWATCH_LAUNCHES how many launches there will be, it also marks its progress, and waits for a line of input
// at each mark.
#include <dlfcn.h>

#include <atomic>
#include <optional>
#include <span>

#include "app.hpp"
#include "timing.hpp"

namespace {

struct Stopwatch {
    std::optional<double> first_upload;
    std::vector<double> launches;
    size_t expected_launches = std::getenv("STOPWATCH_LAUNCHES") ? std::stoul(std::getenv("STOPWATCH_LAUNCHES")) : 0;
    std::atomic<size_t> buffer_bytes = 0;
    size_t most_buffer_bytes = 0;
    double last_read = 0;
    double paused = 0;  // for checksums
    size_t checksum = 0;
    size_t blocking_calls = 0;  // from the first launch to the last read
    size_t blocking_calls_so_far = 0;

    double time() const { return app::now() - paused; }
    void block() { blocking_calls_so_far += launches.empty() ? 0 : 1; }

    void launch() {
        launches.push_back(time());
        // Late enough for both checkpoints of --survive to have their memory, unless their interval is long.
        if (launches.size() == expected_launches * 2 / 5) mark("sample", "early");
        if (launches.size() == expected_launches / 2) mark("halfway", "there");
        if (launches.size() == expected_launches * 19 / 20) mark("sample", "late");
    }

    void read(const void* bytes, size_t size, cl_int status) {
        if (launches.empty()) return;
        last_read = time();
        blocking_calls = blocking_calls_so_far;
        checksum =
            app::checksum(std::span(static_cast<const char*>(bytes), bytes ? size : 0), checksum + size_t(-status));
        paused += time() - last_read;
    }

    static void mark(const char* what, const char* name) {
        std::printf("\n# %s %s\n", what, name);  // in one call, since another thread may be printing
        std::fflush(stdout);
        std::getchar();
    }

    // Between two launches, once the builds at the start are over.
    double longest_pause() const {
        double longest = 0;
        for (size_t i = launches.size() / 4 + 1; i < launches.size(); ++i)
            longest = std::max(longest, launches[i] - launches[i - 1]);
        return longest;
    }

    ~Stopwatch() {
        if (last_read == 0) return;
        const double first_launch = launches.front();
        std::puts("");
        bench::report("time", (last_read - first_launch) * 1e3, "ms");
        bench::report("time_last_quarter", (last_read - launches[launches.size() * 3 / 4]) * 1e3, "ms");
        bench::report("time_longest_pause", longest_pause() * 1e3, "ms");
        bench::report("time_launches", double(launches.size()), "count");
        bench::report("time_buffers", double(most_buffer_bytes) / app::MiB, "MiB");
        bench::report("time_with_uploads",
                      (last_read - std::min(first_upload.value_or(first_launch), first_launch)) * 1e3, "ms");
        bench::report("time_blocking_calls", double(blocking_calls), "count");
        bench::report("time_checksum", double(checksum), "hash");
    }
} watch;

template <auto Function, class... Arguments>
auto pass_on(const char* name, Arguments... arguments) {
    static const auto real = reinterpret_cast<decltype(Function)>(dlsym(RTLD_NEXT, name));
    return real(arguments...);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host, cl_int* status) {
    cl_mem buffer = pass_on<clCreateBuffer>(__func__, context, flags, size, host, status);
    if (buffer == nullptr) return buffer;
    watch.most_buffer_bytes = std::max(watch.most_buffer_bytes, watch.buffer_bytes += size);
    const auto forget = [](cl_mem, void* bytes) { watch.buffer_bytes -= reinterpret_cast<size_t>(bytes); };
    clSetMemObjectDestructorCallback(buffer, forget, reinterpret_cast<void*>(size));  // NOLINT(*-int-to-ptr)
    return buffer;
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
                            const void* from, cl_uint wait_count, const cl_event* waits, cl_event* event) {
    if (!watch.first_upload) watch.first_upload = watch.time();
    if (blocking != CL_FALSE) watch.block();
    return pass_on<clEnqueueWriteBuffer>(__func__, queue, buffer, blocking, offset, size, from, wait_count, waits,
                                         event);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t* offset,
                              const size_t* global, const size_t* local, cl_uint wait_count, const cl_event* waits,
                              cl_event* event) {
    watch.launch();
    return pass_on<clEnqueueNDRangeKernel>(__func__, queue, kernel, dimensions, offset, global, local, wait_count,
                                           waits, event);
}

cl_int clFinish(cl_command_queue queue) {
    watch.block();
    return pass_on<clFinish>(__func__, queue);
}

// Reads always block, so that the bytes are there to be summed.
cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool /*blocking*/, size_t offset, size_t size,
                           void* to, cl_uint wait_count, const cl_event* waits, cl_event* event) {
    watch.block();
    const cl_int status = pass_on<clEnqueueReadBuffer>(__func__, queue, buffer, cl_bool(CL_TRUE), offset, size, to,
                                                       wait_count, waits, event);
    watch.read(to, size, status);
    return status;
}

void* clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_map_flags flags, size_t offset,
                         size_t size, cl_uint wait_count, const cl_event* waits, cl_event* event, cl_int* status) {
    const bool reads = (flags & CL_MAP_READ) != 0;
    if (reads) blocking = CL_TRUE;
    if (blocking != CL_FALSE) watch.block();
    void* const bytes = pass_on<clEnqueueMapBuffer>(__func__, queue, buffer, blocking, flags, offset, size, wait_count,
                                                    waits, event, status);
    if (reads) watch.read(bytes, size, bytes ? CL_SUCCESS : CL_MAP_FAILURE);
    return bytes;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
