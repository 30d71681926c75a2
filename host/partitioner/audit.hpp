// Holds a loop's plan against the clock. If its rounds seem no quicker than one member's would be, the loop is tried on
// one member, and stays where it was quicker. Trials cost a bounded share of the loop's time. Times are in nanoseconds.
#pragma once
#include <optional>

#include "runtime/base/few.hpp"

namespace flotilla::partition {

class Audit {
public:
    struct Command {
        double taken = 0;       // by the clock, planning included
        double one_member = 0;  // by the model
        double gathering = 0;   // what it would take to bring its buffers to one member
        bool spread = false;    // it was split, or moved bytes between members
    };

    // Whether a launch that takes one member this long is to run there, with the rest of the loop.
    bool confines(double one_member) const { return confined_ && was_judged(one_member); }
    bool confined() const { return confined_; }
    // How often that has changed. Commands that were planned in an earlier era tell nothing.
    uint64_t era() const { return era_; }

    void record(const Command& command, size_t commands_in_a_round);

private:
    struct Window {
        double ratio = 0;    // of its time to the model's for one member
        double longest = 0;  // of its commands, on one member
    };

    // A verdict on short commands says nothing of a much longer one, such as a solver's rare summary.
    bool was_judged(double one_member) const { return one_member <= 4 * longest_judged_; }
    void judge();
    void change_sides(double ratio);

    Command window_;
    double longest_ = 0;
    size_t commands_ = 0;
    Few<Window, 3> latest_;
    std::optional<double> ratio_when_confined_;
    double ratio_when_spread_ = 0;
    double credit_ = 0;  // what a trial may cost
    double longest_judged_ = 0;
    bool confined_ = false;
    uint64_t era_ = 0;
};

}  // namespace flotilla::partition
