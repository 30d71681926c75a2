// Answers the `flotilla` command, places jobs and leases memory. What it knows of the ranks' load comes from a census,
// which it takes only when somebody needs one.
#pragma once
#include <deque>
#include <functional>

#include "host/rank/roster.hpp"

namespace flotilla {

class ControlDesk {
public:
    explicit ControlDesk(Roster& roster) : roster_(roster) {}

    // Any request but Stop.
    void handle(Client& client, const control::Request& request);
    void handle(NodeId rank, msg::Census&& census);
    void handle(const msg::LinkProbed& probed);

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

    // Runs `then` once every rank has answered a census that began after this call.
    void after_census(bool list_waiting, std::function<void()> then);
    void advance_census();
    void reply(ClientId to, control::Reply reply) const;
    uint64_t used_by(ClientId client, DeviceId device) const;
    control::Overview overview() const;
    control::Report report(ClientId job) const;
    void place_waiting_jobs();
    void open_job(Client& client, const control::OpenJob& wish, std::vector<DeviceId> devices);
    void renew_leases();
    void probe_next_link();

    Roster& roster_;
    std::map<NodeId, msg::Census> census_;
    uint64_t census_id_ = 0;
    std::set<NodeId> uncounted_;
    std::vector<std::function<void()>> after_this_census_;
    std::vector<std::function<void()>> after_next_census_;
    bool list_waiting_ = false;
    std::deque<std::pair<ClientId, control::OpenJob>> waiting_jobs_;
    std::deque<LinkSurvey> surveys_;
};

}  // namespace flotilla
