// The model's part for merges. Times are in nanoseconds.
#pragma once
#include "host/partitioner/division.hpp"

namespace flotilla::partition {

struct MergeCosts {
    double longest = 0;  // of the members' copying, packing, sending and applying
    double stages = 0;   // that wait for each other
    double tasks = 0;
};

// `link` is in bytes a nanosecond. The kernel is taken to do the share `activity` of what its summary says it may.
MergeCosts merge_costs(const Division& division, double link, double activity);

// That may cross between members for it.
uint64_t most_merged_bytes(const Merge& merge);

}  // namespace flotilla::partition
