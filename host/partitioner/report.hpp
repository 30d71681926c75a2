// Counts what --stats and --summary tell of kernels and loops.
#pragma once
#include <set>

#include "host/partitioner/ticket.hpp"
#include "runtime/protocol/control.hpp"

namespace flotilla::partition {

class Report {
public:
    // `taken` is the time that the command has added to the run.
    void add(const Ticket& ticket, double taken, std::span<const KernelTime> kernels, const Situation& situation);

    // Since the last call: the launches, and each loop that has finished a round, with all its rounds so far.
    std::vector<control::KernelTally> take_kernels() { return std::exchange(kernels_, {}); }
    std::vector<control::LoopTally> take_loops();

private:
    struct Way {
        std::string plan;
        LimitRef limit;
        size_t pieces = 0;
        double taken = 0;
    };
    // A kernel's launches in a loop.
    struct Part {
        KernelRef kernel;
        double taken = 0;
        double lost = 0;  // beyond an even share of one member's time
        std::map<Timings::Way, Way> ways;

        const Way& usual() const;  // the one that took the most time
    };
    struct Account {
        control::LoopTally tally;
        uint64_t commands = 0;
        uint64_t unmeasured = 0;  // the commands that it was found by
        uint64_t latest = 0;      // the highest id in its family
        bool replays = true;      // in the present round
        std::map<const Kernel*, Part> parts;
    };

    std::string quote(const Kernel& kernel, const Limit& limit);
    control::PlanTally plan_of(const Ticket& ticket, double taken, const Situation& situation);
    void add_to_loop(const Ticket& ticket, const LimitRef& limit, double taken, double one_member, double longest);

    std::vector<control::KernelTally> kernels_;
    std::map<uint64_t, Account> loops_;  // by family
    std::set<uint64_t> changed_;
    std::map<uint64_t, uint64_t> launches_;      // by the id of their plan
    std::map<std::string, std::string> quotes_;  // by kernel and line
};

}  // namespace flotilla::partition
