// The table in which the packed variant looks its addresses up. analysis::stretch_unit says what is in it.
#pragma once
#include <vector>

#include "host/partitioner/kernel.hpp"

namespace flotilla::api {

class StretchTable {
public:
    explicit StretchTable(size_t pointers) : words_(3 * pointers) {}

    // For each pointer in turn. One with no stretches is given as it is.
    void add(const partition::Packing& stretches);

    Bytes bytes() const;

private:
    uint64_t entry_for(std::span<const partition::PackedInterval> stretches);

    std::vector<uint64_t> words_;
    size_t added_ = 0;
};

}  // namespace flotilla::api
