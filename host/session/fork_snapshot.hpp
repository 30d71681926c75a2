// What a forked child gets of the regions that the program has mapped from shared mirrors. Linux would leave it the
// parent's very pages, so that a child which writes a checkpoint saw the parent's later work. Guarded by the session's
// lock.
#pragma once
#include <map>
#include <vector>

#include "runtime/exec/reservation.hpp"

namespace flotilla {

class ForkSnapshot {
public:
    void add(Range addresses) { mapped_.emplace(addresses.begin, addresses.end); }
    void remove(Range addresses);
    void remove_all_in(Range addresses);

    // Copies them before the fork. The child then puts the copies in their place, and the parent drops them.
    void take();
    void install();
    void drop();

private:
    struct Copy {
        Range pages;
        void* bytes = nullptr;
    };

    std::multimap<uint64_t, uint64_t> mapped_;  // from where to where
    std::vector<Copy> copies_;
};

}  // namespace flotilla
