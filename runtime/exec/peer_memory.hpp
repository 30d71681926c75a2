// Other processes' memory, kept mapped since the next transfer is likely to use it again.
#pragma once
#include <map>

#include "runtime/base/interval_map.hpp"
#include "runtime/link/shared_memory.hpp"

namespace flotilla {

class PeerMemory {
public:
    // These throw Error if the owner is gone.
    SharedRef open(const SharedName& name) { return mapping_of(name).memory; }
    // For a transfer of `size` bytes.
    SharedRef open(const Window& window, uint64_t size);

    void sweep();

private:
    struct Mapping {
        SharedRef memory;
        IntervalMap<bool> touched;
    };

    Mapping& mapping_of(const SharedName& name);

    std::map<uint64_t, Mapping> mapped_;
    uint64_t touched_ = 0;
};

}  // namespace flotilla
