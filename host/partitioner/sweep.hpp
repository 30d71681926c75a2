// A sweep is a kernel that is launched for one slice of a buffer after another. If the program does not wait in
// between, its launches run side by side when each runs whole on the member that has its slice, and then nothing moves.
#pragma once
#include "host/partitioner/site.hpp"

namespace flotilla::partition {

// Nothing unless `launch` writes another slice than `before` did. Else how many members such launches would keep busy,
// if as many are to come without a wait as are queued, or as there have been.
std::optional<double> sweep_breadth(const Occurrence& launch, const Occurrence& before, const Planner& planner);

}  // namespace flotilla::partition
