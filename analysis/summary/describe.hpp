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

// The same two for KernelSummary::float_sum.
inline constexpr std::string_view why_float_sums_run_whole =
    "it adds floating-point numbers atomically, and a merge would round their sum otherwise";
inline constexpr std::string_view remedy_for_float_sums = "allow that with --merge-float-atomics";

}  // namespace flotilla::analysis
