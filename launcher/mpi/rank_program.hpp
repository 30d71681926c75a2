// What the rank program tells the `flotilla` that started it.
#pragma once
#include <csignal>
#include <string_view>
#include "runtime/base/clock.hpp"

namespace flotilla::launcher {

// To its guard: the rank has started, and from now on the other ranks watch it.
constexpr int ready_signal = SIGURG;

// The status of a guarded rank that has ended as it should, but without MPI_Finalize.
constexpr int exit_unfinalized = 3;

// Begins each line of the answer to a question about a machine. The number of the process follows.
constexpr std::string_view answer_mark = "flotilla-answer ";

// How long a rank stays in MPI_Finalize at most.
constexpr Nanos longest_finalize = 120'000_ms;

}  // namespace flotilla::launcher
