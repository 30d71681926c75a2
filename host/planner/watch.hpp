// Tells whoever has worked something out from some bytes that they may have changed since.
#pragma once
#include <memory>
#include <vector>

#include "runtime/base/region.hpp"

namespace flotilla {

// It may be set on bytes of several roots, and lapses with its last owner.
struct Watch {
    bool tripped = false;  // a write to them has been planned
};
using WatchRef = std::shared_ptr<Watch>;

// Those of one root.
class Watches {
public:
    void add(Range bytes, const WatchRef& watch) {
        std::erase_if(entries_, [](const Entry& entry) { return entry.watch.expired(); });
        entries_.push_back({bytes, watch});
    }

    void note_write(const Region& region) {
        std::erase_if(entries_, [&](const Entry& entry) {
            const WatchRef watch = entry.watch.lock();
            if (watch && overlap(region.hull(), entry.bytes) && overlap(region, entry.bytes)) watch->tripped = true;
            return !watch || watch->tripped;
        });
    }

private:
    struct Entry {
        Range bytes;
        std::weak_ptr<Watch> watch;
    };
    std::vector<Entry> entries_;
};

}  // namespace flotilla
