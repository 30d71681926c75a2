// Recurrences are followed apart where they can be, or else the cases of each would multiply those of the others.
#include <llvm/ADT/IntEqClasses.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/accesses/flow.hpp"

namespace flotilla::analysis {

namespace {

using Recurrences = std::map<NodeId, Recurrence>;

// Those of the loop that a round needs for `next`, also by way of the loops within it.
std::set<NodeId> recurrences_behind(NodeId next, uint32_t index, const Outline& outline, const Recurrences& all) {
    std::set<NodeId> seen;
    std::set<NodeId> found;
    for (std::vector<NodeId> unseen{next}; !unseen.empty();) {
        const NodeId id = unseen.back();
        unseen.pop_back();
        if (!std::ranges::binary_search(outline.loops[index].varying, id) || !seen.insert(id).second) continue;
        const Node& node = outline.nodes[id];
        const NodeId operands[] = {node.a, node.b, node.c};
        unseen.insert(unseen.end(), operands, operands + operand_count(node.op));
        if ((node.op == Op::counter || node.op == Op::rounds) && node.number != index)
            for (const LoopTest& test : outline.loops[node.number].tests)
                unseen.insert(unseen.end(), {test.start, test.step, test.limit});
        if (node.op != Op::unknown || node.a == 0) continue;
        if (node.a - 1 == index) found.insert(id);
        else unseen.insert(unseen.end(), {all.at(id).first, all.at(id).next, outline.loops[node.a - 1].counter});
    }
    return found;
}

}  // namespace

void join_systems(Outline& outline) {
    Recurrences all;
    for (const Loop& loop : outline.loops)
        for (const System& system : loop.systems) all[system.front().value] = system.front();
    for (uint32_t index = 0; index < outline.loops.size(); ++index) {
        const std::vector<System> single = std::move(outline.loops[index].systems);
        const auto count = static_cast<unsigned>(single.size());
        for (unsigned own = 0; own < count; ++own) outline.nodes[single[own].front().value].b = own;
        llvm::IntEqClasses classes(count);
        for (unsigned own = 0; own < count; ++own)
            for (const NodeId other : recurrences_behind(single[own].front().next, index, outline, all))
                classes.join(own, outline.nodes[other].b);
        classes.compress();
        std::vector<System>& joined = outline.loops[index].systems = std::vector<System>(classes.getNumClasses());
        for (unsigned own = 0; own < count; ++own) {
            joined[classes[own]].push_back(single[own].front());
            outline.nodes[single[own].front().value].b = classes[own];
        }
    }
}

}  // namespace flotilla::analysis
