#include "launcher/mpirun/guard.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "launcher/input/quantities.hpp"
#include "launcher/mpi/rank_program.hpp"
#include "launcher/mpi/site.hpp"
#include "launcher/system/failure.hpp"
#include "launcher/system/files.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/strings.hpp"
#include "runtime/link/kernel_board.hpp"
#include "runtime/link/silence.hpp"

namespace flotilla::launcher {

namespace {

constexpr std::string_view report_mark = "flotilla-guard: ";
constexpr std::array<std::string_view, 4> state_names{"running", "stopped", "ready", "dead"};

class Guard {
public:
    Guard(uint32_t rank, Nanos period) : rank_(rank), period_(period) {
        prctl(PR_SET_NAME, "flotilla-guard");
        // Launchers send these to every process, and they are meant for rank 0 or the program.
        std::signal(SIGUSR1, SIG_IGN);
        std::signal(SIGUSR2, SIG_IGN);
        std::signal(SIGCHLD, SIG_DFL);
        sigemptyset(&awaited_);
        for (const int number : {SIGCHLD, SIGTERM, SIGINT, SIGHUP, ready_signal}) sigaddset(&awaited_, number);
        sigprocmask(SIG_BLOCK, &awaited_, &original_mask_);
    }

    [[noreturn]] void run_for_site(Command rank) {
        start(std::move(rank));
        int status = 0;
        while (waitpid(child_, &status, WNOHANG) == 0) {
            const int number = sigwaitinfo(&awaited_, nullptr);
            if (number != SIGINT && number != SIGHUP) continue;
            ending_ = true;
            kill(child_, number);
        }
        const Exit exit = Exit::from_wait_status(status);
        if (exit.signal != 0 && !ending_)
            log(LogLevel::notice, "rank {} on {} has {}", rank_, machine_name(), describe(exit));
        exit_like(exit);
    }

    [[noreturn]] void run(const Arguments& rank) {
        try {
            start({.arguments = rank});
        } catch (const std::runtime_error& error) {
            write_log_line(error.what());
            report(state_ = GuardReport::dead, "could not be started");
        }
        // The rank is killed with its guard.
        for (const pid_t launcher = getppid(); getppid() == launcher && (child_ != 0 || !ending_);) {
            if (starting()) report(state_);
            wait_for_signal();
            look_at_child();
        }
        exit_like({});
    }

private:
    void start(Command rank) {
        const SharedName& board = board_.name();
        rank.arguments.push_back(text("--board={},{},{}", board.pid, board.descriptor, board.token));
        rank.foreground = rank.keep_descriptors = rank.blocks_sigterm = true;
        rank.orphan_signal = SIGKILL;
        child_ = start_process(rank, 0, original_mask_);
    }

    std::string describe(Exit exit) const { return "ended with " + exit.describe() + board_.describe(); }

    bool starting() const { return state_ == GuardReport::running || state_ == GuardReport::stopped; }

    void report(GuardReport::State state, const std::string& how = {}) const {
        std::fputs(text("{}{} {} {}\n", report_mark, rank_, state_names.at(state), how).c_str(), stderr);
    }

    void wait_for_signal() {
        const timespec limit{0, starting() ? period_ : 500_ms};
        siginfo_t info{};
        const int number = sigtimedwait(&awaited_, &info, &limit);
        if (number == ready_signal) {
            if (starting()) report(state_ = GuardReport::ready);
        } else if (number > 0 && number != SIGCHLD && (number != SIGTERM || info.si_pid == getppid())) {
            ending_ = true;
            if (child_ != 0) kill(child_, SIGKILL);
        }
    }

    void look_at_child() {
        for (int status = 0; child_ != 0 && waitpid(child_, &status, WNOHANG | WUNTRACED | WCONTINUED) > 0;) {
            if (WIFSTOPPED(status) || WIFCONTINUED(status)) {
                if (starting()) state_ = WIFSTOPPED(status) ? GuardReport::stopped : GuardReport::running;
                continue;
            }
            const Exit exit = Exit::from_wait_status(status);
            child_ = 0;
            state_ = GuardReport::dead;
            ending_ = ending_ || exit.succeeded();
            if (!ending_ && exit.code != exit_unfinalized) report(state_, describe(exit));
        }
    }

    uint32_t rank_;
    Nanos period_;
    KernelBoard board_;
    sigset_t awaited_{};
    sigset_t original_mask_{};
    pid_t child_ = 0;
    GuardReport::State state_ = GuardReport::running;
    bool ending_ = false;
};

}  // namespace

std::optional<GuardReport> parse_guard_report(std::string_view line) {
    const size_t found = line.find(report_mark);  // mpirun may put a tag before it
    if (found == std::string_view::npos) return {};
    const std::vector<std::string> words = split_at(line.substr(found + report_mark.size()), " \r");
    if (words.size() < 2) return {};
    const auto rank = parse_count(words[0]);
    const auto* state = std::ranges::find(state_names, words[1]);
    if (!rank || state == state_names.end()) return {};
    return GuardReport{*rank, static_cast<GuardReport::State>(state - state_names.begin()),
                       join({words.begin() + 2, words.end()}, " ")};
}

Arguments guarded(const Arguments& rank, Nanos timeout) {
    std::error_code removed;
    Arguments arguments{own_program(), "guard", std::to_string(heartbeat_period(timeout)),
                        Path("/") / std::filesystem::current_path(removed)};
    append(arguments, rank);
    arguments.emplace_back("--guarded");
    return arguments;
}

void guard_if_asked(const Arguments& arguments) {
    if (arguments.size() < 4 || arguments[0] != "guard") return;
    const auto launch = site_launch(own_environment());
    if (!launch) refuse("mpirun did not tell this process its rank");
    std::error_code not_on_this_machine;
    std::filesystem::current_path(arguments[2], not_on_this_machine);
    Guard(launch->rank, std::stoll(arguments[1])).run({arguments.begin() + 3, arguments.end()});
}

void guard_for_site(Command command, uint32_t rank) { Guard(rank, 0).run_for_site(std::move(command)); }

}  // namespace flotilla::launcher
