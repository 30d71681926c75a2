// Where there is no analysis, a program is made to answer for the whole launch by a prelude that has the launch's
// offset and size compiled in. Only an explicit split with slices can need that. Any thread may use it.
#pragma once
#include "host/programs/own_program.hpp"

namespace flotilla::api {

// For launches with this range, which are cut along their last axis. Nothing is built yet. Null if the source cannot
// tell a piece from the whole, so that the program serves as it is.
std::shared_ptr<OwnProgram> fixed_variant(const Build& original, const KernelCall& whole);

}  // namespace flotilla::api
