#pragma once
#include <map>
#include <utility>

#include "runtime/base/ranges.hpp"

namespace flotilla {

// Gives every byte from 0 up a value, and keeps one entry for each run of equal ones.
template <class Value>
class IntervalMap {
public:
    size_t size() const { return starts_.size() + 1; }

    // Visits the runs that overlap `range`, cut to it.
    template <class Visit>
    void visit(Range range, Visit visit) const {
        if (range.empty()) return;
        if (range.begin < end_) {
            for (auto run = holding(range.begin); run != starts_.end() && run->first < range.end;) {
                const auto next = std::next(run);
                visit(intersection(range, {run->first, start_of(next)}), run->second);
                run = next;
            }
        }
        if (range.end > end_) visit(Range{std::max(range.begin, end_), range.end}, blank());
    }

    // The whole run that a byte lies in.
    std::pair<Range, const Value&> run_at(uint64_t byte) const {
        if (byte >= end_) return {{end_, UINT64_MAX}, blank()};
        const auto next = starts_.upper_bound(byte);
        const auto run = std::prev(next);
        return {{run->first, start_of(next)}, run->second};
    }

    // Changes the values of exactly `range`. `settle` is applied to its two neighbours, so that those which have become
    // equal to it can merge.
    template <class Change, class Settle>
    void update(Range range, Change change, Settle settle) {
        if (range.empty()) return;
        if (range.end > end_) starts_.emplace_hint(starts_.end(), std::exchange(end_, range.end), Value{});
        auto run = split(holding(range.begin), range.begin);
        auto stop = run;
        do {
            if (start_of(std::next(stop)) > range.end) split(stop, range.end);
            change(stop->second);
        } while (start_of(++stop) < range.end);
        if (stop != starts_.end()) settle((stop++)->second);
        if (run != starts_.begin()) settle((--run)->second);
        const bool reaches_end = stop == starts_.end();
        while (std::next(run) != stop) {
            if (std::next(run)->second == run->second) starts_.erase(std::next(run));
            else ++run;
        }
        if (!reaches_end || run->second != blank()) return;
        end_ = run->first;
        starts_.erase(run);
    }

    template <class Change>
    void update(Range range, Change change) {
        update(range, change, [](Value&) {});
    }

    bool operator==(const IntervalMap&) const = default;

private:
    using Runs = std::map<uint64_t, Value>;

    static const Value& blank() {
        static const Value& value = *new Value{};  // other threads may use it while the process exits
        return value;
    }

    uint64_t start_of(typename Runs::const_iterator run) const { return run == starts_.end() ? end_ : run->first; }
    auto holding(uint64_t byte) { return std::prev(starts_.upper_bound(byte)); }
    auto holding(uint64_t byte) const { return std::prev(starts_.upper_bound(byte)); }

    auto split(typename Runs::iterator run, uint64_t byte) {
        return run->first == byte ? run : starts_.emplace_hint(std::next(run), byte, run->second);
    }

    Runs starts_;
    uint64_t end_ = 0;  // where the last run begins, which is blank and takes no entry: each buffer has several maps
};

}  // namespace flotilla
