// Works out the merges of a division whose pieces may write the same bytes, or else why there can be none. It is pure.
#pragma once
#include <map>

#include "host/partitioner/division.hpp"

namespace flotilla::partition {

class Overlaps {
public:
    // The arguments are those of `divide`, and the division has its pieces.
    Overlaps(Division& division, const std::vector<analysis::Footprint>& footprints,
             const std::vector<Binding>& bindings, const std::vector<ArgumentFacts>& facts, const Size3& layers);

    // Whether the binding is a list whose tickets several members draw from one counter.
    bool is_joined(uint32_t binding) const { return joins_.contains(binding); }
    // For all the bindings of one root.
    void merge(std::span<const uint32_t> bindings);
    // After the last root.
    void finish();

private:
    using Regions = std::vector<Region>;                   // one for each member
    using Update = std::pair<analysis::Effect, uint32_t>;  // with its width

    // What the members do with one root.
    struct Uses {
        Regions reads;
        Regions stores;  // but for those of joined lists
        Regions certain;
        std::map<Update, Regions> updates;
        std::map<uint32_t, Regions> lists;  // by binding
        std::optional<uint64_t> flag;       // the one value that is stored
        uint64_t flag_width = 1;
        uint64_t end = 0;
    };

    void order_members(const Size3& layers);
    void find_join(uint32_t list);
    Regions writes_through(uint32_t binding) const;
    Uses uses_of(std::span<const uint32_t> bindings) const;
    void add_part(Merge& merge, Merge::Part part, const Regions& writes, const Region& others, uint64_t end) const;
    bool add_parts(Merge& merge, const Uses& uses, std::span<const uint32_t> bindings);
    static void add_copy(Merge& merge, const Uses& uses, const Region& overwritten, uint32_t position);
    void blame_overlap(std::span<const uint32_t> bindings);
    bool refuse(std::span<const uint32_t> bindings, std::string_view deed, bool of_atomics, bool runs_whole = true);

    Division& division_;
    const std::vector<analysis::Footprint>& footprints_;
    const std::vector<Binding>& bindings_;
    const std::vector<ArgumentFacts>& facts_;
    std::vector<Merge::Copy> members_;  // in the order of their first work-groups
    std::vector<uint64_t> groups_;      // of each of them
    std::vector<uint32_t> positions_;   // of each piece's member
    bool in_order_ = true;              // all the work-groups of each come before the next one's
    std::map<uint32_t, Merge::Join> joins_;
};

}  // namespace flotilla::partition
