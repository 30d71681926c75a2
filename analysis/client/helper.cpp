#include "analysis/client/helper.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "runtime/base/descriptor.hpp"
#include "runtime/base/limits.hpp"

namespace flotilla::analysis {
namespace {

// On a core that it shares with a build, a helper gets a fifteenth of the time.
constexpr int helper_niceness = 12;
constexpr int check_interval_ms = 5;

void write_whole(int descriptor, ByteView bytes) {
    while (!bytes.empty())
        bytes =
            bytes.subspan(static_cast<size_t>(check_system(write(descriptor, bytes.data(), bytes.size()), "write")));
}

// False at the end.
bool read_more(int descriptor, Bytes& bytes) {
    std::array<std::byte, 64_KiB> chunk;
    const long count = check_system(read(descriptor, chunk.data(), chunk.size()), "read");
    bytes.insert(bytes.end(), chunk.begin(), chunk.begin() + count);
    return count > 0;
}

Descriptor file_in_memory(ByteView content) {
    Descriptor file(check_system(memfd_create("flotilla-helper", MFD_CLOEXEC), "make a file in memory"));
    write_whole(file.get(), content);
    lseek(file.get(), 0, SEEK_SET);
    return file;
}

std::string first_line_of(const Descriptor& file) {
    std::array<char, 400> start{};
    if (pread(file.get(), start.data(), start.size() - 1, 0) <= 0) return {};
    return {start.data(), strcspn(start.data(), "\n")};
}

// Returns only if it fails.
void become_helper(char* const* arguments, const std::array<int, 3>& streams, const std::vector<int>& others,
                   HelperLimits limits) {
    for (int stream = 0; stream < 3; ++stream) dup2(streams[stream], stream);
    for (const int descriptor : others) close(descriptor);
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + helper_niceness);
    const auto limit = [](auto resource, rlimit most) { setrlimit(resource, &most); };
    limit(RLIMIT_CORE, {0, 0});
    if (limits.cpu_seconds > 0) limit(RLIMIT_CPU, {limits.cpu_seconds, limits.cpu_seconds + 1});
    if (limits.memory > 0) limit(RLIMIT_AS, {limits.memory, limits.memory});
    // The calling thread blocks signals, and the one for the limit of time must arrive. A job's SIGTERM must not.
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    sigprocmask(SIG_SETMASK, &blocked, nullptr);
    execv(arguments[0], arguments);
}

// A process that is ended, if it has not ended by itself, when this goes.
class Child {
public:
    // Unlike posix_spawn, vfork lets the limits be set before the program starts. It copies no memory either.
    Child(std::string program, const std::array<int, 3>& streams, const HelperLimits& limits) {
        const std::array<char*, 2> arguments{program.data(), nullptr};
        const std::vector<int> others = open_descriptors();
        volatile int error = 0;
        // NOLINTBEGIN(clang-analyzer-*fork): the child makes only system calls.
        const pid_t id = vfork();
        if (id == 0) {
            become_helper(arguments.data(), streams, others, limits);
            error = errno;
            _exit(1);
        }
        // NOLINTEND(clang-analyzer-*fork)
        if (id < 0) error = errno;
        else if (error != 0) waitpid(id, nullptr, 0);
        require(error == 0, CL_OUT_OF_RESOURCES, "cannot run {}: {}", program, std::strerror(error));
        id_ = id;
    }
    Child(const Child&) = delete;
    ~Child() {
        if (status_) return;
        kill(id_, SIGKILL);
        waitpid(id_, nullptr, 0);
    }

    // As waitpid gives it, once the process has ended.
    std::optional<int> status() {
        int status = 0;
        if (const pid_t ended = status_ ? 0 : waitpid(id_, &status, WNOHANG); ended != 0) status_ = status;
        return status_;
    }

private:
    pid_t id_ = 0;
    std::optional<int> status_;
};

[[noreturn]] void report_end(const std::string& name, int status, const std::string& said, HelperLimits limits) {
    const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    require(signal != SIGXCPU, status_lasting, "{} took more than {} s of processor time", name, limits.cpu_seconds);
    require(limits.memory == 0 ||
                (said.find("bad_alloc") == std::string::npos && said.find("out of memory") == std::string::npos),
            status_lasting, "{} needed more than {} MiB of memory", name, limits.memory / 1_MiB);
    const bool crashed = signal == SIGSEGV || signal == SIGABRT || signal == SIGILL || signal == SIGFPE;
    fail(crashed ? status_lasting : CL_OUT_OF_RESOURCES, "{} {}{}{}", name,
         signal != 0 ? text("was ended by signal {} ({})", signal, strsignal(signal)) : "failed",
         said.empty() ? "" : ": ", said);
}

}  // namespace

void Patience::check(std::string_view waiting_for) const {
    require(!stop.stop_requested(), CL_OUT_OF_RESOURCES, "the analysis was called off");
    require(now() < deadline, CL_OUT_OF_RESOURCES, "{} gave no answer in time", waiting_for);
}

std::filesystem::path helper_folder() {
    Dl_info symbol{};
    link_map* object = nullptr;
    dladdr1(reinterpret_cast<void*>(&helper_folder), &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
    std::error_code ignored;
    const std::filesystem::path folder =
        std::filesystem::canonical(*object->l_name != '\0' ? object->l_name : "/proc/self/exe", ignored).parent_path();
    return folder.filename() == "bin" ? folder.parent_path() / FLOTILLA_PRIVATE_DIR : folder;
}

Bytes run_helper(const std::filesystem::path& program, ByteView input, HelperLimits limits, const Patience& patience) {
    const std::string name = program.filename();
    const Descriptor errors = file_in_memory({});
    auto [output, output_of_child] = make_pipe();
    Child child(program, {file_in_memory(input).get(), output_of_child.get(), errors.get()}, limits);
    output_of_child = {};

    Bytes answer;
    for (pollfd watched{output.get(), POLLIN, 0};;) {
        patience.check(name);
        if (poll(&watched, 1, check_interval_ms) > 0 && !read_more(output.get(), answer)) break;
        require(answer.size() <= limits::program_size, status_lasting, "{} answered with more than {} MiB", name,
                limits::program_size / 1_MiB);
    }
    for (; !child.status(); std::this_thread::sleep_for(std::chrono::milliseconds(1))) patience.check(name);
    if (const int status = child.status().value_or(0); status != 0)
        report_end(name, status, first_line_of(errors), limits);
    return answer;
}

int serve_as_helper(Bytes (*answer)(ByteView input)) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
        const Descriptor output(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3));
        dup2(STDERR_FILENO, STDOUT_FILENO);
        Bytes input;
        while (read_more(STDIN_FILENO, input)) continue;
        write_whole(output.get(), answer(input));
        return 0;
    } catch (const std::exception& failure) {
        // Only the first line is reported, and a driver may have printed others.
        lseek(STDERR_FILENO, 0, SEEK_SET);
        std::fprintf(stderr, "%s\n", failure.what());
        return 1;
    }
}

}  // namespace flotilla::analysis
