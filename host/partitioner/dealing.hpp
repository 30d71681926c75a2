// Gives uploads, fills, copies and the other commands that run no kernel to the one device's members.
#pragma once
#include "host/partitioner/partition.hpp"

namespace flotilla::partition {

// A smaller root goes to one member whole, unless memory is short.
inline constexpr uint64_t least_dealt = 1_MiB;

// Bytes stay with the members that have them, since the kernels that put them there will want them again. If it
// `spreads` them, bytes that nobody has are dealt in blocks, as most kernels will be cut.
std::vector<Task> deal(std::vector<Task>&& tasks, const Members& members, const Situation& situation, bool spreads);

// What such a command means to the launches around it.
struct Transfer {
    uint64_t bytes = 0;
    RootId target = RootId::none;
    Range written;
    RootId source = RootId::none;  // of a copy between the same offsets
};
Transfer transfer_of(const Action& action);

}  // namespace flotilla::partition
