// How the `flotilla` command ends when it cannot go on.
#pragma once
#include "runtime/base/error.hpp"

namespace flotilla::launcher {

// The statuses of env(1) and timeout(1), which a program's own are unlikely to be confused with.
constexpr int exit_failed = 125;
constexpr int exit_not_executable = 126;
constexpr int exit_not_found = 127;

// Throws one line for the user.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> reason, Args&&... arguments) {
    throw_error(CL_INVALID_VALUE, unchecked(reason), fmt::make_format_args(arguments...));
}

struct CannotExecute : std::runtime_error {
    CannotExecute(const std::string& reason, int status) : std::runtime_error(reason), exit_status(status) {}
    int exit_status;
};

// Unwinds to the keeper, which cleans up and ends the command by this signal.
struct Interrupted {
    int signal;
    bool to_every_process = false;  // as a batch system sends SIGTERM
};

}  // namespace flotilla::launcher
