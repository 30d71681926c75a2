// Ordinary OpenCL programs with loops. Each checks every result that it is given.
#include <iostream>
#include <numeric>

#include "app.hpp"

namespace {

using Words = std::vector<cl_uint>;

constexpr size_t cells = 4096, group = 64, bins = 16;

const char* const source = R"(
    kernel void smooth(global const uint* from, global uint* to, global const uint* level, uint bias) {
        const size_t i = get_global_id(0) + 1;
        to[i] = from[i - 1] + 3 * from[i + 1] + level[0] + level[1] + bias;
    }
    kernel void count(global const uint* grid, global uint* bins) {
        atomic_add(&bins[get_global_id(0) % 16], grid[get_global_id(0) + 1]);
    }
    kernel void draw(global uint* values, global uint* last) {
        values[get_global_id(0)] = atomic_xchg(last, get_global_id(0));
    }
    kernel void stir(global uint* values, uint count) {
        for (uint i = get_global_id(0); i < count; i += get_global_size(0))
            values[i] = values[i] * 5 + 1;
    }
    kernel void add(global uint* values, uint amount) { values[get_global_id(0)] += amount; })";

void enqueue(cl_command_queue queue, cl_kernel kernel, size_t items, cl_event* done = nullptr) {
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, &group, 0, nullptr, done));
}

void pause_at(const char* moment) {
    std::cout << moment << std::endl;
    std::string line;
    std::getline(std::cin, line);
}

// A round has a command of every kind that can be replayed, and each has other values than the time before.
class Solver : app::Cluster {
public:
    void round(cl_uint number) {
        const Words given{number * 7};
        const cl_uint start = number % 5;
        app::Event smoothed;
        CL(clEnqueueWriteBuffer(queue_, level_, CL_FALSE, 0, 4, given.data(), 0, nullptr, nullptr));
        app::set_args(smooth_, grid_, next_, level_, number);
        enqueue(queue_, smooth_, cells, smoothed.out());
        std::swap(grid_, next_);
        CL(clEnqueueFillBuffer(queue_, counts_, &start, 4, 0, 4 * bins, 0, nullptr, nullptr));
        app::set_args(count_, grid_, counts_);
        enqueue(queue_, count_, cells);
        CL(clEnqueueCopyBuffer(queue_, counts_, level_, 8, 4, 4, 0, nullptr, nullptr));
        const Words found = app::read<cl_uint>(queue_, grid_, cells + 2);

        Words after(cells + 2);
        for (size_t i = 1; i <= cells; ++i) after[i] = model_[i - 1] + 3 * model_[i + 1] + given[0] + copied_ + number;
        model_ = after;
        copied_ = start;
        for (size_t i = 2; i < cells; i += bins) copied_ += after[i + 1];
        app::expect(found == model_, "a round gave wrong bytes");
        const auto time = [&](cl_profiling_info name) {
            return app::info<cl_ulong>(clGetEventProfilingInfo, smoothed, name);
        };
        app::expect(time(CL_PROFILING_COMMAND_START) >= ended_ &&
                        time(CL_PROFILING_COMMAND_END) > time(CL_PROFILING_COMMAND_START),
                    "a launch's times are out of order");
        ended_ = time(CL_PROFILING_COMMAND_END);
    }

private:
    static Words first_cells() {
        Words words(cells + 2);
        std::iota(words.begin() + 1, words.end() - 1, 1);
        return words;
    }

    const app::Queue queue_ = queue(devices[0], CL_QUEUE_PROFILING_ENABLE);
    const app::Program code_ = program(source);
    const app::Kernel smooth_ = app::kernel_of(code_, "smooth");
    const app::Kernel count_ = app::kernel_of(code_, "count");
    Words model_ = first_cells();
    app::Memory grid_ = buffer_of(model_);
    app::Memory next_ = buffer_of(model_);
    const app::Memory level_ = buffer_of(Words(2));
    const app::Memory counts_ = buffer(4 * bins);
    cl_uint copied_ = 0;
    cl_ulong ended_ = 0;
};

void solve(size_t rounds) {
    Solver solver;
    for (cl_uint round = 0; round < rounds; ++round) solver.round(round);
}

void solve_until_lost() {
    Solver solver;
    for (cl_uint round = 0;; ++round) {
        if (round == 30) std::cout << "looping" << std::endl;
        try {
            solver.round(round);
        } catch (const app::Error& error) {
            std::cout << "failed with " << error.status << std::endl;
            return;
        }
    }
}

// A buffer goes round the devices, from event to event, and the program waits only at the end.
void ring(size_t rounds) {
    const app::Cluster cluster;
    const app::Kernel add = app::kernel_of(cluster.program(source), "add");
    const app::Memory values = cluster.buffer_of(Words(group));
    app::Event last;
    cl_uint sum = 0;
    for (cl_uint turn = 0; turn < rounds * cluster.size(); sum += turn++) {
        app::set_args(add, values, turn);
        app::Event done;
        app::launch(cluster.queues[turn % cluster.size()], add, group, {last}, done.out());
        last = done;
    }
    cluster.finish();
    app::expect(app::read<cl_uint>(cluster.queues[0], values, group) == Words(group, sum), "the ring gave wrong bytes");
}

// The program changes and reads its own memory between bursts of launches, with no map.
void in_host_memory(size_t bursts) {
    constexpr cl_uint launches = 40;
    const app::Cluster cluster;
    const app::Kernel add = app::kernel_of(cluster.program(source), "add");
    Words values(cells);
    Words expected(cells);
    const app::Memory buffer = cluster.buffer(4 * cells, CL_MEM_USE_HOST_PTR, values.data());
    for (size_t burst = 0; burst < bursts; ++burst) {
        if (burst % 2 == 1) values[burst] = expected[burst] = 0;
        for (cl_uint amount = 0; amount < launches; ++amount) {
            app::set_args(add, buffer, amount);
            enqueue(cluster.queues[0], add, cells);
            for (cl_uint& value : expected) value += amount;
        }
        cluster.finish();
        app::expect(values == expected, "the program's memory has wrong bytes");
    }
}

// Each work-item takes the id of the one that came before it, so the kernel cannot be split.
void tickets() {
    const app::Cluster cluster;
    const app::Kernel draw = app::kernel_of(cluster.program(source), "draw");
    const app::Memory values = cluster.buffer(4 * cells * group);
    const app::Memory last = cluster.buffer_of(Words(1));
    app::set_args(draw, values, last);
    for (int round = 0; round < 10; ++round) enqueue(cluster.queues[0], draw, cells * group);
    app::expect(app::read<cl_uint>(cluster.queues[0], last, 1)[0] < cells * group, "the last id is no work-item's");
}

// A grid-stride loop in a single work-group.
void strides() {
    const app::Cluster cluster;
    const app::Kernel stir = app::kernel_of(cluster.program(source), "stir");
    constexpr cl_uint count = 1U << 22;
    const app::Memory values = cluster.buffer_of(Words(count));
    app::set_args(stir, values, count);
    for (int round = 0; round < 10; ++round) enqueue(cluster.queues[0], stir, group);
    cl_uint expected = 0;
    for (int round = 0; round < 10; ++round) expected = expected * 5 + 1;
    app::expect(app::read<cl_uint>(cluster.queues[0], values, count) == Words(count, expected), "a value is wrong");
}

// Loops that differ in their kernels' sizes. It pauses after a tenth of all rounds, and at the end.
void endure(size_t loops, size_t rounds) {
    const app::Cluster cluster;
    const app::Kernel add = app::kernel_of(cluster.program(source), "add");
    const app::Memory values = cluster.buffer_of(Words(128 * group));
    cl_command_queue queue = cluster.queues[0];
    app::set_args(add, values, 1U);
    for (size_t done = 0; done < loops * rounds; ++done) {
        const size_t loop = done / rounds;
        enqueue(queue, add, group * (1 + loop % 100));
        enqueue(queue, add, group * (2 + loop / 100 % 100));
        if (done % 16 == 0 || done + 1 == loops * rounds) cluster.finish();
        if (done == loops * rounds / 10) pause_at("early");
    }
    app::expect(app::read<cl_uint>(queue, values, 1)[0] == 2 * loops * rounds, "some rounds were not run");
    pause_at("late");
}

void run_mode(const app::Arguments& arguments) {
    const std::string mode = arguments.text(0, "solve");
    if (mode == "until-lost") solve_until_lost();
    else if (mode == "ring") ring(arguments.count(1, "ROUNDS", 50));
    else if (mode == "host") in_host_memory(arguments.count(1, "BURSTS", 10, cells));
    else if (mode == "tickets") tickets();
    else if (mode == "strides") strides();
    else if (mode == "endure") endure(arguments.count(1, "LOOPS", 1), arguments.count(2, "ROUNDS", 1000));
    else solve(arguments.count(1, "ROUNDS", 50));
}

}  // namespace

int main(int argc, char** argv) {
    return app::run(argc, argv,
                    "solve ROUNDS | until-lost | ring ROUNDS | host BURSTS | tickets | strides | endure LOOPS ROUNDS",
                    run_mode);
}
