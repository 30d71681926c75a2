// `flotilla daemon`, which mpirun starts on each other machine in place of its own daemon, and which starts that.
//
// It keeps SIGTERM from the daemon, which would kill its ranks at once. It also gives the daemon a temporary folder of
// its own, and removes that once the daemon and its ranks are gone. Open MPI's daemons name their session directory
// after the host, and clear it as they start and end: two on one host break each other, and a rank that is still
// starting leaves one behind.
#pragma once
#include "launcher/system/process.hpp"

namespace flotilla::launcher {

// For a shell, to stand before a daemon's command. Empty if launchers could not pass the path on.
std::string daemon_prefix();

// Does not return if these, the arguments of `flotilla`, came of that prefix.
void run_daemon_if_asked(const Arguments& arguments);

}  // namespace flotilla::launcher
