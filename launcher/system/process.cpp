#include "launcher/system/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>

#include "launcher/system/failure.hpp"
#include "launcher/system/files.hpp"
#include "runtime/base/strings.hpp"

namespace flotilla::launcher {

namespace {

std::vector<char*> c_strings(Arguments& strings) {
    std::vector<char*> pointers;
    for (std::string& string : strings) pointers.push_back(string.data());
    pointers.push_back(nullptr);
    return pointers;
}

// Returns errno, if it returns.
int execute(const Command& command) {
    Arguments arguments = command.arguments;
    Arguments variables;
    for (const auto& [name, value] : command.environment) variables.push_back(text("{}={}", name, value));
    execvpe(arguments[0].c_str(), c_strings(arguments).data(), c_strings(variables).data());
    return errno;
}

CannotExecute execution_failure(const Command& command, int error) {
    const std::string& program = command.arguments[0];
    std::string cause = std::strerror(error);
    if (error == ENOENT && program.find('/') == std::string::npos) cause = "command not found";
    else if (error == ENOENT && access(program.c_str(), F_OK) == 0) cause = "its interpreter is not there";
    return {text("cannot run {}: {}", program, cause), error == ENOENT ? exit_not_found : exit_not_executable};
}

void close_inherited_on_exec() {
    for (const int descriptor : open_descriptors()) fcntl(descriptor, F_SETFD, FD_CLOEXEC);
}

struct ProcessState {
    pid_t id = 0;
    pid_t parent = 0;
    pid_t session = 0;
    std::optional<Exit> exit;  // of a zombie
};

std::vector<ProcessState> all_processes() {
    std::vector<ProcessState> all;
    for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
        const std::string name = entry.path().filename();
        if (name.find_first_not_of("0123456789") != std::string::npos) continue;
        std::string line;
        if (!std::getline(std::ifstream(entry.path() / "stat"), line, '\0')) continue;
        // From the third field of proc_pid_stat(5) on.
        const std::vector<std::string> fields = split_at(line.substr(line.rfind(')') + 1), " \n");
        if (fields.size() < 4) continue;
        all.push_back({std::stoi(name), std::stoi(fields[1]), std::stoi(fields[3])});
        if (fields[0] == "Z" && fields.size() > 49) all.back().exit = Exit::from_wait_status(std::stoi(fields[49]));
    }
    return all;
}

}  // namespace

Exit Exit::from_wait_status(int status) {
    return WIFSIGNALED(status) ? Exit{.signal = WTERMSIG(status)} : Exit{.code = WEXITSTATUS(status)};
}

std::string Exit::describe() const {
    return signal != 0 ? text("signal {} ({})", signal, strsignal(signal)) : text("status {}", code);
}

pid_t start_process(const Command& command, pid_t foreground_group, const sigset_t& mask) {
    auto [failure, failure_in_child] = make_pipe();

    const auto child = static_cast<pid_t>(check_system(fork(), "start a process"));
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, command.orphan_signal);
        if (!command.foreground) {
            setpgid(0, 0);
            dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        } else if (foreground_group != 0) {
            setpgid(0, foreground_group);
        }
        if (command.input >= 0) dup2(command.input, STDIN_FILENO);
        if (command.output >= 0) dup2(command.output, STDOUT_FILENO);
        if (command.errors >= 0) dup2(command.errors, STDERR_FILENO);
        if (!command.keep_descriptors) close_inherited_on_exec();
        sigset_t own_mask = mask;
        if (command.blocks_sigterm) sigaddset(&own_mask, SIGTERM);
        sigprocmask(SIG_SETMASK, &own_mask, nullptr);
        const int error = execute(command);
        _exit(write(failure_in_child.get(), &error, sizeof error) < 0 ? exit_failed : exit_not_found);
    }
    failure_in_child = {};
    int error = 0;
    if (read(failure.get(), &error, sizeof error) <= 0) return child;
    waitpid(child, nullptr, 0);
    throw execution_failure(command, error);
}

void replace_process(const Command& command) {
    sigset_t blocked;
    sigemptyset(&blocked);
    if (command.blocks_sigterm) sigaddset(&blocked, SIGTERM);
    sigprocmask(SIG_BLOCK, &blocked, nullptr);
    throw execution_failure(command, execute(command));
}

void exit_like(Exit exit) {
    if (exit.signal == 0) _exit(exit.code);
    prctl(PR_SET_DUMPABLE, 0);  // a core file of ours would replace the program's
    std::signal(exit.signal, SIG_DFL);
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, exit.signal);
    sigprocmask(SIG_UNBLOCK, &one, nullptr);
    raise(exit.signal);
    _exit(128 + exit.signal);
}

std::vector<pid_t> descendants(const std::vector<pid_t>& spared) {
    std::multimap<pid_t, pid_t> children;
    const pid_t own_session = getsid(0);
    for (const ProcessState& process : all_processes())
        if (process.session == own_session) children.emplace(process.parent, process.id);
    std::vector<pid_t> found{getpid()};
    for (size_t i = 0; i < found.size(); ++i) {
        const auto range = children.equal_range(found[i]);
        for (auto child = range.first; child != range.second; ++child)
            if (std::ranges::count(spared, child->second) == 0) found.push_back(child->second);
    }
    found.erase(found.begin());
    return found;
}

bool has_unreaped_failure(pid_t parent) {
    return std::ranges::any_of(all_processes(), [&](const ProcessState& process) {
        return process.parent == parent && process.exit && !process.exit->succeeded();
    });
}

std::string process_name(pid_t process) {
    std::string name;
    std::getline(std::ifstream(text("/proc/{}/comm", process)), name);
    return name;
}

bool catches_signal(pid_t process, int signal) {
    std::ifstream status(text("/proc/{}/status", process));
    for (std::string line; std::getline(status, line);)
        if (line.starts_with("SigCgt:")) return ((std::stoull(line.substr(7), nullptr, 16) >> (signal - 1)) & 1) != 0;
    return false;
}

}  // namespace flotilla::launcher
