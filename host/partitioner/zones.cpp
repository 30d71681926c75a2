#include "host/partitioner/zones.hpp"

#include "host/planner/holder.hpp"

namespace flotilla::partition {
namespace {

constexpr uint64_t most_zones_for_each_member = 16;
// With one owner there is a list for each writer, and with many there is one for each pair.
constexpr uint64_t least_bytes_for_a_list = 1_KiB;

Merge::Zone zone_of(Range bytes, const std::vector<Region>& writes) {
    Merge::Zone zone{bytes};
    for (uint32_t i = 0; i < writes.size(); ++i)
        if (overlap(writes[i], bytes)) zone.writers.push_back(i);
    if (!zone.writers.empty()) zone.owner = zone.writers.front();
    return zone;
}

// The array that a zone is part of: the run of its writers' bytes around it.
Range array_around(const Merge::Zone& zone, const std::vector<Region>& writes) {
    Region written = zone.bytes;
    for (const uint32_t writer : zone.writers) written |= writes[writer];
    for (const Block& block : written.blocks())
        if (block.rows == 1 && block.extent().contains(zone.bytes)) return block.extent();
    return zone.bytes;
}

}  // namespace

Region contested_bytes(const std::vector<Region>& writes) {
    Region seen;
    Region contested;
    for (const Region& written : writes) {
        contested |= seen & written;
        seen |= written;
    }
    return contested;
}

std::vector<Merge::Zone> zones_over(const Region& bytes, const std::vector<Region>& writes, uint64_t width,
                                    uint64_t end) {
    const uint64_t most = most_zones_for_each_member * writes.size();
    std::vector<Range> ranges;
    const auto add = [&](Range range) {
        ranges.push_back(
            {round_down(range.begin, width), std::min(round_up(range.end, width), round_down(end, width))});
    };
    for (const Block& block : bytes.blocks()) {
        if (block.rows > most) add(block.extent());
        for (uint64_t row = 0; row < block.rows && block.rows <= most; ++row) add(block.row(row));
    }
    std::erase_if(ranges, [](Range range) { return range.empty(); });
    ranges = joined(std::move(ranges));
    for (uint64_t gap = chunk_size; ranges.size() > most; gap *= 2) {
        for (size_t i = 1; i < ranges.size(); ++i)
            if (ranges[i].begin - ranges[i - 1].end <= gap) ranges[i - 1].end = ranges[i].begin;
        ranges = joined(std::move(ranges));
    }
    std::vector<Merge::Zone> zones;
    for (const Range range : ranges) zones.push_back(zone_of(range, writes));
    return zones;
}

std::vector<Merge::Zone> shared_out(const std::vector<Merge::Zone>& zones, const std::vector<Region>& writes,
                                    const std::vector<uint64_t>& weights) {
    std::vector<Merge::Zone> shares;
    for (const Merge::Zone& zone : zones) {
        const uint64_t others = zone.writers.size() - 1;
        if (zone.bytes.size() < least_bytes_for_a_list * others * others) {
            shares.push_back(zone);
            continue;
        }
        const Range array = array_around(zone, writes);
        long double total = 0;
        for (const uint32_t writer : zone.writers) total += weights[writer];
        long double so_far = 0;
        Range share{zone.bytes.begin, zone.bytes.begin};
        for (const uint32_t writer : zone.writers) {
            so_far += weights[writer];
            const auto even = array.begin + static_cast<uint64_t>(so_far * array.size() / total);
            share = {share.end, writer == zone.writers.back()
                                    ? zone.bytes.end
                                    : std::clamp(round_down(even, chunk_size), share.end, zone.bytes.end)};
            Merge::Zone part = zone_of(share, writes);
            if (part.has_writer(writer)) part.owner = writer;
            if (!part.writers.empty()) shares.push_back(std::move(part));
        }
    }
    return shares;
}

}  // namespace flotilla::partition
