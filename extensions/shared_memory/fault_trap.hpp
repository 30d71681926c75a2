// Catches page faults in watched addresses, and passes every other SIGSEGV on to the program's own handler.
//
// The handler only hands the address to the thread "flotilla-faults" and sleeps, since it may be running on a tiny
// alternate stack and must take no lock.
#pragma once
#include <functional>
#include <optional>

#include "runtime/base/ranges.hpp"

namespace flotilla::api {

// Gives the addresses that it has dealt with, which are none if the page already allows all it can. With no answer
// the fault is the program's.
using FaultResolver = std::function<std::optional<Range>(uint64_t address)>;

// Starts the thread that runs `resolve`. Call it once, before the others.
void start_fault_thread(FaultResolver resolve);

// Puts the handler in front of whichever the program has by now. Any thread may call it.
void arm_fault_trap();

// Whole pages are watched for as long as this lives.
class Watch {
public:
    explicit Watch(Range addresses);
    Watch(const Watch&) = delete;
    ~Watch();

    // Safe in a signal handler.
    static bool covers(uint64_t address);

private:
    Range addresses_;
};

}  // namespace flotilla::api
