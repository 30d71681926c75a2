// Who takes part in a collective, and where its bytes are.
#pragma once
#include <compare>
#include <span>

#include "host/planner/tasks.hpp"

namespace flotilla::collectives {

// The first of some bytes of a root.
struct At {
    RootId root{};
    uint64_t offset = 0;

    At operator+(uint64_t bytes) const { return {root, offset + bytes}; }
    auto operator<=>(const At&) const = default;
};

// One for each member, unless a function says otherwise.
using Ats = std::span<const At>;

struct Member {
    DeviceId device{};
    NodeId rank{};
    uint64_t alignment = 1;  // of the device's sub-buffers
    RootId scratch{};        // for reductions: a root of Tuning::scratch_size() bytes that no other member has
};

struct Tuning {
    static constexpr uint64_t scratch_slots = 4;

    uint64_t small = 32_KiB;   // up to this, the number of rounds matters more than the bytes
    uint64_t segment = 2_MiB;  // a pipeline's largest piece: a power of two, at least `small` and 8 elements

    uint64_t scratch_size() const { return scratch_slots * segment; }
};

struct Team {
    std::vector<Member> members;
    Tuning tuning;

    size_t size() const { return members.size(); }
};

}  // namespace flotilla::collectives
