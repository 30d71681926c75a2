// The collectives that only move bytes, as tasks. These are pure functions.
//
// A destination shares no byte with a source or another destination, unless the two are the very same bytes and are to
// hold the same block. Callers check that, and every range.
#pragma once
#include "extensions/lowering/team.hpp"

namespace flotilla::collectives {

// `home` is the member's rank that holds the source, if one does. A wrong guess costs traffic and nothing else.
std::vector<Task> broadcast(const Team& team, At src, std::optional<NodeId> home, Ats dst, uint64_t size);
std::vector<Task> scatter(const Team& team, At src, Ats dst, uint64_t size_each);
std::vector<Task> gather(const Team& team, Ats src, At dst, uint64_t size_each);
std::vector<Task> all_gather(const Team& team, Ats src, Ats dst, uint64_t size_each);

// Entry i * team.size() + j of each list is the block from i to j.
std::vector<Task> all_to_all(const Team& team, Ats src, Ats dst, std::span<const uint64_t> sizes);

}  // namespace flotilla::collectives
