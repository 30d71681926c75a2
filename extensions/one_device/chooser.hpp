// Decides whether and how to split the launches of one kernel, under --split auto. Any thread may use it. The session
// calls it while it plans, so it never calls the session with its own lock held.
#pragma once
#include <deque>

#include "extensions/one_device/costs.hpp"
#include "extensions/one_device/sweep.hpp"
#include "extensions/split/pieces.hpp"

namespace flotilla::one_device {

class Chooser {
public:
    // What a launch is expected to need, when it is enqueued.
    struct Outlook {
        bool may_gain = false;
        bool timed = false;
        bool learns = false;  // it is best planned once the launch before has been measured
        double guess = 0;     // see compute_time
        double time = 0;      // on one member, by what has been measured
    };
    // `guess` costs an evaluation of the summary, so it is not asked for every launch of a kernel that is always short.
    // `erratic` kernels have loops that depend on their data.
    Outlook expect(uint64_t items, bool erratic, const std::function<double()>& guess);

    // Ways to run a launch are told apart by their axis and their number of pieces. One piece is the whole launch.
    using Way = std::pair<uint32_t, size_t>;
    static constexpr Way whole{0, 1};

    struct Decision {
        split::DivisionRef division;  // null to run whole
        std::string why_whole;
        Way way = whole;
        double guess = 0;  // for the longest piece
    };
    struct Options {
        const split::Pieces& pieces;
        split::Weights speeds;  // zero for the participants that are to get nothing
        std::function<double(bool steady)> traffic_of_whole;
    };
    Decision decide(const Options& options, const Outlook& outlook, const Planner& planner);

    Sweep& sweep() { return sweep_; }

    // `busy` is the time of the longest piece.
    void record(Way way, double guess, Nanos busy);

    // Once a way that merges has been the best, launches bring the kernel that merges with them.
    void want_merger() { wants_merger_ = true; }
    bool wants_merger() const { return wants_merger_; }
    // Whether the launches that ran whole for want of a build, and this one, take longer than a build does.
    bool is_worth_waiting(const Outlook& outlook);

private:
    struct Experience {
        std::deque<double> factors;  // measured time over guessed time, of the latest launches
        double traffic = 0;          // that it causes at each launch
    };
    struct Candidate {
        Way way = whole;
        split::Weights weights;
        split::DivisionRef division;
        double time = 0;
    };

    double factor_of(Way way) const;
    Candidate try_way(const Options& options, uint32_t axis, split::Weights weights, const Planner& planner);
    Candidate best_split(const Options& options, const Outlook& outlook, const Planner& planner);
    void review(const Options& options, const Outlook& outlook, const Planner& planner);

    Sweep sweep_;
    std::mutex mutex_;
    uint64_t enqueued_ = 0;
    uint64_t short_streak_ = 0;
    uint64_t streak_items_ = 0;
    double time_without_builds_ = 0;
    std::atomic<bool> wants_merger_ = false;

    uint64_t decided_ = 0;
    uint64_t next_review_ = 0;
    double reviewed_guess_ = 0;
    split::Weights reviewed_speeds_;
    Way way_ = whole;
    split::Weights weights_;
    std::string why_whole_;
    std::map<Way, Experience> experience_;
    std::optional<double> factor_;  // of the way that was measured last
};

inline constexpr std::string_view too_short = "it is too short to gain from being split";

}  // namespace flotilla::one_device
