// `flotilla guard`, which mpirun starts in place of each rank, and which starts the rank as its child.
//
// Launchers differ in whether they tell of a dead rank, and some end the whole job for one. None tells of a frozen
// rank. So the guard says how its rank is, in lines on standard error, and stays in the place of a dead one until the
// job is ended: the launcher never sees a death.
#pragma once
#include "launcher/system/process.hpp"
#include "runtime/base/clock.hpp"

namespace flotilla::launcher {

struct GuardReport {
    // The first two come again and again while the rank starts.
    enum State { running, stopped, ready, dead };
    uint32_t rank = 0;
    State state = running;
    std::string how;  // it died
};

std::optional<GuardReport> parse_guard_report(std::string_view line);

// The command that runs `rank` under a guard.
Arguments guarded(const Arguments& rank, Nanos timeout);

// Does not return if these, the arguments of `flotilla`, are what guarded() gave.
void guard_if_asked(const Arguments& arguments);

// Where the site has started this process, and ends the job if it fails: runs the rank, says what killed it, if
// anything did, and ends as it has.
[[noreturn]] void guard_for_site(Command command, uint32_t rank);

}  // namespace flotilla::launcher
