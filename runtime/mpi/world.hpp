// The only code that calls MPI, and so all of a rank that differs from one MPI to another.
#pragma once
#include <memory>
#include <string>

#include "runtime/transport/network.hpp"

namespace flotilla {

// Collective, and once in a process.
std::unique_ptr<Network> join_mpi_world();

// What the library says of itself. It starts nothing.
std::string mpi_library_version();

}  // namespace flotilla
