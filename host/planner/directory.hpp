// Where the valid copies of a root's bytes are, and which steps still use each copy.
#pragma once
#include <functional>

#include "host/planner/uses.hpp"
#include "runtime/base/interval_map.hpp"

namespace flotilla {

using Ranges = Few<Range, 1>;

// Something that holds storage: a device, a compute rank's memory, or the application.
struct Site {
    NodeId node{};
    DeviceSlot slot = DeviceSlot::memory;
    uint32_t machine = 0;

    bool operator==(const Site&) const = default;
};

// Storage for part of a root at one site. Two holders of a site may overlap; they are then copies like any other two.
struct Holder {
    Site site;
    AllocationId allocation{};
    Range extent;       // of the root
    uint64_t base = 0;  // the offset in the allocation of the extent's first byte
    StepId created{};
};

class Directory {
public:
    explicit Directory(StepGraph& graph) : graph_(graph) {}

    void collect_waits(Range range, const Holder& holder, const Intent& intent, Waits& waits);
    // For a step that uses the bytes where they are. A write leaves no other copy valid.
    void record(Range range, const Holder& holder, const Intent& intent, StepId step);
    // For a transfer that brings the present bytes. With no step, the holder has them already or they are undefined.
    void record_copy(Range range, const Holder& holder, uint8_t round, StepId step);
    // The holder alone has the bytes, with no step to wait for.
    void record_content(Range range, const Holder& holder);

    // Makes the bytes undefined.
    void discard(Range range);
    void invalidate_if(Range range, const std::function<bool(const Holder&)>& chosen);
    // Removes every trace of a holder, and gives the steps that still use it.
    Waits forget(const Holder& holder);

    struct Source {
        Range range;
        const Holder* holder = nullptr;  // null for bytes that were never written
        uint8_t round = 0;
    };
    // Appends where each part of `range` is best taken from for use at `site`. `wanted` wins if it has good bytes, and
    // `preferred` wins over other nodes.
    void find_sources(Range range, const Site& site, const Holder* wanted, const Holder* preferred,
                      std::vector<Source>& sources);

    // The parts of `range` that `holder` has, and that no good copy elsewhere has.
    Ranges sole_copies(Range range, const Holder& holder);
    // The parts of `range` that some chosen holder has.
    Ranges valid_ranges(Range range, const std::function<bool(const Holder&)>& chosen);

    size_t fragments() const { return map_.size(); }

private:
    struct Replica {
        const Holder* holder = nullptr;
        bool valid = false;
        Uses uses;
        bool operator==(const Replica&) const = default;
    };
    struct Fragment {
        bool written = false;
        std::vector<Replica> replicas;  // in the order of their allocations, so that equal fragments compare equal
        bool operator==(const Fragment&) const = default;

        Replica* find(const Holder& holder);
        Replica& obtain(const Holder& holder);
    };

    template <class Change>
    void update(Range range, Change change);
    void prune(Fragment& fragment) const;
    bool good(const Replica& replica) const;

    StepGraph& graph_;
    IntervalMap<Fragment> map_;
};

// Appends a range, as part of the last one where they touch.
inline void append_range(Ranges& ranges, Range range) {
    if (!ranges.empty() && ranges.back().end == range.begin) ranges.back().end = range.end;
    else ranges.push_back(range);
}

}  // namespace flotilla
