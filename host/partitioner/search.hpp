// Chooses the partitions of some launches together, for the least time of them all: each launch's own, and that of the
// bytes which go from one launch to another. For a loop they are a round. One launch alone is the case with no earlier
// ones, in which only where its bytes lie now counts. Times are in nanoseconds.
#pragma once
#include <map>

#include "host/partitioner/costs.hpp"

namespace flotilla::partition {

class Search {
public:
    // `history` ends with the `round` commands that are weighed; the others only produce their inputs. Bytes that move
    // just once do so for `rounds_ahead` rounds.
    Search(const Situation& situation, std::span<const Occurrence* const> history, size_t round, double rounds_ahead);

    // For each site, one of its candidates. The first is the partition that it has.
    using Choices = std::vector<size_t>;
    size_t sites() const { return sites_.size(); }
    size_t candidates(size_t site) const { return sites_[site].candidates.size(); }
    // Of a round. Infinite if some plan cannot run.
    double time_of(const Choices& choices);

    // It improves one site at a time, from several starts. It tries no further start once its effort is past `budget`.
    Choices best(double budget);
    // Gives the sites their partitions, and their launches' shapes their plans.
    void commit(const Choices& choices, uint64_t loop);

    // Whether each round seems to take up other buffers, whose bytes then move in each.
    bool roams() const;
    // What its own work should have taken.
    double effort() const { return effort_; }

private:
    static constexpr size_t undecided = SIZE_MAX;

    struct Trial {
        const Shape* shape = nullptr;
        std::optional<Plan> plan;
        double time = 0;
    };
    struct Candidate {
        Partition partition;
        std::deque<Trial> trials;  // for each shape that it was tried on
        std::optional<double> time;
    };
    // A binding of one launch.
    struct Port {
        const Occurrence* launch = nullptr;
        size_t site = 0;
        size_t binding = 0;
    };
    // Where an input comes from in each round.
    struct Flow {
        Port consumer;
        Few<Port, 2> producers;
        std::optional<Port> reader;  // that has fetched the same bytes since
        double bytes = 0;
        double times = 1;  // in a round
        std::map<Few<size_t, 4>, double> known_times;
    };
    struct Variable {
        Site* site = nullptr;
        std::vector<const Occurrence*> launches;  // in the round
        std::vector<Port> first_inputs;           // of the roots that the round reads here first
        std::vector<Port> fresh_inputs;           // likewise, if no earlier command has used them
        std::vector<size_t> flows;
        std::deque<Candidate> candidates;
    };

    size_t index_of(const Occurrence& launch);
    void trace(std::span<const Occurrence* const> earlier, const Port& consumer);

    const Trial& trial(size_t site, size_t candidate, const Occurrence& launch);
    double own_time(size_t site, size_t candidate);
    double flow_time(Flow& flow, const Choices& choices);
    double local_time(size_t site, const Choices& choices, double bound);

    void add_aligned(size_t site, const Choices& choices);
    bool choose(size_t site, Choices& choices);
    Choices improved(Choices choices);
    Choices spread_from(size_t site, size_t candidate);
    LimitRef why_whole(size_t site);
    void tell(size_t site, Choices choices);

    const Situation& situation_;
    const double rounds_ahead_;
    std::vector<Variable> sites_;
    std::vector<Flow> flows_;
    double effort_ = 0;
};

}  // namespace flotilla::partition
