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

    // Visits the runs that overlap `range`, cut to it. A change to a value holds for its whole run.
    template <class Visit>
    void visit(Range range, Visit visit) {
        if (range.empty()) return;
        for (auto run = holding(range.begin); run != starts_.end() && run->first < range.end;) {
            const auto next = std::next(run);
            visit(intersection(range, {run->first, next == starts_.end() ? range.end : next->first}), run->second);
            run = next;
        }
    }

    // Changes the values of exactly `range`. `settle` is applied to its two neighbours, so that those which have become
    // equal to it can merge.
    template <class Change, class Settle>
    void update(Range range, Change change, Settle settle) {
        if (range.empty()) return;
        auto run = split(range.begin);
        const auto last = split(range.end);
        for (auto changed = run; changed != last; ++changed) change(changed->second);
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

private:
    auto holding(uint64_t byte) { return std::prev(starts_.upper_bound(byte)); }

    auto split(uint64_t byte) {
        const auto run = holding(byte);
        return run->first == byte ? run : starts_.emplace_hint(std::next(run), byte, run->second);
    }

    std::map<uint64_t, Value> starts_;
};

}  // namespace flotilla
