// For `flotilla doctor`. An ICD loader passes over a driver that does not load, and says nothing.
#pragma once
#include <string>
#include <vector>

namespace flotilla {

// Loads each driver that is registered on this machine, in a process of its own. Gives a line for each, which begins
// with "ok" or "FAIL", or one line if there is none.
std::vector<std::string> try_registered_drivers();

}  // namespace flotilla
