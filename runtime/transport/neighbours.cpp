#include "runtime/transport/neighbours.hpp"

#include <algorithm>

#include "runtime/protocol/codec.hpp"
#include "runtime/transport/consult.hpp"

namespace flotilla {

namespace {

struct Introduction {
    std::string machine;
    DoorbellName doorbell;
};
using DoorbellNames = std::map<uint32_t, DoorbellName>;
using RankList = std::vector<uint32_t>;  // ascending

std::vector<Bytes> introduce(const std::vector<Bytes>& all) {
    std::map<std::string, DoorbellNames> machines;
    for (uint32_t rank = 0; rank < all.size(); ++rank) {
        const auto introduction = wire::decode<Introduction>(all[rank]);
        if (!introduction.machine.empty()) machines[introduction.machine][rank] = introduction.doorbell;
    }
    std::vector<Bytes> answers(all.size(), wire::encode(DoorbellNames()));
    for (const auto& [machine, names] : machines)
        for (const auto& [rank, name] : names) answers[rank] = wire::encode(names);
    return answers;
}

std::vector<Bytes> keep_mutual(const std::vector<Bytes>& all) {
    std::vector<RankList> reached(all.size());
    std::ranges::transform(all, reached.begin(), [](const Bytes& bytes) { return wire::decode<RankList>(bytes); });
    std::vector<Bytes> answers;
    for (uint32_t rank = 0; rank < all.size(); ++rank) {
        RankList mutual = reached[rank];
        std::erase_if(mutual, [&](uint32_t other) { return !std::ranges::binary_search(reached.at(other), rank); });
        answers.push_back(wire::encode(mutual));
    }
    return answers;
}

}  // namespace

Neighbours find_neighbours(Network& network, const std::string& machine, const Doorbell& own) {
    const Bytes names = consult(network, wire::encode(Introduction{machine, own.name()}), introduce);
    Neighbours neighbours;
    RankList reached;
    for (const auto& [rank, name] : wire::decode<DoorbellNames>(names)) {
        std::optional<Doorbell> doorbell = rank == network.rank() ? std::nullopt : Doorbell::open(name);
        if (!doorbell) continue;
        neighbours.emplace(rank, std::move(*doorbell));
        reached.push_back(rank);
    }
    const auto mutual = wire::decode<RankList>(consult(network, wire::encode(reached), keep_mutual));
    std::erase_if(neighbours, [&](const auto& entry) { return !std::ranges::binary_search(mutual, entry.first); });
    return neighbours;
}

}  // namespace flotilla
