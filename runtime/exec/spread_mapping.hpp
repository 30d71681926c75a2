// Packed stretches of a buffer, mapped again as far apart as they are in the buffer. The processor's own page tables
// then do what a kernel would otherwise look up, and the gaps take addresses but no memory.
#pragma once
#include <cstddef>
#include <memory>
#include <span>

#include "runtime/base/ranges.hpp"

namespace flotilla {

class SpreadMapping {
public:
    // `packed` is shared memory of `size` bytes, or null for new zeroed memory. Throws ProtocolError unless the
    // stretches are as op::Allocate says, and Error if the system refuses.
    SpreadMapping(std::byte* packed, uint64_t size, std::span<const Range> stretches);

    // The packed bytes, and from the next page on the spread ones. All between and a page on either side can be read.
    std::byte* data() const { return data_; }

private:
    struct Unmap {
        uint64_t size;
        void operator()(std::byte* start) const;
    };

    std::unique_ptr<std::byte, Unmap> addresses_;
    std::byte* data_ = nullptr;
};

}  // namespace flotilla
