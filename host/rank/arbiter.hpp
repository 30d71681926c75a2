// Decides which rank to give up when two compute ranks cannot reach each other, though the host rank hears both. Pure.
//
// Their transfers would never end, so one must go, but a report does not say whose fault it is. The two therefore try a
// third rank, and the one with more broken links goes. In doubt it is the one that complained, so that a sick rank
// takes no healthy one with it.
#pragma once
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/base/clock.hpp"
#include "runtime/base/ids.hpp"

namespace flotilla {

class Arbiter {
public:
    // The wait is long enough for a dead rank to be lost by itself, and for the third rank's links to be reported.
    Arbiter(uint32_t ranks, Nanos timeout) : ranks_(ranks), patience_(timeout * 5 / 4) {}

    // Gives the rank that both are to try, if the dispute is new and there is one.
    std::optional<NodeId> report(NodeId by, NodeId about, Nanos time);
    void withdraw(NodeId by, NodeId about);
    void rank_lost(NodeId rank);

    struct Verdict {
        NodeId rank{};
        std::string reason;
    };
    std::optional<Verdict> verdict(Nanos time) const;

private:
    struct Report {
        NodeId by{};
        NodeId about{};
        Nanos time = 0;
    };

    std::set<NodeId> cut_off_from(NodeId rank) const;

    uint32_t ranks_;
    Nanos patience_;
    std::vector<Report> reports_;  // the oldest first
    std::set<NodeId> lost_;
};

}  // namespace flotilla
