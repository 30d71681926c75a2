// Summaries in words, for people.
#pragma once
#include "analysis/summary/summary.hpp"

namespace flotilla::analysis {

// "line 12", or "line 12 of blur.h"
std::string describe(const Place& place);

// Each is one sentence without its capital and full stop: "it calls printf", "remove the call".
std::string why(const Obstacle& obstacle);
std::string remedy(const Obstacle& obstacle);

// What `flotilla explain` prints: each kernel's reads and writes, and whether it can be split.
std::string describe(const ProgramSummary& program);

}  // namespace flotilla::analysis
