// The holders of one root at one site of a rank, found by the bytes that they span.
#pragma once
#include <bit>
#include <list>

#include "host/planner/holder.hpp"

namespace flotilla {

struct RootState;

struct RankHolder : Holder {
    RootState* root = nullptr;
    Region pins;
    std::list<RankHolder*>::iterator age;
    uint64_t needed_by = 0;   // the latest call of Storage::provide() that counts on it
    bool superseded = false;  // by a larger one
    bool relays = false;      // see Storage::relay_holder

    bool pinned() const { return !pins.empty(); }
};

// Holders are sorted by their start within classes of about equal size, so a search need only look back by that size.
class HolderIndex {
public:
    bool empty() const { return holders_.empty(); }

    RankHolder& add(Range extent, AllocationId allocation) { return holders_[key_of(extent, allocation)]; }
    void remove(const Holder& holder) { holders_.erase(key_of(holder.extent, holder.allocation)); }

    template <class Visit>
    void visit_overlapping(Range range, Visit visit) {
        for (auto next = holders_.begin(); next != holders_.end();) {
            const int size_class = std::get<0>(next->first);
            const uint64_t reach = std::min(range.begin, uint64_t{1} << size_class);
            if (std::get<1>(next->first) < range.begin - reach)
                next = holders_.lower_bound({size_class, range.begin - reach, {}});
            const Key last{size_class, range.end, {}};
            for (; next != holders_.end() && next->first < last; ++next)
                if (overlap(next->second.extent, range)) visit(next->second);
            if (next != holders_.end() && std::get<0>(next->first) == size_class)
                next = holders_.lower_bound({size_class + 1, 0, {}});
        }
    }

private:
    using Key = std::tuple<int, uint64_t, AllocationId>;

    static Key key_of(Range extent, AllocationId allocation) {
        return {static_cast<int>(std::bit_width(extent.size())), extent.begin, allocation};
    }

    std::map<Key, RankHolder> holders_;
};

}  // namespace flotilla
