// A two-dimensional FFT on all devices: each transforms its rows, an all-to-all gives each some columns instead, and
// each transforms those. With a single device it runs on any platform.
#include <bit>
#include <complex>
#include <numbers>

#include "fleet.hpp"

namespace {

using Complex = std::complex<float>;

// A work-group transforms one line of n values. The input has a block from each of `parts` devices, which holds that
// device's share of every line. The output is transposed, so that what each device needs next is one block.
// Its rows have an odd pitch: with a power of two, a line's values would all meet in one set of a CPU's cache.
const char* const source = R"(
kernel void transform(global const float2* in, uint parts, uint odd, global float2* out, global const float2* roots,
                      uint n, local float2* values) {
    uint line = get_group_id(0), lines = get_num_groups(0), me = get_local_id(0), items = get_local_size(0);
    for (uint part = 0; part < parts; ++part) {
        uint begin = n * part / parts, length = n * (part + 1) / parts - begin, pitch = length | odd;
        for (uint i = me; i < length; i += items) {
            uint r = begin + i;
            r = (r & 0x5555) << 1 | (r >> 1 & 0x5555);
            r = (r & 0x3333) << 2 | (r >> 2 & 0x3333);
            r = (r & 0x0F0F) << 4 | (r >> 4 & 0x0F0F);
            r = (r & 0x00FF) << 8 | r >> 8;
            values[r >> (clz(n) - 15)] = in[line * pitch + i];
        }
        in += lines * pitch;
    }
    for (uint reach = 1, step = n / 2; reach < n; reach *= 2, step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint i = me; i < n / 2; i += items) {
            uint k = i & (reach - 1), low = 2 * i - k;
            float2 w = roots[k * step], a = values[low], b = values[low + reach];
            b = (float2)(b.x * w.x - b.y * w.y, b.x * w.y + b.y * w.x);
            values[low] = a + b;
            values[low + reach] = a - b;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = me; i < n; i += items) out[i * (lines | 1) + line] = values[i];
})";

std::vector<Complex> roots_of_unity(size_t n) {
    std::vector<Complex> roots;
    for (size_t k = 0; k < n; ++k) roots.emplace_back(std::polar(1.0, -2 * std::numbers::pi * double(k) / double(n)));
    return roots;
}

class Fourier {
public:
    Fourier(const app::Fleet& fleet, cl_kernel kernel, size_t n)
        : fleet_(fleet), kernel_(kernel), n_(n), roots_(fleet.buffer_of(roots_of_unity(n))) {
        for (size_t d = 0; d < fleet.size(); ++d)
            for (auto* side : {&front_, &back_})
                side->push_back(fleet.buffer(pitch(d) * (n + fleet.size()) * sizeof(Complex)));
    }

    // From host memory to host memory.
    void transform(const std::vector<Complex>& in, std::vector<Complex>& out) {
        for (size_t d = 0; d < fleet_.size(); ++d) {
            CL(clEnqueueWriteBuffer(fleet_.queues[d], front_[d], CL_FALSE, 0, lines(d) * n_ * sizeof(Complex),
                                    &in[first(d) * n_], 0, nullptr, nullptr));
            transform_lines(d, 1, 0);
        }
        if (fleet_.size() > 1) exchange();
        else front_.swap(back_);
        for (size_t d = 0; d < fleet_.size(); ++d) {
            transform_lines(d, fleet_.count, 1);
            const size_t corner[] = {0, 0, 0}, place[] = {first(d) * sizeof(Complex), 0, 0};
            const size_t region[] = {lines(d) * sizeof(Complex), n_, 1};
            CL(clEnqueueReadBufferRect(fleet_.queues[d], back_[d], CL_FALSE, corner, place, region,
                                       pitch(d) * sizeof(Complex), 0, n_ * sizeof(Complex), 0, out.data(), 0, nullptr,
                                       nullptr));
        }
        fleet_.finish();
    }

private:
    size_t first(size_t d) const { return app::share_begin(n_, fleet_.size(), d); }
    size_t lines(size_t d) const { return first(d + 1) - first(d); }
    size_t pitch(size_t d) const { return lines(d) | 1; }

    void transform_lines(size_t d, cl_uint parts, cl_uint odd) const {
        const size_t work_group = 64, items = lines(d) * work_group;
        app::set_args(kernel_, front_[d], parts, odd, back_[d], roots_, cl_uint(n_));
        CL(clSetKernelArg(kernel_, 6, n_ * sizeof(Complex), nullptr));
        CL(clEnqueueNDRangeKernel(fleet_.queues[d], kernel_, 1, nullptr, &items, &work_group, 0, nullptr, nullptr));
        CL(clFlush(fleet_.queues[d]));
    }

    // The number of devices need not divide n, so the blocks differ in size.
    void exchange() const {
        std::vector<cl_buffer_at_flotilla> from, to;
        std::vector<size_t> sizes, filled(fleet_.size());
        for (size_t i = 0; i < fleet_.size(); ++i) {
            for (size_t j = 0; j < fleet_.size(); ++j) {
                from.push_back({back_[i], first(j) * pitch(i) * sizeof(Complex)});
                to.push_back({front_[j], filled[j]});
                filled[j] += sizes.emplace_back(pitch(i) * lines(j) * sizeof(Complex));
            }
        }
        CL(fleet_.clEnqueueAllToAllVBufferFLOTILLA(fleet_.count, fleet_.group.data(), nullptr, from.data(), to.data(),
                                                   sizes.data(), 0, nullptr, nullptr));
    }

    const app::Fleet& fleet_;
    cl_kernel kernel_;
    size_t n_;
    app::Memory roots_;
    std::vector<app::Memory> front_, back_;  // each device's input and output
};

// Random values and their one-dimensional transform, by its definition.
struct Signal {
    std::vector<Complex> values, spectrum;

    Signal(size_t n, unsigned seed) {
        const std::vector<float> random = app::random_floats(2 * n, seed);
        const std::vector<Complex> roots = roots_of_unity(n);
        for (size_t i = 0; i < n; ++i) values.emplace_back(random[i], random[n + i]);
        spectrum.resize(n);
        for (size_t k = 0; k < n; ++k)
            for (size_t i = 0; i < n; ++i) spectrum[k] += values[i] * roots[i * k & (n - 1)];
    }
};

void fft(const app::Arguments& arguments) {
    const size_t n = arguments.count(0, "SIDE", 1024, 4096);
    const app::Fleet fleet;
    app::expect(std::has_single_bit(n) && n >= fleet.size(), "SIDE must be a power of two, and a row for each device");
    app::expect(fleet.size() == 1 || fleet.has("cl_flotilla_collectives"), "several devices need `flotilla run --`");
    const app::Kernel kernel = app::kernel_of(fleet.program(source), "transform");

    // The transform of an outer product is the outer product of the transforms, so every value can be checked.
    const Signal down(n, 1), across(n, 2);
    std::vector<Complex> in(n * n), out(n * n);
    for (size_t i = 0; i < in.size(); ++i) in[i] = down.values[i / n] * across.values[i % n];
    Fourier fourier(fleet, kernel, n);
    fourier.transform(in, out);  // some drivers compile at the first launch
    std::fill(out.begin(), out.end(), 0);
    const double seconds = app::median_of(arguments.count(1, "RUNS", 1), [&] { fourier.transform(in, out); });

    for (size_t i = 0; i < out.size(); ++i)
        app::expect(std::norm(out[i] - down.spectrum[i / n] * across.spectrum[i % n]) < 1e-6f * float(n * n),
                    "the transform differs from the host's");
    std::printf("The transform of %zu x %zu values on %zu devices agrees with the host\n", n, n, fleet.size());
    std::printf("fft %.1f ms\n", seconds * 1e3);
}

}  // namespace

int main(int argc, char** argv) { return app::run(argc, argv, "[SIDE [RUNS]]", fft); }
