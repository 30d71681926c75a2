// From a kernel's summary and a real launch to the bytes that some of its work-groups touch. Pure; any thread.
#pragma once
#include <array>

#include "analysis/summary/summary.hpp"
#include "runtime/base/few.hpp"
#include "runtime/base/region.hpp"

namespace flotilla::analysis {

// The least and the greatest of some 32-bit integers.
struct Words {
    int32_t least = 0;
    int32_t most = 0;
};

// An image's size and footprint are counted in pixels. See pixels.hpp for its value, and for a sampler's.
struct LaunchArgument {
    ByteView value;              // of a value argument; only those that `decides` marks are looked at
    uint64_t size = 0;           // of a buffer; 0 for a null one
    uint64_t start = 0;          // how far into its buffer it points
    std::optional<Words> words;  // of all in a buffer, throughout the launch; `start` must be a multiple of four
};

// Entries past `dimensions` are ignored.
struct Launch {
    uint32_t dimensions = 1;
    std::array<uint64_t, 3> offset{};
    std::array<uint64_t, 3> global{};
    std::array<uint64_t, 3> local{};            // zeros if it is not known: the result then holds for any
    std::span<const LaunchArgument> arguments;  // one for each of the kernel's
};

// Along `axis`, only the first `width` of every `period` work-groups. The launch's work-groups are all full.
struct Cycle {
    // So that a variant can divide by the width with one multiplication.
    static constexpr uint64_t most_layers = 1 << 23;
    static constexpr uint64_t longest_period = 1 << 16;

    uint32_t axis = 0;
    uint64_t width = 0;
    uint64_t period = 0;  // zero for all of them
    uint64_t split = 1;   // these work-groups are made by splitting each of the launch's into so many along the axis

    // How many of so many in a row.
    uint64_t count(uint64_t groups) const { return groups / period * width + std::min(groups % period, width); }
    bool operator==(const Cycle&) const = default;
};

// Work-group ids from `begin` up to but not including `end`, which is clipped to the launch. With no local size, all.
struct Groups {
    std::array<uint64_t, 3> begin{};
    std::array<uint64_t, 3> end{UINT64_MAX, UINT64_MAX, UINT64_MAX};
    Cycle cycle;

    // In a launch that has so many along each axis.
    uint64_t count(const std::array<uint64_t, 3>& all) const;
    bool operator==(const Groups&) const = default;
};

struct Detail {
    uint64_t rounded = 0;       // a bit for each argument whose plain accesses become one range each, gaps and all
    bool only_certain = false;  // leaves out each access that may not happen just so
};

// Integer atomics whose results are unused. They read and write `bytes`, which the other regions need not include.
struct AtomicUpdate {
    Effect effect = Effect::add;  // neither `read` nor `write`
    uint32_t width = 0;           // 4 or 8 bytes
    Region bytes;
    const Place* place = nullptr;
};

// Where stored values lie: each has `size` bytes, and starts at `phase` plus a multiple of `pitch`, which is no less.
struct Grid {
    uint64_t size = 0;  // 0 if there is no telling, or if two values may overlap in part
    uint64_t pitch = 1;
    uint64_t phase = 0;

    auto operator<=>(const Grid&) const = default;
};

struct Stores {
    Grid grid;
    Region bytes;
};

// Relative to the start of the argument's buffer, and clipped to its size. Arguments that alias are the caller's to
// combine.
struct ArgumentFootprint {
    Region may_read;
    Region may_write;
    Region must_write;                      // within `may_write`
    std::vector<AtomicUpdate> atomics;      // one for each effect and width
    const Place* unbounded_read = nullptr;  // a read whose address could not be bounded
    bool unbounded_write = false;           // some write's could not
    const Place* write = nullptr;           // that write, or the likeliest to overlap other groups'; in the summary
    Few<Stores, 1> stores;                  // `may_write` again, with one for each grid
    bool rounded = false;                   // Detail::rounded has made a difference

    void shift(uint64_t bytes);
};

struct Footprint {
    std::vector<ArgumentFootprint> arguments;  // one for each of the kernel's; empty but for buffers and images
    Work work;                                 // an estimate
};

// Holds for kernels with an obstacle too. Its time is bounded: where it cannot tell, it answers
// that any byte may be touched and none must. It depends on the launch's shape, the buffers' sizes and the arguments
// that `decides` marks.
Footprint evaluate(const KernelSummary& kernel, Launch launch, const Groups& groups = {}, Detail detail = {});

}  // namespace flotilla::analysis
