// Decides how much of a launch each participant gets. It is pure, and its owner guards it.
#pragma once
#include <cstdint>
#include <deque>
#include <vector>

#include "runtime/base/clock.hpp"

namespace flotilla::split {

// One for each participant. Only their ratios count.
using Weights = std::vector<double>;
// How many layers of work-groups each participant gets, in order along the last dimension.
using Shares = std::vector<uint64_t>;

// The shares that finish first if the weights are speeds. At least one weight is positive.
Shares apportion(uint64_t layers, const Weights& weights);
// Each cut lies as near as it can to where the weights put it, so launches of any size find their bytes in place.
Shares apportion_by_position(uint64_t layers, const Weights& weights);

// A launch, as far as its shares depend on it.
struct Workload {
    uint64_t layers = 0;
    double items_per_layer = 0;
    double bytes_per_layer = 0;  // that move when a layer changes hands
};

// Learns the participants' speeds on one kernel from its launches.
class Balancer {
public:
    // What to hand back with a launch's times.
    struct Ticket {
        uint64_t era = 0;
        std::vector<double> items;
    };

    explicit Balancer(Weights first_guess) : weights_(std::move(first_guess)) {}

    const Weights& weights() const { return weights_; }

    // The shares of the next launch. They change only when recent launches agree that the gain pays for the move.
    Shares next(const Workload& workload, Ticket& ticket);

    // `busy` is how long each participant ran, and zero if it did not.
    void record(const Ticket& ticket, const std::vector<Nanos>& busy);

    // Whether it has too few launches with these weights to judge them by.
    bool wants_times() const;

private:
    void reconsider(const Workload& workload);

    Weights weights_;
    uint64_t era_ = 0;  // how often the weights have changed
    uint64_t launches_ = 0;
    bool has_new_speeds_ = false;
    std::deque<Weights> speeds_;  // of this era's latest launches, in work-items a nanosecond
};

}  // namespace flotilla::split
