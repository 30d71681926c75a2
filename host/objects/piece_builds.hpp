// The programs that pieces need besides the variants, and building all of them ahead of the first launch. Any thread
// may use it.
#pragma once
#include "host/programs/own_program.hpp"

namespace flotilla::api {

OwnProgram& merging_program();
std::shared_ptr<OwnProgram> inspector_program(const Build& build, uint32_t kernel,
                                              const analysis::Inspector& inspector);

// Starts to build what the pieces of a program of the one device may need, while the application sets its data up. Not
// under the session's lock.
void expect_pieces(const std::vector<BuildRef>& builds);
// From then on, only what is asked for is built.
void note_launch(const Build& build);

}  // namespace flotilla::api
