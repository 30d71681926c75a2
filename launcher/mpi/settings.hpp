// The variables that MPI_Init reads, for every MPI at once: each ignores those of the others.
#pragma once
#include "launcher/system/environment.hpp"
#include "launcher/system/files.hpp"

namespace flotilla::launcher {

struct MpiOptions {
    bool network_only = false;
    std::string segments;  // a folder for MPI's shared memory, which exists only on the launcher's machine
};

// Changes this process's environment. What the user has set stays, unless --network-only contradicts it.
void configure_mpi(const MpiOptions& options);

// Whether this machine has a card for InfiniBand, RoCE, Omni-Path, EFA or Slingshot. `classes` is where Linux lists
// them.
bool has_fast_card(const Path& classes = "/sys/class");

// Whether Open MPI is to use a layer that is made for those. If the user has named a layer, that decides.
bool wants_fast_layer(const Environment& environment, bool by_default);

// For a rank that has yet to start, since UCX reads its part when it is loaded.
void ask_for_transport_log(Environment& environment);

// What such ranks have printed, as words such as "ob1 over vader, tcp". Empty if they did not say.
std::string transport_in(std::string_view log);

}  // namespace flotilla::launcher
