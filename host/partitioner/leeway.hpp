// What may differ between two runs of a launch that are both right: the rounding of floating-point sums by atomics, the
// order of a list's entries, and which of them a full list has kept.
#pragma once
#include "host/partitioner/shape.hpp"

namespace flotilla::partition {

// The bytes of one binding's view.
struct Results {
    uint32_t argument = 0;
    Bytes whole;
    Bytes split;
    Bytes before;  // only of a list
};

class Leeway {
public:
    Leeway(const Launch& launch, const Shape& shape);

    bool is_list(size_t binding) const { return uses_[binding].idiom.kind == analysis::Idiom::Kind::list; }
    // Gives `split` the bytes of `whole` wherever they differ only as they may. There is an entry for each binding.
    void excuse(std::vector<Results>& results) const;

private:
    struct Use {
        RootId root{};
        Range view;
        uint64_t start = 0;  // where in the view the argument points
        Region sums;
        analysis::Idiom idiom;
        uint64_t entries = 0;  // that a list with a capacity has room for
    };

    bool may_have_overflowed(const Use& list, const std::vector<Results>& results) const;

    std::vector<Use> uses_;
};

}  // namespace flotilla::partition
