#include "host/planner/templates/tree.hpp"

#include <map>

namespace flotilla {

std::vector<NodeId> parents_of(std::span<const Site> sites, size_t arity) {
    std::vector<NodeId> parents(sites.size(), NodeId::application);
    std::map<uint32_t, std::vector<size_t>> machines;
    for (size_t i = 0; i < sites.size(); ++i) machines[sites[i].machine].push_back(i);
    if (sites.size() <= (machines.size() == 1 ? 2 * arity : arity / 2)) return parents;

    const auto hang = [&](std::span<const size_t> members, NodeId root) {
        for (size_t i = 0; i < members.size(); ++i)
            parents[members[i]] = i < arity ? root : sites[members[i / arity - 1]].node;
    };
    std::vector<size_t> leaders;
    for (const auto& [machine, members] : machines) {
        leaders.push_back(members.front());
        hang(std::span(members).subspan(1), sites[members.front()].node);
    }
    hang(leaders, NodeId::application);
    return parents;
}

}  // namespace flotilla
