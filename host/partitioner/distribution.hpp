// Where a buffer's bytes lie among the members, and the cuts that leave them there.
#pragma once
#include "host/partitioner/shape.hpp"

namespace flotilla::partition {

// Several members may hold the same bytes.
struct Holding {
    uint32_t member = 0;
    Block bytes;
};
using Distribution = std::vector<Holding>;

// Of a region of a root, once the commands planned so far have run.
Distribution distribution_of(const Planner& planner, const Members& members, RootId root, const Region& region);
// Of a range of a binding's root, as a launch's plan uses it.
Distribution distribution_of(const Shape& shape, const Plan& plan, size_t binding, Range range);

// The bytes whose distribution decides where the track's layers run.
Range reach_of(const Shape& shape, uint32_t axis, const Shape::Track& track);

// The cut that runs each layer where its bytes of the track lie: in blocks, or block-cyclic if the distribution is.
// Nothing if no member has any, or if it is too ragged to follow.
std::optional<Cut> follow(const Shape& shape, uint32_t axis, const Shape::Track& track, const Distribution& bytes);

}  // namespace flotilla::partition
