// Gathers the bytes that accesses touch, and makes regions of them.
#pragma once
#include "analysis/summary/domain.hpp"
#include "analysis/summary/evaluate.hpp"

namespace flotilla::analysis {

// Evenly spaced copies of a run of bytes.
struct Repeat {
    Wide pitch;
    Wide count;
};

class Touches {
public:
    Touches(const KernelSummary& kernel, const Launch& launch, Detail detail)
        : kernel_(kernel), launch_(launch), detail_(detail) {}

    // The access at each point of the domain. `offset` is settled, and may be unknown. It is `certain` if it is made at
    // all of them.
    void add(const Access& access, const Domain& domain, const Form& offset, Repeat runs, bool certain);

    // The access at any byte of its argument.
    void add_anywhere(const Access& access);

    size_t size() const { return touches_.size(); }
    std::vector<ArgumentFootprint> footprints();

private:
    // How likely a write is to meet those of other work-groups.
    enum class Suspicion : uint8_t { slight, inexact, repeated, unbounded };

    struct Touch {
        const Access* access;
        Box box;
        bool certain;
        Suspicion suspicion;
        std::optional<Grid> grid;  // of a write of whole values
    };

    std::optional<Grid> grid_of(const Access& access, const Form& offset, Repeat runs) const;
    void add_clipped(Touch touch, Wide offset, Wide width, std::span<const Repeat> repeats, Interval within);
    void keep(Touch touch);
    static Few<Stores, 1> stores_of(std::span<const Touch> touches, const Region& written);
    ArgumentFootprint footprint(std::span<Touch> touches) const;

    const KernelSummary& kernel_;
    const Launch& launch_;
    const Detail detail_;
    uint64_t rounded_ = 0;  // the part of Detail::rounded that has made a difference
    Few<Touch, 16> touches_;
};

}  // namespace flotilla::analysis
