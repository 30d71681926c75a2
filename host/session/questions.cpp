#include "host/session/questions.hpp"

#include "host/planner/templates/tree.hpp"
#include "runtime/protocol/questions.hpp"

namespace flotilla {

namespace {

constexpr uint64_t least_for_a_tree = 16_KiB;
// Each child costs a rank the whole question's time on its link.
constexpr size_t question_arity = 4;

}  // namespace

std::vector<std::future<Bytes>> Questions::ask(std::span<const Site> devices, const Bytes& question, Topic topic) {
    const bool by_tree = devices.size() > 1 && question.size() >= least_for_a_tree && topic == Topic::programs;
    std::vector<std::future<Bytes>> answers;
    std::vector<Site> far_ranks;
    std::map<NodeId, std::vector<msg::Questions::Asked>> by_rank;
    for (const Site& site : devices) {
        std::promise<Bytes> answer;
        answers.push_back(answer.get_future());
        if (lost_.contains(site.node)) {
            answer.set_exception(
                std::make_exception_ptr(Error(status_lost, text("rank {} is lost", number(site.node)))));
            continue;
        }
        open_[++last_] = {{site.node}, std::move(answer)};
        if (!by_tree || port_.shares_memory(site.node)) {
            port_.send(site.node, msg::Question{last_, site.slot, question, topic});
            continue;
        }
        if (!by_rank.contains(site.node)) far_ranks.push_back(site);
        by_rank[site.node].push_back({site.node, {}, site.slot, last_});
    }

    const std::vector<NodeId> parents = parents_by_machine(far_ranks, question_arity);
    std::map<NodeId, NodeId> parent_of;
    for (size_t i = 0; i < far_ranks.size(); ++i) parent_of[far_ranks[i].node] = parents[i];
    std::multimap<size_t, msg::Questions::Asked> by_depth;
    for (auto& [rank, own] : by_rank) {
        for (msg::Questions::Asked& asked : own) {
            Few<NodeId, 1>& way = open_[asked.id].way;
            for (NodeId above = asked.parent = parent_of[rank]; above != NodeId::application; above = parent_of[above])
                way.push_back(above);
            by_depth.emplace(way.size(), asked);
        }
    }
    std::vector<msg::Questions::Asked> all;
    for (const auto& [depth, asked] : by_depth) all.push_back(asked);
    for (auto& [child, asked] : branches_of(all, NodeId::application))
        port_.send(child, msg::Questions{std::move(asked), question});
    return answers;
}

void Questions::take(msg::Answer&& answer) {
    if (auto question = open_.extract(answer.id)) question.mapped().answer.set_value(std::move(answer.body));
}

void Questions::lose(NodeId rank, const std::string& reason) {
    lost_.insert(rank);
    const auto passes = [&](const auto& entry) { return std::ranges::count(entry.second.way, rank) > 0; };
    for (auto& entry : open_)
        if (passes(entry)) entry.second.answer.set_exception(std::make_exception_ptr(Error(status_lost, reason)));
    std::erase_if(open_, passes);
}

}  // namespace flotilla
