// The process that does a command's work and answers for all that it starts.
//
// The process that the user started only passes signals on and mirrors the result. The keeper is its child, in another
// process group, and adopts every orphan below it. So even after a SIGKILL of the user's process or of its whole group,
// someone is left to end the ranks and remove their files. If the keeper is killed, the user's process does that. It
// has one thread.
#pragma once
#include <functional>
#include <map>

#include "launcher/system/private_folders.hpp"
#include "launcher/system/process.hpp"
#include "runtime/base/clock.hpp"

namespace flotilla::launcher {

struct Signal {
    int number = 0;
    bool reached_program = false;   // from its terminal, or from Slurm
    bool to_every_process = false;  // it seems so, since the keeper itself was sent it

    bool asks_to_end() const { return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT; }
};

struct Captured {
    Exit exit;
    std::string output;  // standard output and standard error
};

class Keeper {
public:
    // Runs `work` in a keeper, cleans up, and ends the command as `work` says. An exception becomes one line.
    [[noreturn]] static void run(const std::function<Exit(Keeper&)>& work);

    // Private folders that go when the command ends.
    const Path& scratch() const { return folders_.scratch(); }
    const Path& shared_memory() const { return folders_.shared_memory(); }

    pid_t start(const Command& command);

    // How a child ended, once it has.
    std::optional<Exit> exit_of(pid_t child) const;

    // Does nothing once the child has ended, as its number may be another's by then.
    void signal(pid_t child, int number) const;

    // Sleeps until a descriptor is readable, a child ends, a signal comes or the time is up.
    void sleep(const std::vector<int>& descriptors, Nanos limit);

    // The signals since the last call. Throws Interrupted if the user's process is gone.
    std::vector<Signal> take_signals();

    // Takes the signals, throws Interrupted if one asks to end, and says whether SIGUSR1 was among them.
    bool check_signals();

    // Runs a command to its end, or kills it at the limit, or once `is_stuck` says so.
    Captured capture(Command command, Nanos limit, const std::function<bool(pid_t)>& is_stuck = nullptr);

private:
    Keeper();
    [[noreturn]] void relay_signals_to(pid_t keeper);
    Exit guard(const std::function<Exit(Keeper&)>& work);
    void take_sigterm(bool relayed, pid_t sender);
    bool reap();
    void end_descendants(Nanos patience);

    sigset_t original_mask_{};
    sigset_t watched_{};
    pid_t foreground_group_;
    PrivateFolders folders_;
    std::vector<pid_t> strangers_;  // children that the user's process had before
    Descriptor lifeline_;           // closed once the user's process is gone
    Descriptor signals_;
    std::vector<Signal> received_;
    Nanos echo_until_ = 0;  // of a SIGTERM that the user's process may have had too
    std::map<pid_t, std::optional<Exit>> children_;
};

}  // namespace flotilla::launcher
