#include "host/planner/templates/tree.hpp"

#include <algorithm>
#include <map>

namespace flotilla {

std::vector<NodeId> parents_of(std::span<const Site> sites, size_t arity) {
    const bool one_machine =
        std::ranges::all_of(sites, [&](const Site& site) { return site.machine == sites[0].machine; });
    if (sites.size() > (one_machine ? 2 * arity : arity / 2)) return parents_by_machine(sites, arity);
    return {sites.size(), NodeId::application};
}

std::vector<NodeId> parents_by_machine(std::span<const Site> sites, size_t arity) {
    std::vector<NodeId> parents(sites.size(), NodeId::application);
    std::map<uint32_t, std::vector<size_t>> machines;
    for (size_t i = 0; i < sites.size(); ++i) machines[sites[i].machine].push_back(i);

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
