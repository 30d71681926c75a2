#pragma once
#include "host/planner/uses.hpp"

namespace flotilla {

// Something that holds storage: a device, a compute rank's memory, or the application.
struct Site {
    NodeId node{};
    DeviceSlot slot = DeviceSlot::memory;
    uint32_t machine = 0;

    bool operator==(const Site&) const = default;
};

inline uint64_t size_of(std::span<const Range> stretches) {
    uint64_t size = 0;
    for (const Range stretch : stretches) size += stretch.size();
    return size;
}

// The same bytes in ascending ranges, no two of which touch.
inline std::vector<Range> joined(std::vector<Range> ranges) {
    std::ranges::sort(ranges, {}, &Range::begin);
    std::vector<Range> result;
    for (const Range range : ranges) {
        if (result.empty() || result.back().end < range.begin) result.push_back(range);
        else result.back().end = std::max(result.back().end, range.end);
    }
    return result;
}

// Storage for part of a root at one site. Two holders of a site may overlap; they are then copies like any other two.
struct Holder {
    Site site;
    AllocationId allocation{};
    Range extent;       // of the root
    uint64_t base = 0;  // the offset in the allocation of the extent's first byte
    StepId created{};
    FateRef creation;
    Uses uses;  // but not in the application, where they go by address

    // A root's mirror and a CPU device's holder may be the same memory. Transfers between them then move nothing, and a
    // write to either waits for the uses of both.
    Holder* twin = nullptr;

    // Its latest transfer, and how many others lie before that in the tree that spreads the bytes.
    StepId last_transfer{};
    uint8_t round = 0;

    uint64_t last_change = 0;  // the directory's count of changes when it last named this holder

    // A packed holder has only these ranges of its extent, in ascending order and with no gaps between them.
    std::vector<Range> stretches;
    std::vector<uint64_t> packed_ends;  // of each of those, in the allocation

    void pack(std::span<const Range> given) {
        stretches.assign(given.begin(), given.end());
        packed_ends.clear();
        for (uint64_t end = 0; const Range stretch : given) packed_ends.push_back(end += stretch.size());
    }
    // From the first that ends after the byte on.
    std::span<const Range> stretches_from(uint64_t byte) const {
        return {std::ranges::upper_bound(stretches, byte, {}, &Range::end), stretches.end()};
    }

    uint64_t size() const { return stretches.empty() ? extent.size() : packed_ends.back(); }
    bool covers(Range range) const {
        if (stretches.empty()) return extent.contains(range);
        const std::span<const Range> rest = stretches_from(range.begin);
        return !rest.empty() && rest.front().contains(range);
    }
    // Of a byte that it covers, in the allocation.
    uint64_t offset_of(uint64_t byte) const {
        if (stretches.empty()) return byte + shift();
        const std::span<const Range> rest = stretches_from(byte);
        if (rest.empty()) return size();
        return packed_ends[stretches.size() - rest.size()] - (rest.front().end - std::max(byte, rest.front().begin));
    }
    // What to add to a byte's offset in the root, for its offset in the allocation, unless it is packed.
    uint64_t shift() const { return base - extent.begin; }
    Status failure() const { return creation ? creation->status : CL_SUCCESS; }
};

}  // namespace flotilla
