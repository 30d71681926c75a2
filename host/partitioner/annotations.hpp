// What a program's slices and promises say of a launch, and where the analysis contradicts them.
#pragma once
#include <set>

#include "host/partitioner/shape.hpp"

namespace flotilla::partition {

// Of the work-items that have these indices along the last axis.
Accesses accesses_of(const Slice& slice, Range view, Range indices);
// Whether an index's bytes begin within a buffer of this size.
bool begins_within(const Slice& slice, uint64_t index, uint64_t size);

void keep_within(analysis::ArgumentFootprint& use, const Region& bytes);

// Tells the user, once for each argument of a kernel, if it may touch bytes that an annotation leaves out.
class AnnotationCheck {
public:
    void check(const Shape& shape, const Cut& cut);

private:
    uint32_t checks_ = 0;
    std::set<uint32_t> told_;
};

}  // namespace flotilla::partition
