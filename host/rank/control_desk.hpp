// Answers the `flotilla` command, places jobs and leases memory.
#pragma once
#include <deque>

#include "host/rank/census.hpp"

namespace flotilla {

class ControlDesk {
public:
    ControlDesk(Roster& roster, CensusTaker& census) : roster_(roster), census_(census) {}

    // Any request but Stop.
    void handle(Client& client, const control::Request& request);
    void handle(const msg::LinkProbed& probed);
    void handle(const msg::Violation& violation);
    void handle(Client& client, const msg::Lease& needed);
    void handle(const Client& client, const msg::Tallies& tallies);

    void client_came_or_went();
    void rank_lost(NodeId rank);
    // Call it several times a second.
    void tick();
    // Logs the oldest waiting steps of each program.
    void print_waiting();

private:
    struct LinkSurvey {
        ClientId asker{};
        std::deque<std::pair<NodeId, NodeId>> pairs;  // the first is being measured
        control::LinkSpeeds speeds;
    };

    using Purpose = CensusTaker::Purpose;

    void reply(ClientId to, control::Reply reply) const;
    control::Overview overview(bool list_waiting) const;
    control::Report report(ClientId job) const;
    void place_waiting_jobs();
    void open_job(Client& client, const control::OpenJob& request, std::vector<DeviceId> devices);
    void renew_leases();
    void probe_next_link();

    Roster& roster_;
    CensusTaker& census_;
    std::deque<std::pair<ClientId, control::OpenJob>> waiting_jobs_;
    std::deque<LinkSurvey> surveys_;
};

}  // namespace flotilla
