// For `flotilla explain`: how a launch's arguments are shared out among its pieces, and what the model charges for
// that.
#pragma once
#include "host/partitioner/ticket.hpp"
#include "runtime/protocol/tallies.hpp"

namespace flotilla::partition {

// The same for launches of one kernel that have about the same sizes and are cut alike, in any process.
uint64_t plan_id_of(const Ticket& ticket);

// The ticket must have a shape.
control::Explanation explain(const Ticket& ticket, const Situation& situation);

}  // namespace flotilla::partition
