// What the partitioner learns from timed launches. All times are in nanoseconds.
#pragma once
#include <deque>
#include <map>

#include "host/partitioner/shape.hpp"

namespace flotilla::partition {

// How long a kernel really takes, as a factor on the guess from its summary.
class Timings {
public:
    // Plans are told apart by the axes that they cut.
    using Way = uint8_t;
    static Way way_of(const Plan& plan) {
        return plan.is_whole() ? whole : plan.division->cut.axes | (plan.division->cut.cyclic() ? 8 : 0);
    }
    static constexpr Way whole = 0;

    explicit Timings(std::optional<double> inherited = {}) : inherited_(inherited) {}

    // Of the longest piece, and of all pieces together.
    void record(Way way, double longest, double summed);
    double factor(Way way) const;
    size_t samples(Way way) const;
    // Whether it was not taken from the kernel's other launches.
    bool is_doubtful() const { return !inherited_; }

private:
    static constexpr Way all_pieces = 16;

    std::optional<double> inherited_;  // from the kernel's launches of another size
    Few<std::pair<Way, Few<double, 3>>, 2> recent_;
};

// How fast each device is, as a factor on its nominal speed. It changes only when recent launches agree that the gain
// pays for the bytes that would move.
class Speeds {
public:
    struct Piece {
        DeviceId device{};
        double expected = 0;  // at its nominal speed, in any unit
        double busy = 0;
    };

    // Devices that are `alike` are taken to be as fast as each other until one stays far from the rest, since launches
    // of all sizes line up only while the shares are even.
    explicit Speeds(bool alike) : alike_(alike), least_gain_(alike ? 0.15 : 0.06), compared_(alike ? 6 : 3) {}
    // With the same factors as a first guess, and nothing measured.
    Speeds successor() const {
        Speeds next(alike_);
        next.factors_ = factors_;
        return next;
    }

    double of(DeviceId device) const { return number(device) < factors_.size() ? factors_[number(device)] : 1; }
    // How often they have changed.
    uint64_t era() const { return era_; }
    // Whether it has too few launches with these speeds to judge them by, or the last one doubts them.
    bool wants_times() const { return recent_.size() < compared_ || doubted_; }

    // For a launch that was cut in this era. `moving_all` is the time that it takes all its bytes to change hands, and
    // `ahead` how many launches are expected to come.
    void record(std::vector<Piece> pieces, double moving_all, double ahead);

private:
    std::vector<double> measured_factors() const;

    bool alike_;
    double least_gain_;  // smaller ones are taken for noise
    size_t compared_;
    std::vector<double> factors_;  // by DeviceId
    uint64_t era_ = 0;
    bool doubted_ = false;
    std::deque<std::vector<Piece>> recent_;
};

}  // namespace flotilla::partition
