// A kernel that goes through a launch's work-items and notes the addresses of some accesses in place of making them. It
// loads only what those addresses depend on. Plain data, and part of the summary.
#pragma once
#include <string>

#include "analysis/summary/outline.hpp"

namespace flotilla::analysis {

struct Inspector {
    // All the reads of one argument, or all its writes and atomics.
    struct Probe {
        uint32_t argument = 0;
        bool writes = false;
        uint32_t grain = 0;   // each access has a multiple of 2^grain bytes
        uint64_t arrays = 0;  // a bit for each of the index arrays that its addresses depend on
    };
    static constexpr size_t most_probes = 32;
    static constexpr size_t most_index_arrays = 32;

    std::string source;                  // see inspector_call.hpp
    std::vector<uint32_t> index_arrays;  // the arguments that it loads from, which the kernel never writes
    std::vector<Probe> probes;
    Outline uniform;             // only nodes, each the same throughout a launch
    std::vector<NodeId> inputs;  // those of them that it is given
    bool weighs = false;         // it counts the rounds of loops, so it tells where the work lies
    double effort = 1;           // about its time over the kernel's
};

}  // namespace flotilla::analysis
