// A box blur of an image that is four times the device's memory: `flotilla run --device-memory 64M -- tiled_filter`.
//
// The image goes through the device in tiles of whole rows. While one is blurred, the next is placed on the device and
// the last one's result is read, each on a queue of its own.
#include <algorithm>

#include "fleet.hpp"

namespace {

constexpr size_t width = 2048, row_bytes = width * sizeof(cl_uint), tiles = 64;
// A result is given up this many tiles late, since the tile that takes its room has to wait until it has been read.
constexpr size_t lag = 4;

// A row of the result is made of that row of the input and the `span - 1` before it. The first rows of a tile find
// those in `lead`, the end of the tile before, so that no two tiles overlap.
const char* const source = R"(
kernel void blur(global const uchar4* lead, int lead_rows, global const uchar4* tile, global uchar4* out, int span) {
    int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0);
    uint4 sum = 0;
    for (int v = y - span + 1; v <= y; ++v) {
        global const uchar4* row = v < 0 ? lead + (lead_rows + v) * width : tile + v * width;
        for (int u = 0; u < span; ++u) sum += convert_uint4(row[clamp(x + u - span / 2, 0, width - 1)]);
    }
    out[y * width + x] = convert_uchar4(sum / (uint)(span * span));
})";

class Filter : public app::Fleet {
public:
    explicit Filter(size_t span) : Fleet({"cl_flotilla_placement"}), span_(span) {
        const auto memory = app::info<cl_ulong>(clGetDeviceInfo, devices[0], CL_DEVICE_GLOBAL_MEM_SIZE);
        app::expect(memory <= app::GiB, "cap the device first: flotilla run --device-memory 64M -- tiled_filter");
        rows_ = 4 * memory / tiles / row_bytes;
        app::expect(rows_ >= span, "a tile has fewer rows than SPAN: give the device more memory");
        image_.resize((span + tiles * rows_) * width);
        for (size_t i = 0; i < image_.size(); ++i) image_[i] = cl_uint(i * 0x9E3779B97F4A7C15u >> 29);
        result_.resize(tiles * rows_ * width);
        in_ = spanning(image_.size() * sizeof(cl_uint), CL_MEM_USE_HOST_PTR | CL_MEM_READ_ONLY, image_.data());
        out_ = spanning(bytes(), CL_MEM_WRITE_ONLY, nullptr);
    }

    size_t bytes() const { return tiles * tile_bytes(); }

    // Returns the seconds that the kernels alone took.
    double run() {
        std::vector<app::Event> blurred(tiles);
        app::Event placed = prefetch(0, {});
        for (size_t t = 0; t < tiles; ++t) {
            blurred[t] = blur(t, placed);
            if (t + 1 < tiles) placed = prefetch(t + 1, t >= 2 ? app::Waits{blurred[t - 2]} : app::Waits{});
            collect(t, blurred[t]);
            if (t >= lag) discard(t - lag, 1);
        }
        discard(tiles - lag, lag);
        CL(clFinish(outgoing_));
        double seconds = 0;
        for (const app::Event& kernel : blurred) {
            const auto at = [&](cl_uint name) { return app::info<cl_ulong>(clGetEventProfilingInfo, kernel, name); };
            seconds += double(at(CL_PROFILING_COMMAND_END) - at(CL_PROFILING_COMMAND_START)) * 1e-9;
        }
        return seconds;
    }

    // Compares pixels from all over the image with the host's.
    void check() const {
        for (size_t i = 0; i < result_.size(); i += result_.size() / 50000 | 1)
            app::expect(result_[i] == blurred_on_host(i % width, i / width), "a pixel differs from the host's");
    }

private:
    size_t tile_bytes() const { return rows_ * row_bytes; }
    size_t tile_origin(size_t t) const { return span_ * row_bytes + t * tile_bytes(); }

    app::Memory spanning(size_t size, cl_mem_flags flags, void* host) const {
        const cl_mem_properties properties[] = {CL_MEM_SPANNING_FLOTILLA, CL_TRUE, 0};
        return app::Memory(CL_CREATE(clCreateBufferWithProperties, context, properties, flags, size, host));
    }

    // Old tiles need no call: they are evicted when their room is wanted.
    app::Event prefetch(size_t t, const app::Waits& after) const {
        app::Event placed;
        CL(clEnqueuePlaceBufferFLOTILLA(incoming_, in_, tile_origin(t), tile_bytes(), 1, devices.data(), 0,
                                        after.count(), after.list(), placed.out()));
        CL(clFlush(incoming_));
        return placed;
    }

    app::Event blur(size_t t, const app::Event& placed) const {
        const app::Memory lead = app::sub_buffer(in_, tile_origin(t) - span_ * row_bytes, span_ * row_bytes);
        const app::Memory tile = app::sub_buffer(in_, tile_origin(t), tile_bytes());
        const app::Memory out = app::sub_buffer(out_, t * tile_bytes(), tile_bytes());
        app::set_args(blur_, lead, cl_int(span_), tile, out, cl_int(span_));
        CL(clSetKernelArgAccessFLOTILLA(blur_, 3, CL_ACCESS_OVERWRITE_FLOTILLA, 0, tile_bytes()));
        const size_t range[] = {width, rows_};
        app::Event done;
        CL(clEnqueueNDRangeKernel(computing_, blur_, 2, nullptr, range, nullptr, 1, placed.address(), done.out()));
        CL(clFlush(computing_));
        return done;
    }

    void collect(size_t t, const app::Event& blurred) {
        CL(clEnqueueReadBuffer(outgoing_, out_, CL_FALSE, t * tile_bytes(), tile_bytes(), &result_[t * rows_ * width],
                               1, blurred.address(), nullptr));
        CL(clFlush(outgoing_));
    }

    // Left alone, a result would be the only copy, and be spilled.
    void discard(size_t first, size_t number) const {
        CL(clEnqueueEvictBufferFLOTILLA(outgoing_, out_, first * tile_bytes(), number * tile_bytes(),
                                        CL_PLACE_DISCARD_FLOTILLA, 0, nullptr, nullptr));
    }

    cl_uint blurred_on_host(size_t x, size_t y) const {
        cl_uint pixel = 0;
        for (int shift = 0; shift < 32; shift += 8) {
            size_t sum = 0;
            for (size_t v = y + 1; v <= y + span_; ++v)
                for (size_t u = x; u < x + span_; ++u)
                    sum +=
                        image_[v * width + std::clamp(u, span_ / 2, width - 1 + span_ / 2) - span_ / 2] >> shift & 255;
            pixel |= cl_uint(sum / (span_ * span_)) << shift;
        }
        return pixel;
    }

    size_t span_, rows_ = 0;
    std::vector<cl_uint> image_, result_;  // the image has `span_` more rows at its top
    app::Memory in_, out_;
    app::Kernel blur_ = app::kernel_of(program(source), "blur");
    app::Queue incoming_ = queue(devices[0]), outgoing_ = queue(devices[0]),
               computing_ = queue(devices[0], CL_QUEUE_PROFILING_ENABLE);
};

void blur(const app::Arguments& arguments) {
    Filter filter(arguments.count(0, "SPAN", 3, 255));
    double kernels = 0;
    const double seconds = app::median_of(arguments.count(1, "RUNS", 1), [&] { kernels = filter.run(); });
    filter.check();
    std::printf("The blur of %zu MiB in %zu tiles agrees with the host\n", filter.bytes() / app::MiB, tiles);
    std::printf("filter %.1f ms\nfilter_kernels %.1f ms\n", seconds * 1e3, kernels * 1e3);
}

}  // namespace

int main(int argc, char** argv) { return app::run(argc, argv, "[SPAN [RUNS]]", blur); }
