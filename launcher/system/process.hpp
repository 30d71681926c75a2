// Starting processes, and finding those that came of them. For a process with one thread.
#pragma once
#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "launcher/system/environment.hpp"

namespace flotilla::launcher {

using Arguments = std::vector<std::string>;

inline void append(Arguments& to, const Arguments& more) { to.insert(to.end(), more.begin(), more.end()); }

// How a process ended: by `signal` if that is not 0, or else with `code`.
struct Exit {
    int code = 0;
    int signal = 0;

    static Exit from_wait_status(int status);
    bool succeeded() const { return code == 0 && signal == 0; }
    std::string describe() const;
};

// Asks the ranks or their launcher to end. SIGTERM cannot: a batch system sends that to every process of a job, and
// then leaves the program time to read its state and save it.
constexpr int end_signal = SIGINT;

struct Command {
    Arguments arguments;
    Environment environment = own_environment();
    bool foreground = false;        // in the user's process group, with standard input; otherwise in its own, with none
    bool keep_descriptors = false;  // those above 2
    int input = -1;                 // replaces standard input
    int output = -1;                // replaces standard output
    int errors = -1;
    int orphan_signal = SIGKILL;  // what it gets if its parent dies
    bool blocks_sigterm = false;  // which, unlike ignoring it, also holds if the program sets a handler
};

// `foreground_group` and `mask` are what the user's shell gave this command. Throws CannotExecute.
pid_t start_process(const Command& command, pid_t foreground_group, const sigset_t& mask);

[[noreturn]] void replace_process(const Command& command);

// Ends this process in the same way.
[[noreturn]] void exit_like(Exit exit);

// The living descendants of this process, less daemons, which have left for a session of their own, and less `spared`
// and theirs.
std::vector<pid_t> descendants(const std::vector<pid_t>& spared = {});

// Whether a child of that process has failed, and it has not noticed.
bool has_unreaped_failure(pid_t parent);

bool catches_signal(pid_t process, int signal);
// Empty if it is gone.
std::string process_name(pid_t process);

}  // namespace flotilla::launcher
