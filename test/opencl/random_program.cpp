// The random program's frame: its buffers, its rounds and its checks. The commands are in random_commands.cpp.
#include "random_program.hpp"

#include <future>

namespace flotilla::testing {
namespace {

constexpr std::array<size_t, 5> largest_buffers{64, 8 * KiB, 64 * KiB, MiB, 6 * MiB};

bool is_cpu(cl_device_id device) {
    return (info<cl_device_type>(clGetDeviceInfo, device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0;
}

}  // namespace

RandomProgram::RandomProgram(const Cluster& cluster, cl_program code, uint64_t seed, bool faults)
    : cluster_(cluster),
      seed_(seed),
      faults_(faults),
      dice_(seed),
      schedule_(cluster, dice_, faults),
      scramble_(kernel_of(code, "scramble")),
      blend_(kernel_of(code, "blend")),
      follow_(kernel_of(code, "follow")),
      noise_(65521) {
    for (uint8_t& byte : noise_) byte = uint8_t(dice_.below(256));
}

RandomProgram::Tally RandomProgram::run(size_t length) {
    if (!schedule_.open_queues()) throw Error(CL_DEVICE_NOT_AVAILABLE, "the search for a device");
    for (size_t i = 0; i < buffers_.size() && !tally_.gave_up; ++i)
        round([&] { renew(buffers_[i], largest_buffers[i]); });
    while (tally_.commands < length && !tally_.gave_up) {
        round([&] {
            for (size_t left = dice_.between(1, 60); left > 0; --left, ++tally_.commands) step();
            if (!dice_.one_in(20)) return;
            const size_t i = dice_.below(buffers_.size());
            renew(buffers_[i], largest_buffers[i]);  // releases the old one while its commands are pending
        });
    }
    if (tally_.gave_up) return tally_;
    round([&] {
        for (Buffer& buffer : buffers_) read({buffer, buffer.views[0], 0, buffer.model.size()}, false);
    });
    return tally_;
}

void RandomProgram::round(const std::function<void()>& commands) {
    bool fine = true;
    try {
        commands();
    } catch (const Error& error) {
        fine = false;
        if (!faults_) {
            schedule_.drain();
            throw std::runtime_error("seed " + std::to_string(seed_) + ": " + error.what());
        }
    } catch (...) {
        schedule_.drain();  // pending commands still use the staging memory
        throw;
    }
    fine &= schedule_.drain();
    for (const Staging& staging : std::exchange(staged_, {}))
        if (staging.filled && status_of(staging.filled) == CL_COMPLETE)
            compare(staging.bytes.data(), staging.expected.data(), staging.bytes.size(), staging.reader);
    if (fine) return;
    if (!faults_) throw std::runtime_error("seed " + std::to_string(seed_) + ": a command failed");
    ++tally_.failed_rounds;
    tally_.gave_up = !heal();
}

// Another rank may be lost meanwhile, so it tries once for each device.
bool RandomProgram::heal() {
    for (size_t attempt = 0; attempt < cluster_.size(); ++attempt) {
        try {
            if (!schedule_.open_queues()) return false;
            for (Buffer& buffer : buffers_) {
                if (buffer.views.empty()) return false;
                cl_command_queue queue = schedule_.any_queue();
                CL(enqueue_write({queue}, true, {buffer, buffer.views[0], 0, buffer.model.size()},
                                 buffer.model.data()));
                CL(clFinish(queue));
            }
            return true;
        } catch (const Error& error) {
            std::printf("seed %zu, while writing the buffers anew: %s\n", size_t{seed_}, error.what());
        }
    }
    return false;
}

void RandomProgram::renew(Buffer& buffer, size_t largest) {
    const size_t bytes = dice_.between(largest / 8, largest), unit = sub_buffer_alignment(cluster_);
    Buffer fresh{++storages_, Bytes(bytes)};
    randomise(fresh.model.data(), bytes);
    constexpr std::array<cl_mem_flags, 5> kinds{0, CL_MEM_ALLOC_HOST_PTR, CL_MEM_COPY_HOST_PTR,
                                                CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR};
    if (pointers_ && dice_.one_in(2)) allocate_pointer(fresh);
    const cl_mem_flags flags = fresh.pointer ? 0 : dice_.among(kinds);
    const bool has_content = flags & (CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR);
    auto host = std::make_unique<Bytes>(fresh.model);
    Memory root;
    if (!fresh.pointer) root = cluster_.buffer(bytes, flags, has_content ? host->data() : nullptr);
    else if (fresh.kind != PointerKind::device) root = cluster_.buffer(bytes, CL_MEM_USE_HOST_PTR, fresh.pointer.get());
    if (flags == CL_MEM_USE_HOST_PTR && std::ranges::any_of(cluster_.devices, is_cpu)) fresh.on_host = host->data();
    if (flags == CL_MEM_USE_HOST_PTR)
        CL(clSetMemObjectDestructorCallback(
            root, [](cl_mem, void* owned) { delete static_cast<Bytes*>(owned); }, host.release()));

    fresh.views.push_back({root, 0, bytes});
    for (int i = 0; i < 5; ++i) {
        const size_t origin = dice_.below(bytes) / unit * unit;
        const size_t size = dice_.one_in(2) ? dice_.between(1, bytes - origin) : dice_.magnitude(bytes - origin);
        fresh.views.push_back({root ? sub_buffer(root, origin, size) : root, origin, size});
    }
    buffer = std::move(fresh);
    if (!has_content) fill({buffer, buffer.views[0], 0, bytes}, 1);
}

RandomProgram::Piece RandomProgram::any_piece() { return any_piece(dice_.one_in(2) ? SIZE_MAX : dice_.magnitude(MiB)); }

RandomProgram::Piece RandomProgram::any_piece(size_t at_most) {
    Buffer& buffer = dice_.among(buffers_);
    const View& view = dice_.one_in(3) ? buffer.views[0] : dice_.among(buffer.views);
    const size_t size = std::min(at_most, dice_.one_in(4) ? view.size : dice_.between(1, view.size));
    return {buffer, view, dice_.between(0, view.size - size), size};
}

RandomProgram::Staging& RandomProgram::stage(size_t bytes) {
    Staging& staging = staged_.emplace_back(Staging{++storages_, Bytes(bytes)});
    randomise(staging.bytes.data(), bytes);
    return staging;
}

void RandomProgram::randomise(uint8_t* bytes, size_t count) {
    for (size_t done = 0; done < count;) {
        const size_t from = dice_.below(noise_.size()), run = std::min(count - done, noise_.size() - from);
        std::memcpy(bytes + done, &noise_[from], run);
        done += run;
    }
}

void RandomProgram::compare(const uint8_t* got, const uint8_t* expected, size_t count, const char* reader) {
    tally_.bytes_checked += count;
    if (std::memcmp(got, expected, count) == 0) return;
    const auto at = size_t(std::mismatch(got, got + count, expected).first - got);
    using std::to_string;
    throw std::runtime_error("seed " + to_string(seed_) + ", by command " + to_string(tally_.commands) + ": byte " +
                             to_string(at) + " of a " + reader + " of " + to_string(count) + " is " +
                             to_string(got[at]) + ", not " + to_string(expected[at]));
}

// FLOTILLA_TEST_SEED     the first seed (1); each program takes the next one
// FLOTILLA_TEST_LENGTH   commands in a program (400)
// FLOTILLA_TEST_THREADS  threads, each running programs of its own in one context (2)
// FLOTILLA_TEST_PROGRAMS programs that each thread runs at least (2)
// FLOTILLA_TEST_SECONDS  how long the threads go on starting programs (0)
// FLOTILLA_TEST_FAULTS   1 where ranks are being killed: errors are counted, and only a wrong byte fails the test (0)
TEST_CASE("random programs agree with plain arrays", "[random]") {
    const size_t first_seed = number_from_environment("FLOTILLA_TEST_SEED", 1);
    const size_t length = number_from_environment("FLOTILLA_TEST_LENGTH", 400);
    const size_t thread_count = number_from_environment("FLOTILLA_TEST_THREADS", 2);
    const size_t programs = number_from_environment("FLOTILLA_TEST_PROGRAMS", 2);
    const auto seconds = double(number_from_environment("FLOTILLA_TEST_SECONDS", 0));
    const bool faults = number_from_environment("FLOTILLA_TEST_FAULTS", 0) != 0;

    RandomProgram::Tally total;
    const auto add = [](RandomProgram::Tally& sum, const RandomProgram::Tally& part) {
        sum = {sum.commands + part.commands, sum.bytes_checked + part.bytes_checked,
               sum.failed_rounds + part.failed_rounds, sum.gave_up || part.gave_up};
    };
    try {
        const Cluster cluster;
        const Program code = cluster.program(RandomProgram::source);
        std::printf("random programs start on %zu devices\n", cluster.size());
        std::fflush(stdout);
        const double end = now() + seconds;
        const auto work = [&](size_t thread) {
            RandomProgram::Tally sum;
            for (size_t i = 0; (i < programs || now() < end) && !sum.gave_up; ++i)
                add(sum, RandomProgram(cluster, code, first_seed + i * thread_count + thread, faults).run(length));
            return sum;
        };
        std::vector<std::future<RandomProgram::Tally>> threads;
        for (size_t t = 0; t < thread_count; ++t) threads.push_back(std::async(std::launch::async, work, t));
        for (auto& thread : threads) {
            try {
                add(total, thread.get());
            } catch (const Error&) {  // the other threads may yet report a wrong byte
                if (!faults) throw;
                total.gave_up = true;
            }
        }
    } catch (const Error&) {
        if (!faults) throw;
        total.gave_up = true;
    }
    std::printf("random programs: %zu commands, %zu bytes right, %zu rounds with errors, %s\n", total.commands,
                total.bytes_checked, total.failed_rounds, total.gave_up ? "gave up" : "ran to the end");
    CHECK((total.bytes_checked > 0 || total.failed_rounds > 0 || total.gave_up));
}

}  // namespace flotilla::testing
