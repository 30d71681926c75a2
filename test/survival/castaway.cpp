// Ordinary OpenCL programs for one device, which know nothing of faults. Each checks every result that it is given.
#include <array>
#include <atomic>
#include <cstdio>
#include <functional>
#include <numeric>
#include <thread>

#include "app.hpp"
#include "pointers.hpp"

namespace {

using Words = std::vector<cl_uint>;

constexpr size_t side = 128, cells = side * side, bytes = 4 * cells, group = 64;

const char* const source = R"(
    kernel void smooth(global const uint* from, global uint* to, uint bias) {
        const size_t i = get_global_id(0);
        to[i] = (i > 0 ? from[i - 1] : 0) + 3 * (i + 1 < get_global_size(0) ? from[i + 1] : 0) + bias;
    }
    kernel void mix_in(global const uint* from, global uint* to) {
        to[get_global_id(0)] = 5 * to[get_global_id(0)] + from[get_global_id(0)];
    }
    kernel void paint(global const uint* from, write_only image2d_t to) {
        const int i = get_global_id(0);
        write_imageui(to, (int2)(i % 32, i / 32), vload4(i, from));
    }
    kernel void mix_behind(global const uint* from, global const ulong* address) {
        global uint* to = (global uint*)*address;
        to[get_global_id(0)] = 5 * to[get_global_id(0)] + from[get_global_id(0)];
    }
    kernel void where(global ulong* value) { value[0] = (ulong)value; }
    kernel void crash(global uint* values, ulong far) { values[far] = 1; })";

const char* const printing = R"(kernel void say(global const uint* values, uint round) {
    printf("round %u has %u\n", round, values[0]);
})";

void enqueue(cl_command_queue queue, cl_kernel kernel, size_t items, const app::Waits& after = {},
             cl_event* done = nullptr) {
    const size_t local = std::min(items, group);
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, &local, after.count(), after.list(), done));
}

void say(const char* line) {
    std::puts(line);
    std::fflush(stdout);
}

void mix_in(const Words& from, Words& to) {
    for (size_t i = 0; i < cells; ++i) to[i] = 5 * to[i] + from[i];
}

// A stencil, whose grid goes through one more kind of memory or command in each round.
class Voyage {
public:
    Voyage() {
        std::iota(model_.begin(), model_.end(), 1);
        grid_ = cluster_.buffer(bytes, CL_MEM_COPY_HOST_PTR, model_.data());
        const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT32};
        cl_image_desc shape{};
        shape.image_type = CL_MEM_OBJECT_IMAGE2D;
        shape.image_width = side / 4;
        shape.image_height = side;
        image_ = app::Memory(CL_CREATE(clCreateImage, cluster_.context, 0, &format, &shape, nullptr));
        if (svm_ != nullptr) CL(clEnqueueSVMMemFill(queue_, svm_, svm_model_.data(), 4, bytes, 0, nullptr, nullptr));
    }

    void round(cl_uint number) {
        for (int step = 0; step < 12; ++step) smooth(number);
        switch (number % 7) {
            case 0:
                return through_a_map();
            case 1:
                return through_an_image();
            case 2:
                return through_host_memory(number);
            case 3:
                return through_another_queue();
            case 4:
                through_svm();
                return through_fresh_pointers(number / 7);
            case 5:
                return through_the_host();
            default:
                app::set_args(say_, grid_, number);
                enqueue(queue_, say_, 1);
                ++said_;
        }
    }

    void end() {
        app::expect(app::read<cl_uint>(queue_, grid_, cells) == model_, "the grid is wrong");
        cluster_.finish();
        while (callbacks_ < callbacks_set_) std::this_thread::yield();
        app::expect(callbacks_ == callbacks_set_, "a callback ran twice, or with an error");
        std::printf("%d lines were printed, and every byte is right\n", said_);
    }

private:
    void smooth(cl_uint bias) {
        app::set_args(smooth_, grid_, next_, bias);
        enqueue(queue_, smooth_, cells);
        std::swap(grid_, next_);
        const Words from = model_;
        for (size_t i = 0; i < cells; ++i)
            model_[i] = (i > 0 ? from[i - 1] : 0) + 3 * (i + 1 < cells ? from[i + 1] : 0) + bias;
    }

    // It stays mapped while kernels run on others.
    void through_a_map() {
        auto* const mapped = static_cast<cl_uint*>(CL_CREATE(
            clEnqueueMapBuffer, queue_, total_, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, nullptr, nullptr));
        app::expect(std::equal(total_model_.begin(), total_model_.end(), mapped), "a map is wrong");
        for (size_t i = 0; i < cells; ++i) mapped[i] = total_model_[i] += model_[i];
        for (int step = 0; step < 8; ++step) smooth(0);
        CL(clFinish(queue_));
        CL(clEnqueueUnmapMemObject(queue_, total_, mapped, 0, nullptr, nullptr));
        app::set_args(mix_, grid_, total_);
        enqueue(queue_, mix_, cells);
        mix_in(model_, total_model_);
    }

    // The image keeps a grid until the next time.
    void through_an_image() {
        const std::array<size_t, 3> origin{}, extent{side / 4, side, 1};
        Words seen(cells);
        if (!image_model_.empty()) {
            CL(clEnqueueReadImage(queue_, image_, CL_TRUE, origin.data(), extent.data(), 0, 0, seen.data(), 0, nullptr,
                                  nullptr));
            app::expect(seen == image_model_, "the image is wrong");
        }
        app::set_args(paint_, grid_, image_);
        enqueue(queue_, paint_, cells / 4);
        image_model_ = model_;
    }

    // A CPU's needs no map.
    void through_host_memory(cl_uint number) {
        if (app::info<cl_device_type>(clGetDeviceInfo, cluster_.devices[0], CL_DEVICE_TYPE) != CL_DEVICE_TYPE_CPU)
            return;
        host_[number % cells] = host_model_[number % cells] = number;
        app::set_args(mix_, grid_, on_host_);
        enqueue(queue_, mix_, cells);
        CL(clFinish(queue_));
        mix_in(model_, host_model_);
        app::expect(host_ == host_model_, "the host's memory is wrong");
    }

    // Behind a user event, and with a buffer that is released while it is in use.
    void through_another_queue() {
        const app::Memory table = cluster_.buffer(bytes, CL_MEM_COPY_HOST_PTR, total_model_.data());
        const app::Event gate = cluster_.user_event();
        app::Event before, after;
        CL(clEnqueueMarkerWithWaitList(queue_, 0, nullptr, before.out()));
        app::set_args(mix_, table, grid_);
        enqueue(other_queue_, mix_, cells, {gate, before}, after.out());
        const auto count = [](cl_event, cl_int status, void* counter) {
            *static_cast<std::atomic<int>*>(counter) += status == CL_COMPLETE ? 1 : 1000;
        };
        CL(clSetEventCallback(after, CL_COMPLETE, count, &callbacks_));
        ++callbacks_set_;
        CL(clEnqueueBarrierWithWaitList(queue_, 1, after.address(), nullptr));
        mix_in(total_model_, model_);
        smooth(1);
        CL(clSetUserEventStatus(gate, CL_COMPLETE));
    }

    void through_svm() {
        if (svm_ == nullptr) return;
        CL(clSetKernelArg(mix_, 0, sizeof(cl_mem), grid_.address()));
        CL(clSetKernelArgSVMPointer(mix_, 1, svm_));
        enqueue(queue_, mix_, cells);
        mix_in(model_, svm_model_);
        CL(clEnqueueSVMMap(queue_, CL_TRUE, CL_MAP_READ, svm_, bytes, 0, nullptr, nullptr));
        app::expect(std::equal(svm_model_.begin(), svm_model_.end(), svm_), "the SVM is wrong");
        CL(clEnqueueSVMUnmap(queue_, svm_, 0, nullptr, nullptr));
    }

    // Each lives for seven rounds, and its successor is given its addresses. The kernel reaches it by a stored pointer.
    void through_fresh_pointers(cl_uint turn) {
        using namespace flotilla::testing;
        if (svm_ == nullptr || !addresses_match()) return;
        if (fresh_) {
            CL(clEnqueueSVMMemcpy(queue_, CL_TRUE, staged_.data(), fresh_.get(), bytes, 0, nullptr, nullptr));
            app::expect(staged_ == fresh_model_, "an allocation has lost its bytes");
            fresh_.reset();
        }
        const PointerKind kind = pointer_kinds[turn % pointer_kinds.size()];
        const bool fine = kind == PointerKind::svm && turn % 8 == 0;
        if (fine)
            fresh_.reset(static_cast<cl_uint*>(clSVMAlloc(cluster_.context, CL_MEM_SVM_FINE_GRAIN_BUFFER, bytes, 0)),
                         [this](cl_uint* pointer) { clSVMFree(cluster_.context, pointer); });
        else fresh_ = allocate<cl_uint>(cluster_, kind, cluster_.devices[0], cells);
        const bool touchable = fine || host_may_touch(kind);
        fresh_model_ = total_model_;
        if (touchable) std::ranges::copy(fresh_model_, fresh_.get());
        else CL(clEnqueueSVMMemcpy(queue_, CL_TRUE, fresh_.get(), fresh_model_.data(), bytes, 0, nullptr, nullptr));

        const app::Kernel kernel = app::kernel_of(program_, "mix_behind");
        const app::Memory address = cluster_.buffer_of(std::vector{reinterpret_cast<cl_ulong>(fresh_.get())});
        if (kind == PointerKind::svm) list_pointer(kernel, fresh_.get());
        else set_indirect_access(kernel, CL_TRUE);
        app::set_args(kernel, grid_, address);
        enqueue(queue_, kernel, cells);
        CL(clFinish(queue_));
        mix_in(model_, fresh_model_);
        app::expect(!touchable || std::equal(fresh_model_.begin(), fresh_model_.end(), fresh_.get()),
                    "an allocation is wrong");
    }

    // Two reads into one place, and a write from there, with no wait between them.
    void through_the_host() {
        CL(clEnqueueReadBuffer(queue_, next_, CL_FALSE, 0, bytes, staged_.data(), 0, nullptr, nullptr));
        CL(clEnqueueReadBuffer(queue_, grid_, CL_FALSE, 0, bytes, staged_.data(), 0, nullptr, nullptr));
        CL(clEnqueueWriteBuffer(queue_, next_, CL_FALSE, 0, bytes, staged_.data(), 0, nullptr, nullptr));
        std::swap(grid_, next_);
        CL(clFinish(queue_));
        app::expect(staged_ == model_, "a read is wrong");
    }

    const app::Cluster cluster_;
    cl_command_queue queue_ = cluster_.queues[0];
    const app::Queue other_queue_ = cluster_.queue(cluster_.devices[0]);
    const app::Program program_ = cluster_.program(source);
    const app::Kernel smooth_ = app::kernel_of(program_, "smooth");
    const app::Kernel mix_ = app::kernel_of(program_, "mix_in");
    const app::Kernel paint_ = app::kernel_of(program_, "paint");
    const app::Kernel say_ = app::kernel_of(cluster_.program(printing), "say");
    Words model_ = Words(cells), total_model_ = model_, host_ = model_, host_model_ = model_, svm_model_ = model_;
    Words staged_ = model_, image_model_, fresh_model_;
    app::Memory grid_, next_ = cluster_.buffer(bytes), total_ = cluster_.buffer_of(total_model_), image_;
    const app::Memory on_host_ = cluster_.buffer(bytes, CL_MEM_USE_HOST_PTR, host_.data());
    cl_uint* const svm_ = static_cast<cl_uint*>(clSVMAlloc(cluster_.context, CL_MEM_READ_WRITE, bytes, 0));
    std::shared_ptr<cl_uint[]> fresh_;
    std::atomic<int> callbacks_ = 0;
    int callbacks_set_ = 0;
    int said_ = 0;
};

// It ends some rounds after its standard input has.
void run_rounds(const std::function<void(cl_uint)>& run_round) {
    std::atomic<bool> told = false;
    std::thread([&told] {
        while (std::getchar() != EOF) continue;
        told = true;
    }).detach();
    cl_uint round = 0;
    while (round < 7) run_round(round++);
    say("under way");
    while (!told) run_round(round++);
    for (const cl_uint end = round + 14; round < end;) run_round(round++);
}

void sail() {
    Voyage voyage;
    run_rounds([&](cl_uint number) { voyage.round(number); });
    voyage.end();
}

// NVIDIA's driver and PoCL 3 have global variables only in OpenCL C 2.0, which PoCL 5 refuses.
const char* language_with_variables(const app::Cluster& cluster) {
    const app::Program probe = cluster.unbuilt_program("kernel void probe(global int* unused) {}");
    const char* const older = "-cl-std=CL2.0";
    return clBuildProgram(probe, 0, nullptr, older, nullptr, nullptr) == CL_SUCCESS ? older : "-cl-std=CL3.0";
}

// In one part or linked from two, it keeps all its state in global variables, of which one may have an address.
void remember(const std::string& how) {
    const app::Cluster cluster;
    const std::string helpers = R"(
        typedef struct { char tag; float3 weights; long rest[3]; } Settings;
        Settings settings = {3, (float3)(0.5f, 2, 4), {0, 7}};
        uint table[1024] = {5, 6};
        uint next(void) { static uint calls = 10; return calls++; })";
    const std::string kernels =
        std::string(R"(
        extern uint table[1024];
        uint next(void);
        static uint total;
        kernel void stir(void) { table[get_global_id(0)] = 3 * table[get_global_id(0)] + total; }
        kernel void tell(global uint* told) { total += next(); *told = table[1] + table[sizeof table / 4 - 1]; })") +
        (how == "address" ? "global uint* kept; kernel void keep(void) { kept = &total; }" : "");
    const std::string all =
        helpers +
        "kernel void weigh(global uint* told) { *told = settings.tag + settings.weights.y + settings.rest[1]; }";
    const char* const options = language_with_variables(cluster);
    app::Program program;
    if (how == "linked") {
        const std::array parts{cluster.unbuilt_program(all.c_str()), cluster.unbuilt_program(kernels.c_str())};
        for (cl_program part : parts)
            CL(clCompileProgram(part, 0, nullptr, options, 0, nullptr, nullptr, nullptr, nullptr));
        program = app::Program(
            CL_CREATE(clLinkProgram, cluster.context, 0, nullptr, "", 2, parts[0].address(), nullptr, nullptr));
    } else {
        program = cluster.program((all + kernels).c_str(), options);
    }
    const app::Memory told = cluster.buffer(4);
    const auto ask = [&](const app::Kernel& kernel) {
        app::set_args(kernel, told);
        enqueue(cluster.queues[0], kernel, 1);
        return app::read<cl_uint>(cluster.queues[0], told, 1)[0];
    };
    app::expect(ask(app::kernel_of(program, "weigh")) == 12, "a first value is wrong");
    if (how == "address") return;

    const app::Kernel stir = app::kernel_of(program, "stir"), tell = app::kernel_of(program, "tell");
    cl_uint calls = 10, total = 0, second = 6, last = 0;
    run_rounds([&](cl_uint /*number*/) {
        enqueue(cluster.queues[0], stir, 1024);
        second = 3 * second + total;
        last = 3 * last + total;
        total += calls++;
        app::expect(ask(tell) == second + last, "a variable is wrong");
    });
    say("every variable is right");
}

// What it reads differs from member to member.
void race() {
    const app::Cluster cluster;
    const app::Kernel where = app::kernel_of(cluster.program(source), "where");
    const app::Memory value = cluster.buffer(8);
    app::set_args(where, value);
    enqueue(cluster.queues[0], where, 1);
    const auto first = app::read<cl_ulong>(cluster.queues[0], value, 1);
    say("under way");
    std::getchar();
    app::expect(app::read<cl_ulong>(cluster.queues[0], value, 1) == first, "a wrong byte");
}

void crash() {
    const app::Cluster cluster;
    const app::Kernel kernel = app::kernel_of(cluster.program(source), "crash");
    const app::Memory values = cluster.buffer(8);
    app::set_args(kernel, values, cl_ulong{1} << 58);
    enqueue(cluster.queues[0], kernel, 1);
    cluster.finish();
}

void run_mode(const app::Arguments& arguments) {
    const std::string mode = arguments.text(0, "sail");
    if (mode == "race") race();
    else if (mode == "crash") crash();
    else if (mode == "remember") remember(arguments.text(1, "whole"));
    else sail();
}

}  // namespace

int main(int argc, char** argv) {
    return app::run(argc, argv, "sail | race | crash | remember [whole | linked | address]", run_mode);
}
