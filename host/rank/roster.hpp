// Who is connected to the host rank and which ranks are left: what routing and the control desk both look at. The
// rank's progress loop owns it.
#pragma once
#include <set>

#include "host/rank/cluster.hpp"
#include "runtime/exec/peer_memory.hpp"
#include "runtime/link/link.hpp"
#include "runtime/transport/transport.hpp"

namespace flotilla {

struct Job {
    control::OpenJob request;
    std::vector<DeviceId> devices;
    std::vector<control::Span> spans;
    uint64_t dropped_spans = 0;
    control::Violations violations;
    uint64_t bytes_spilled = 0;
    std::map<std::string, control::KernelTally> kernels;
    std::map<std::pair<ClientId, uint64_t>, control::LoopTally> loops;
    std::map<ClientId, std::vector<control::ForecastTally>> forecasts;
};

struct Client {
    enum class Role { unknown, control, application };

    Link link;
    uint32_t pid = 0;
    Nanos connected = 0;
    Role role = Role::unknown;
    ClientId id{};  // from its hello on
    std::string program;
    ClientId job{};
    std::vector<DeviceId> devices;
    std::map<DeviceId, uint64_t> leases;
    std::map<DeviceId, uint64_t> needs;  // where its allocations wait for room
    uint64_t census_asked = 0;
    uint64_t census_answered = 0;
    std::vector<std::string> waiting;  // its latest answer
    PeerMemory memory;
    bool socket_ready = true;
    bool dismissed = false;

    bool is_application() const { return role == Role::application; }
    void tell(const Message& message) { link.send({id, NodeId::host, NodeId::application}, message); }
    // Gives the reason, and closes the connection.
    void refuse(const std::string& reason) {
        tell(msg::Refusal{reason});
        dismissed = true;
    }
};

struct Roster {
    Transport& transport;
    Cluster cluster;
    std::map<ClientId, Client*> clients;
    std::map<ClientId, Job> jobs;  // by the connection that opened each
    ClientId recorder{};           // the job that covers the whole pool, if there is one
    std::map<NodeId, std::string> lost;

    Client* find(ClientId id) const {
        const auto found = clients.find(id);
        return found == clients.end() ? nullptr : found->second;
    }

    void tell_rank(NodeId rank, ClientId about, const Message& message) const {
        transport.send({about, NodeId::host, rank}, message);
    }
    void tell_ranks(ClientId about, const Message& message) const {
        for (uint32_t rank = 0; rank < transport.size(); ++rank) tell_rank(NodeId{rank}, about, message);
    }
};

}  // namespace flotilla
