#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace flotilla {

// At most two links for each rank, among which is every kind: to the rank before it, and to the one in its place on the
// machine before. `machines` is by rank.
inline std::set<std::pair<uint32_t, uint32_t>> sample_links(const std::vector<std::string>& machines) {
    std::set<std::pair<uint32_t, uint32_t>> links;
    std::map<std::string, uint32_t> seen;
    std::vector<uint32_t> latest_in_place;
    for (uint32_t rank = 0; rank < machines.size(); ++rank) {
        if (rank > 0) links.emplace(rank - 1, rank);
        const uint32_t place = seen[machines[rank]]++;
        if (place < latest_in_place.size()) links.emplace(latest_in_place[place], rank);
        else latest_in_place.emplace_back();
        latest_in_place[place] = rank;
    }
    return links;
}

}  // namespace flotilla
