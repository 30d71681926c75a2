// What the ICD loaders show: Flotilla alone to a program, the native drivers to a rank.
#pragma once
#include "launcher/system/environment.hpp"
#include "launcher/system/files.hpp"

namespace flotilla::launcher {

// Writes a vendors folder into `scratch`, and points both loaders and Python at Flotilla.
void show_flotilla(Environment& environment, const Path& scratch);

// Undoes that, for ranks that a program under Flotilla starts.
void show_native_drivers(Environment& environment);

}  // namespace flotilla::launcher
