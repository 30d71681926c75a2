// Finds where the members' writes meet, and who is to have those bytes. `writes` has a region for each member.
#pragma once
#include "host/partitioner/merge.hpp"

namespace flotilla::partition {

// Those that two or more write.
Region contested_bytes(const std::vector<Region>& writes);

// A few ranges that cover the bytes with whole values of `width` bytes, as far as those end by `end`. Each is owned by
// its first writer.
std::vector<Merge::Zone> zones_over(const Region& bytes, const std::vector<Region>& writes, uint64_t width,
                                    uint64_t end);

// Divides large zones among their writers by the weights, as a cut would divide the array that they lie in.
std::vector<Merge::Zone> shared_out(const std::vector<Merge::Zone>& zones, const std::vector<Region>& writes,
                                    const std::vector<uint64_t>& weights);

}  // namespace flotilla::partition
