// The shape of every broadcast: of a placement, a collective, or a table that all pieces of a launch read.
#pragma once
#include <vector>

#include "runtime/base/ranges.hpp"

namespace flotilla {

inline std::vector<Range> chunks_of(Range range, uint64_t chunk_size) {
    std::vector<Range> chunks;
    for (uint64_t begin = range.begin; begin < range.end; begin += chunk_size)
        chunks.push_back(intersection(range, Range::sized(begin, chunk_size)));
    return chunks;
}

// Chunks follow each other down a chain, in which every member sends the bytes once. Where there are too few chunks to
// fill a chain, they go down a binary tree.
struct Broadcast {
    std::vector<Range> chunks;
    size_t fan_out = 1;

    Broadcast(Range range, uint64_t chunk_size, size_t receivers)
        : chunks(chunks_of(range, chunk_size)), fan_out(chunks.size() >= receivers ? 1 : 2) {}

    // Who sends to a member. Member 0 has the bytes first.
    size_t parent(size_t member) const { return (member - 1) / fan_out; }
};

}  // namespace flotilla
