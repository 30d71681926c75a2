// Which of a launch's values decide its footprint, so that launches which differ only in others can share one.
#pragma once
#include <functional>
#include <span>

#include "analysis/summary/summary.hpp"
#include "runtime/base/few.hpp"

namespace flotilla::analysis {

// Marks the arguments, and lists the outline's `gist`. `roots` are the nodes that its blocks and loops name.
void find_deciders(KernelSummary& kernel, std::span<const NodeId> roots);

// For a summary that was decoded, and whose nodes are sound.
bool has_sound_gist(const KernelSummary& kernel);

// What an Op::argument node reads. Nothing if the value is too short.
std::optional<uint64_t> bytes_at(ByteView value, const Node& argument);

// Equal for two launches only if the arguments that merely `hint` tell `evaluate` the same in both.
Few<uint64_t, 8> gist_of(const KernelSummary& kernel, const std::function<ByteView(uint32_t)>& value_of_argument);

}  // namespace flotilla::analysis
