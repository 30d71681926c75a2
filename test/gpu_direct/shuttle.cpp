// Takes buffers back and forth between two devices, whole, by strided rows and in scattered runs, and checks each byte.
#include <array>
#include <iostream>
#include <numeric>

#include "app.hpp"

namespace {

using Words = std::vector<cl_uint>;

class Shuttle : app::Cluster {
public:
    void run(size_t bytes, size_t rounds) {
        const size_t count = bytes / sizeof(cl_uint);
        const app::Memory x = buffer(bytes), y = buffer(bytes);
        Words in_x(count), in_y(count);
        app::expect(read_on(1, x, count) == in_x, "new storage has old bytes");
        for (size_t round = 0; round < rounds; ++round) {
            const size_t here = round % 2, there = 1 - here;
            std::iota(in_x.begin(), in_x.end(), ++serial_ << 24);
            write_on(here, x, in_x);
            app::expect(read_on(there, x, count) == in_x, "a whole buffer is wrong");

            // Runs of uneven lengths, which only one of the two has.
            for (size_t first = 0, run = 0; first + count / 32 < count; first += count / 32 + ++run) {
                const Words part(count / 64 + run, ++serial_);
                write_on(there, x, part, first);
                std::ranges::copy(part, &in_x[first]);
            }
            app::expect(read_on(here, x, count) == in_x, "scattered bytes are wrong");

            write_on(here, x, in_x);
            write_on(there, y, in_y);
            const size_t pitch = count / 16;
            const std::array<size_t, 3> from{4, 0, 0}, to{8, 0, 0}, region{pitch / 2 * sizeof(cl_uint), 16, 1};
            CL(clEnqueueCopyBufferRect(queues[there], x, y, from.data(), to.data(), region.data(),
                                       pitch * sizeof(cl_uint), 0, pitch * sizeof(cl_uint), 0, 0, nullptr, nullptr));
            for (size_t row = 0; row < 16; ++row)
                std::copy_n(&in_x[row * pitch + 1], pitch / 2, &in_y[row * pitch + 2]);
            app::expect(app::read<cl_uint>(queues[there], y, count) == in_y, "strided bytes are wrong");
        }
    }

    void keep_small_buffers(size_t count) {
        for (size_t i = 0; i < count; ++i) write_on(0, kept_.emplace_back(buffer(4 * app::KiB)), Words(app::KiB));
    }

private:
    void write_on(size_t device, cl_mem memory, const Words& words, size_t first = 0) const {
        app::write(queues[device], memory, words, first);
        CL(clFinish(queues[device]));
    }

    // A read alone would take the bytes from where they lie.
    Words read_on(size_t device, cl_mem memory, size_t count) const {
        CL(clEnqueueMigrateMemObjects(queues[device], 1, &memory, 0, 0, nullptr, nullptr));
        return app::read<cl_uint>(queues[device], memory, count);
    }

    cl_uint serial_ = 0;
    std::vector<app::Memory> kept_;
};

void shuttle(const app::Arguments& arguments) {
    Shuttle program;
    for (const size_t bytes : {arguments.count(1, "KIB", 5 * app::KiB) * app::KiB, 768 * app::KiB})
        program.run(bytes, arguments.count(0, "ROUNDS", 2));
    program.keep_small_buffers(200);
    std::cout << "passed" << std::endl;
    std::cin.get();
}

}  // namespace

int main(int argc, char** argv) { return app::run(argc, argv, "[ROUNDS [KIB]]", shuttle); }
