#include "launcher/mpirun/daemon.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <thread>

#include "launcher/system/failure.hpp"
#include "launcher/system/files.hpp"
#include "runtime/base/clock.hpp"

namespace flotilla::launcher {

namespace {

// Empty if there is no place for one. The daemon then says so itself.
Path make_session_folder(const Environment& environment) {
    const auto value_or = [&](const char* name, const std::string& fallback) {
        const std::string value = lookup(environment, name);
        return value.empty() ? fallback : value;
    };
    std::string name =
        text("{}/ompi.{}.XXXXXX", value_or("TMPDIR", "/tmp"), value_or("SLURMD_NODENAME", machine_name()));
    return mkdtemp(name.data()) != nullptr ? name : "";
}

// Goes on in a child. The parent ends once the result is written to, or fails if it is closed.
Descriptor leave_for_background() {
    auto [started, starting] = make_pipe();
    if (check_system(fork(), "start a process") == 0) {
        setsid();
        return std::move(starting);
    }
    starting = {};
    char word = 0;
    exit_like({.code = read(started.get(), &word, 1) == 1 ? 0 : exit_failed});
}

Exit wait_for_daemon(pid_t daemon) {
    sigset_t awaited;
    sigemptyset(&awaited);
    for (const int number : {SIGCHLD, SIGINT, SIGHUP}) sigaddset(&awaited, number);
    for (int status = 0;;) {
        for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == daemon) return Exit::from_wait_status(status);
        if (const int number = sigwaitinfo(&awaited, nullptr); number > 0 && number != SIGCHLD) kill(daemon, number);
    }
}

void end_orphans() {
    for (const Nanos deadline = now() + 2000_ms; now() < deadline;) {
        while (waitpid(-1, nullptr, WNOHANG) > 0) continue;
        const std::vector<pid_t> left = descendants();
        if (left.empty()) return;
        for (const pid_t process : left) kill(process, SIGKILL);
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
}

}  // namespace

std::string daemon_prefix() {
    const std::string path = own_program();
    const auto plain = [](unsigned char character) {
        return std::isalnum(character) != 0 || std::string_view("/._+-@,").find(char(character)) != std::string::npos;
    };
    return std::ranges::all_of(path, plain) ? path + " daemon " : "";
}

void run_daemon_if_asked(const Arguments& arguments) {
    if (arguments.size() < 2 || arguments[0] != "daemon") return;
    prctl(PR_SET_NAME, "flotilla-daemon");
    std::signal(SIGCHLD, SIG_DFL);
    sigset_t all;
    sigset_t original_mask;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &original_mask);

    Command command{.arguments = {arguments.begin() + 1, arguments.end()},
                    .keep_descriptors = true,
                    .orphan_signal = end_signal,
                    .blocks_sigterm = true};
    // The daemon stays this process's child, so both leave together.
    const Descriptor starting =
        std::erase(command.arguments, "--daemonize") > 0 ? leave_for_background() : Descriptor();
    const Descriptor nowhere = open_file("/dev/null", O_RDWR);
    if (starting) command.output = command.errors = nowhere.get();
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    const Path folder = make_session_folder(command.environment);
    if (!folder.empty()) command.environment["TMPDIR"] = folder;
    std::error_code ignored;
    pid_t daemon = 0;
    try {
        daemon = start_process(command, 0, original_mask);
    } catch (const std::exception&) {
        std::filesystem::remove(folder, ignored);
        throw;
    }
    if (starting) {
        for (int stream = 0; stream <= STDERR_FILENO; ++stream) dup2(nowhere.get(), stream);
        std::ignore = write(starting.get(), "", 1);
    }
    const Exit exit = wait_for_daemon(daemon);
    end_orphans();
    std::filesystem::remove_all(folder, ignored);
    exit_like(exit);
}

}  // namespace flotilla::launcher
