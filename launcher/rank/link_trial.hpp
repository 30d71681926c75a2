// For `flotilla doctor`: an ordinary OpenCL program, which Flotilla's platform is shown to.
#pragma once

#include <string>

namespace flotilla {

// Moves small, strided and large transfers from one device to another, or from this program if `from` is negative, and
// checks every byte. Gives "ok" and the bytes a second of the large ones, or else what went wrong.
std::string try_link(int from, int to);

}  // namespace flotilla
