#pragma once
#include <map>

#include "runtime/base/ranges.hpp"

namespace flotilla {

// Gives every byte from 0 up a value, and keeps one entry for each run of equal ones.
template <class Value>
class IntervalMap {
public:
    IntervalMap() { starts_.emplace(0, Value{}); }

    size_t size() const { return starts_.size(); }

    // Visits the runs that overlap `range`, cut to it.
    template <class Visit>
    void visit(Range range, Visit visit) const {
        if (range.empty()) return;
        for (auto run = holding(range.begin); run != starts_.end() && run->first < range.end;) {
            const auto next = std::next(run);
            visit(intersection(range, {run->first, next == starts_.end() ? range.end : next->first}), run->second);
            run = next;
        }
    }

    // The whole run that a byte lies in.
    std::pair<Range, const Value&> run_at(uint64_t byte) const {
        const auto next = starts_.upper_bound(byte);
        const auto run = std::prev(next);
        return {{run->first, next == starts_.end() ? UINT64_MAX : next->first}, run->second};
    }

    // Changes the values of exactly `range`. `settle` is applied to its two neighbours, so that those which have become
    // equal to it can merge.
    template <class Change, class Settle>
    void update(Range range, Change change, Settle settle) {
        if (range.empty()) return;
        auto run = split(holding(range.begin), range.begin);
        auto last = run;
        do {
            const auto next = std::next(last);
            if (next == starts_.end() || next->first > range.end) split(last, range.end);
            change(last->second);
        } while ((++last)->first < range.end);
        settle(last->second);
        if (run != starts_.begin()) settle((--run)->second);
        for (const auto stop = std::next(last); std::next(run) != stop;) {
            if (std::next(run)->second == run->second) starts_.erase(std::next(run));
            else ++run;
        }
    }

    template <class Change>
    void update(Range range, Change change) {
        update(range, change, [](Value&) {});
    }

    bool operator==(const IntervalMap&) const = default;

private:
    using Runs = std::map<uint64_t, Value>;

    auto holding(uint64_t byte) { return std::prev(starts_.upper_bound(byte)); }
    auto holding(uint64_t byte) const { return std::prev(starts_.upper_bound(byte)); }

    auto split(typename Runs::iterator run, uint64_t byte) {
        return run->first == byte ? run : starts_.emplace_hint(std::next(run), byte, run->second);
    }

    Runs starts_;
};

}  // namespace flotilla
