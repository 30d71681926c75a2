// What the host rank knows of the ranks' load and the applications' waiting commands. It asks only when somebody needs
// to know.
#pragma once
#include <functional>
#include <list>

#include "host/rank/roster.hpp"

namespace flotilla {

class CensusTaker {
public:
    // A driver can hold a rank up and a debugger an application, so only a count of traffic waits for every answer.
    enum class Purpose { load, waiting, traffic };

    explicit CensusTaker(const Roster& roster) : roster_(roster) {}

    // Asks now, and runs `then` once the answers are in.
    void take(Purpose purpose, std::function<void()> then);
    bool in_progress() const { return !inquiries_.empty(); }

    void hear_rank(NodeId rank, msg::Census&& census);
    void hear_application(Client& client, msg::Census&& census);
    void rank_lost(NodeId rank);
    // Call it when time has passed or a client has left.
    void settle();

    // The latest answers.
    const std::map<NodeId, msg::Census>& ranks() const { return ranks_; }
    uint64_t used_by(ClientId client, DeviceId device) const;
    // The client's oldest commands and then its oldest steps on each rank, each with what it waits for.
    std::vector<std::string> waiting_in(const Client& client) const;

private:
    struct Inquiry {
        uint64_t id = 0;
        Purpose purpose{};
        Nanos deadline = 0;
        std::function<void()> then;
    };

    bool answered(const Inquiry& inquiry) const;

    const Roster& roster_;
    std::map<NodeId, msg::Census> ranks_;
    std::list<Inquiry> inquiries_;
    uint64_t last_id_ = 0;
    uint64_t settling_id_ = 0;
};

}  // namespace flotilla
