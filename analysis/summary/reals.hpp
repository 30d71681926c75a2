// Bounds on the floating-point values that an image's coordinates are computed from.
#pragma once
#include "analysis/summary/values.hpp"

namespace flotilla::analysis {

struct RealRange {
    double least = 0;
    double most = 0;
};

// Holds at each point of the domain, however a driver rounds, contracts or reorders the arithmetic. Nothing if the
// value may be past 2^30. It may leave `values` interrupted.
std::optional<RealRange> real_range(const Outline& outline, NodeId id, Values& values, const Domain& domain);

}  // namespace flotilla::analysis
