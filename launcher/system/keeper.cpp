#include "launcher/system/keeper.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <array>

#include "launcher/system/failure.hpp"
#include "runtime/base/log.hpp"

namespace flotilla::launcher {

namespace {

bool typed_at_terminal(int signal, int code) { return code == SI_KERNEL && (signal == SIGINT || signal == SIGQUIT); }

// A closed standard stream would be the next file's number. The stand-in closes again in the program.
void reserve_standard_streams() {
    for (int stream = 0; stream <= STDERR_FILENO; ++stream)
        if (fcntl(stream, F_GETFD) < 0) check_system(open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null");
}

// Two pending SIGTERMs become one, and the keeper must tell a relayed one from its own.
int relayed_sigterm() { return SIGRTMIN; }

}  // namespace

Keeper::Keeper() : foreground_group_(getpgrp()) {
    std::signal(SIGCHLD, SIG_DFL);
    sigemptyset(&watched_);
    for (const int number : {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM}) {
        struct sigaction action {};
        sigaction(number, nullptr, &action);
        if (action.sa_handler != SIG_IGN) sigaddset(&watched_, number);  // as under nohup
    }
    sigaddset(&watched_, relayed_sigterm());
    sigset_t blocked = watched_;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGTTOU);  // the keeper writes to the terminal from the background
    sigprocmask(SIG_BLOCK, &blocked, &original_mask_);
    folders_.create();
}

void Keeper::run(const std::function<Exit(Keeper&)>& work) {
    reserve_standard_streams();
    Pipe lifeline = make_pipe();
    Keeper keeper;
    keeper.lifeline_ = std::move(lifeline.in);
    // Such as the `tee` of a shell that has become this process.
    if (siginfo_t info{}; waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0) keeper.strangers_ = descendants();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const auto child = static_cast<pid_t>(check_system(fork(), "start a process"));
    if (child != 0) keeper.relay_signals_to(child);

    lifeline.out = {};
    // The group has no number here if it began outside this PID namespace, and then no program could rejoin it.
    if (keeper.foreground_group_ != 0) setpgid(0, 0);
    prctl(PR_SET_NAME, "flotilla-keeper");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    keeper.signals_ = Descriptor(signalfd(-1, &keeper.watched_, SFD_CLOEXEC | SFD_NONBLOCK));
    const Exit exit = keeper.guard(work);
    // A program that ended by itself may have left a `tee` that is still writing.
    keeper.end_descendants(exit.signal == 0 ? 500_ms : 0);
    keeper.folders_.remove();
    exit_like(exit);
}

void Keeper::relay_signals_to(pid_t keeper) {
    int status = 0;
    while (waitpid(keeper, &status, WNOHANG) == 0) {
        siginfo_t info{};
        if (sigwaitinfo(&watched_, &info) > 0 && info.si_signo != SIGCHLD)
            sigqueue(keeper, info.si_signo == SIGTERM ? relayed_sigterm() : info.si_signo,
                     sigval{.sival_int = typed_at_terminal(info.si_signo, info.si_code) ? 1 : 0});
    }
    // The keeper was killed. Its orphans would go on writing into the folders.
    if (folders_.exist()) end_descendants(0);
    folders_.remove();
    exit_like(Exit::from_wait_status(status));
}

Exit Keeper::guard(const std::function<Exit(Keeper&)>& work) {
    try {
        return work(*this);
    } catch (const Interrupted& interrupted) {
        return {.signal = interrupted.signal};
    } catch (const CannotExecute& error) {
        write_log_line(error.what());
        return {.code = error.exit_status};
    } catch (const std::exception& error) {
        write_log_line(error.what());
        return {.code = exit_failed};
    }
}

pid_t Keeper::start(const Command& command) {
    const pid_t child = start_process(command, foreground_group_, original_mask_);
    children_[child].reset();
    return child;
}

std::optional<Exit> Keeper::exit_of(pid_t child) const { return children_.at(child); }

void Keeper::signal(pid_t child, int number) const {
    if (!exit_of(child)) kill(child, number);
}

void Keeper::sleep(const std::vector<int>& descriptors, Nanos limit) {
    std::vector<pollfd> watched{{lifeline_.get(), POLLIN, 0}, {signals_.get(), POLLIN, 0}};
    for (const int descriptor : descriptors) watched.push_back({descriptor, POLLIN, 0});
    poll(watched.data(), watched.size(), static_cast<int>((std::max<Nanos>(limit, 0) + 1_ms - 1) / 1_ms));
    if (watched[0].revents != 0) lifeline_ = {};
    for (signalfd_siginfo info{}; read(signals_.get(), &info, sizeof info) > 0;) {
        const auto number = static_cast<int>(info.ssi_signo);
        const bool typed = info.ssi_code == SI_QUEUE ? info.ssi_int != 0 : typed_at_terminal(number, info.ssi_code);
        if (number == SIGTERM || number == relayed_sigterm())
            take_sigterm(number != SIGTERM, static_cast<pid_t>(info.ssi_pid));
        else if (number != SIGCHLD) received_.push_back({number, typed});
    }
    reap();
}

// One that is sent to every process comes twice, directly and relayed. A program may take a second for "quit now".
void Keeper::take_sigterm(bool relayed, pid_t sender) {
    if (relayed && now() < std::exchange(echo_until_, 0)) return;
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGTERM);
    const timespec moment{0, 50_ms};
    siginfo_t direct{};
    const bool both = relayed && sigtimedwait(&only, &direct, &moment) > 0;
    if (both) sender = direct.si_pid;
    if (!relayed) echo_until_ = now() + 1000_ms;
    received_.push_back({SIGTERM, process_name(sender) == "slurmstepd", both || !relayed});
}

// Says whether any child is left.
bool Keeper::reap() {
    for (;;) {
        int status = 0;
        const pid_t child = waitpid(-1, &status, WNOHANG);
        if (child <= 0) return child == 0;
        const auto known = children_.find(child);
        if (known != children_.end() && !known->second) known->second = Exit::from_wait_status(status);
    }
}

std::vector<Signal> Keeper::take_signals() {
    if (!lifeline_) throw Interrupted{SIGKILL};
    return std::exchange(received_, {});
}

bool Keeper::check_signals() {
    bool asked_why = false;
    for (const Signal& received : take_signals()) {
        if (received.asks_to_end()) throw Interrupted{received.number, received.to_every_process};
        asked_why |= received.number == SIGUSR1;
    }
    return asked_why;
}

Captured Keeper::capture(Command command, Nanos limit, const std::function<bool(pid_t)>& is_stuck) {
    const Path path = scratch() / "captured";
    const Descriptor file = create_file(path);
    command.output = command.errors = file.get();
    const pid_t child = start(command);
    for (const Nanos deadline = now() + limit; !exit_of(child); check_signals()) {
        if (now() > deadline) refuse("{} did not finish within {} s", command.arguments[0], limit / 1000_ms);
        sleep({}, 1000_ms);
        if (is_stuck && is_stuck(child)) signal(child, SIGKILL);
    }
    return {*exit_of(child), read_file(path)};
}

void Keeper::end_descendants(Nanos patience) {
    const auto gone_within = [&](Nanos limit, int repeated_signal) {
        for (const Nanos deadline = now() + limit; reap(); sleep({}, 20_ms)) {
            const std::vector<pid_t> left = descendants(strangers_);
            if (left.empty()) break;
            if (now() >= deadline) return false;
            for (const pid_t process : left) kill(process, repeated_signal);
        }
        return true;
    };
    if (gone_within(patience, 0)) return;
    for (const pid_t process : descendants(strangers_)) kill(process, SIGTERM);
    if (!gone_within(500_ms, SIGCONT)) gone_within(2000_ms, SIGKILL);
}

}  // namespace flotilla::launcher
