// How the ranks agree on things while the job starts. All goes through rank 0, so no other hears of every rank.
#pragma once
#include <functional>

#include "runtime/transport/network.hpp"

namespace flotilla {

// From every rank's contribution, in rank order, to every rank's answer.
using Decide = std::function<std::vector<Bytes>(const std::vector<Bytes>&)>;

// Collective: gives this rank's answer. Only rank 0 calls `decide`. It sleeps while it waits for slower ranks.
Bytes consult(Network& network, const Bytes& contribution, const Decide& decide);

}  // namespace flotilla
