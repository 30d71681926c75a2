#pragma once
#include <map>

#include "runtime/link/doorbell.hpp"
#include "runtime/transport/network.hpp"

namespace flotilla {

// The other ranks with which one can share memory, and their doorbells.
using Neighbours = std::map<uint32_t, Doorbell>;

// Collective. Ranks with the same `machine` try to reach each other; none does with an empty one.
Neighbours find_neighbours(Network& network, const std::string& machine, const Doorbell& own);

}  // namespace flotilla
