// Finds a cut whose pieces fit their devices, for a launch whose buffers do not.
#pragma once
#include "extensions/split/pieces.hpp"

namespace flotilla::split {

// Whether the device can hold all of the launch's arguments at once.
bool fits_whole(const std::vector<Binding>& bindings, const DeviceFacts& device);

// Tries each of the axes whose bits are set, and cuts more pieces than there are participants if it must. With no axis,
// the first participant that has a weight runs all of the launch. Nothing if no cut fits. Not under the session's lock.
std::optional<Plan> fit(const Pieces& pieces, const Weights& weights, uint8_t axes);

}  // namespace flotilla::split
