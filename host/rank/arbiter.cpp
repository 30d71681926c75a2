#include "host/rank/arbiter.hpp"

#include "runtime/base/text.hpp"

namespace flotilla {

std::set<NodeId> Arbiter::cut_off_from(NodeId rank) const {
    std::set<NodeId> others;
    for (const Report& report : reports_)
        if (report.by == rank || report.about == rank) others.insert(report.by == rank ? report.about : report.by);
    return others;
}

std::optional<NodeId> Arbiter::report(NodeId by, NodeId about, Nanos time) {
    if (lost_.contains(by) || lost_.contains(about)) return {};
    const bool is_new = cut_off_from(by).empty() && cut_off_from(about).empty();
    reports_.push_back({by, about, time});
    for (NodeId rank{1}; is_new && number(rank) < ranks_; next_id(rank))
        if (!lost_.contains(rank) && cut_off_from(rank).empty()) return rank;
    return {};
}

void Arbiter::withdraw(NodeId by, NodeId about) {
    std::erase_if(reports_, [&](const Report& report) { return report.by == by && report.about == about; });
}

void Arbiter::rank_lost(NodeId rank) {
    lost_.insert(rank);
    std::erase_if(reports_, [&](const Report& report) { return report.by == rank || report.about == rank; });
}

std::optional<Arbiter::Verdict> Arbiter::verdict(Nanos time) const {
    if (reports_.empty() || time - reports_.front().time < patience_) return {};
    const Report& oldest = reports_.front();
    if (const size_t others = cut_off_from(oldest.about).size(); others > cut_off_from(oldest.by).size())
        return Verdict{oldest.about, text("it is cut off from {} other ranks", others)};
    return Verdict{oldest.by, text("it cannot reach rank {}, which the host rank still hears", number(oldest.about))};
}

}  // namespace flotilla
