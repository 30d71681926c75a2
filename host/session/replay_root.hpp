// The application's end of the replays' trees: it sends templates and replays, and collects the marks. When a rank is
// lost, it asks each of the others itself for every replay that is under way. One thread at a time may use it.
#pragma once
#include "host/planner/templates/replays.hpp"
#include "runtime/exec/port.hpp"

namespace flotilla {

class ReplayRoot {
public:
    // All its steps on the ranks have ended. The outcomes are those that are news.
    using Finished =
        std::function<void(const Template::Command& command, StepId first, std::vector<Outcome>& outcomes)>;

    ReplayRoot(Port& port, Finished finished) : port_(port), finished_(std::move(finished)) {}

    void send(Announcement&& announcement);
    // For msg::Steps.
    uint64_t replays_before_steps_of(NodeId rank) const;

    // The mark's times are on the application's clock.
    void take(NodeId from, Mark&& mark);
    // All its steps in the replays under way are lost, whatever it has said of them.
    void lose(NodeId rank);

private:
    struct Open {
        Announcement told;
        Few<NodeId, 8> awaited;
        std::vector<Outcome> outcomes;
    };
    using OpenMap = std::map<StepId, Open>;

    void install(Template& made);
    void reroute(Open& open);
    void finish_if_done(OpenMap::iterator open);

    Port& port_;
    Finished finished_;
    OpenMap open_;
    std::set<NodeId> lost_;
    // For each rank, the number after the last replay of its template. Ranks with the same template share it.
    std::unordered_map<NodeId, std::shared_ptr<uint64_t>> ends_;
    std::shared_ptr<uint64_t> latest_end_;
};

// The bytes of a gathered read, for its one Receive.
msg::Parcel parcel_of(const Template::Gathering& gathering, StepId first, std::span<const Outcome> outcomes);

}  // namespace flotilla
