// The tree that a command's replays go down, and its marks come up.
#pragma once
#include "host/planner/holder.hpp"

namespace flotilla {

// Gives each site's parent: another's node, or the application. Each machine has one rank with a parent outside it,
// unless the sites are so few that a level would cost more than the messages that it saves the application.
std::vector<NodeId> parents_of(std::span<const Site> sites, size_t arity);
// The same, however few they are.
std::vector<NodeId> parents_by_machine(std::span<const Site> sites, size_t arity);

}  // namespace flotilla
