// Says which commands one template can serve: those that differ only in the values of a kernel's arguments, the pattern
// of a fill, or the address of a read or a write.
#pragma once
#include "host/planner/templates/loops.hpp"

namespace flotilla {

struct Command;

// For a command that has been decided, and has not been lowered. False if no template can serve it.
bool describe_likeness(const Command& command, const Loops& loops, Likeness& likeness);

}  // namespace flotilla
