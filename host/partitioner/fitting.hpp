// Finds a cut whose pieces fit their devices, for a launch whose buffers do not.
#pragma once
#include "host/partitioner/shape.hpp"

namespace flotilla::partition {

// Whether the device can hold all of the launch's arguments at once.
bool fits_whole(const std::vector<Binding>& bindings, const DeviceShape& device);
// Whether they take much of a member that has too little room for all buffers.
bool add_to_crowding(const std::vector<Binding>& bindings, const Storage& storage, DeviceId member);

// Tries each of the axes whose bits are set, and cuts more pieces than there are members if it must. With no axis, the
// first member that has a weight runs all of the launch. Nothing if no cut fits. The check of accesses looks at whole
// arguments, so nothing is packed under it.
std::optional<Plan> fit(Shape& shape, const Weights& weights, uint8_t axes, const Planner& planner, bool checks_access);

// Says which argument is too large and which line prevents a split, and throws CL_MEM_OBJECT_ALLOCATION_FAILURE.
// `only_whole` is null if the kernel itself could be split.
[[noreturn]] void refuse_too_large(Shape& shape, const LimitRef& only_whole, const Planner& planner);

}  // namespace flotilla::partition
