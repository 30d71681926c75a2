#pragma once

#include "runtime/protocol/messages.hpp"

namespace flotilla {

// Those who are asked below a node, by the child of its own that each is reached through.
inline std::map<NodeId, std::vector<msg::Questions::Asked>> branches_of(std::span<const msg::Questions::Asked> all,
                                                                        NodeId node) {
    std::map<NodeId, std::vector<msg::Questions::Asked>> branches;
    std::map<NodeId, NodeId> branch_of;
    for (const msg::Questions::Asked& asked : all) {
        if (asked.rank == node) continue;
        expect(asked.parent == node || branch_of.contains(asked.parent), "a question's tree has a gap");
        branches[branch_of[asked.rank] = asked.parent == node ? asked.rank : branch_of[asked.parent]].push_back(asked);
    }
    return branches;
}

}  // namespace flotilla
