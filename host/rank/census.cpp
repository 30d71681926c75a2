#include "host/rank/census.hpp"

#include <algorithm>

namespace flotilla {

namespace {

constexpr Nanos census_patience = 1000_ms;
constexpr size_t most_waiting_lines = 16;
constexpr size_t longest_waiting_line = 512;

}  // namespace

void CensusTaker::take(Purpose purpose, std::function<void()> then) {
    inquiries_.push_back({++last_id_, purpose, now() + census_patience, std::move(then)});
    // An answer replaces the one before, whose lists may still be wanted.
    const bool list_waiting = std::any_of(inquiries_.begin(), inquiries_.end(),
                                          [](const Inquiry& inquiry) { return inquiry.purpose == Purpose::waiting; });
    roster_.tell_ranks(ClientId::none, msg::TakeCensus{last_id_, list_waiting});
    if (purpose != Purpose::waiting) return;
    for (const auto& [id, client] : roster_.clients) {
        if (!client->is_application()) continue;
        if (client->census_asked == client->census_answered) client->tell(msg::TakeCensus{last_id_, true});
        client->census_asked = last_id_;
    }
}

void CensusTaker::hear_rank(NodeId rank, msg::Census&& census) {
    ranks_[rank] = std::move(census);
    settle();
}

void CensusTaker::hear_application(Client& client, msg::Census&& census) {
    expect(census.clients.size() == 1, "a census of an application has {} clients", census.clients.size());
    client.census_answered = client.census_asked;
    client.waiting = std::move(census.clients.front().waiting);
    client.waiting.resize(std::min(client.waiting.size(), most_waiting_lines));
    for (std::string& line : client.waiting) line = line.substr(0, longest_waiting_line);
    settle();
}

void CensusTaker::rank_lost(NodeId rank) {
    ranks_[rank].clients.clear();
    ranks_[rank].id = UINT64_MAX;
    settle();
}

bool CensusTaker::answered(const Inquiry& inquiry) const {
    const auto rank_is_late = [&](const auto& entry) { return entry.second.id < inquiry.id; };
    const auto client_is_late = [&](const auto& entry) {
        return entry.second->census_answered < inquiry.id && entry.second->census_asked >= inquiry.id;
    };
    if (ranks_.size() < roster_.transport.size() || std::any_of(ranks_.begin(), ranks_.end(), rank_is_late))
        return false;
    return inquiry.purpose != Purpose::waiting ||
           std::none_of(roster_.clients.begin(), roster_.clients.end(), client_is_late);
}

void CensusTaker::settle() {
    const Nanos time = now();
    for (auto next = inquiries_.begin(); next != inquiries_.end();) {
        const auto inquiry = next++;
        if (!answered(*inquiry) && (inquiry->purpose == Purpose::traffic || time < inquiry->deadline)) continue;
        settling_id_ = inquiry->id;
        const std::function<void()> then = std::move(inquiry->then);
        inquiries_.erase(inquiry);
        then();
    }
}

uint64_t CensusTaker::used_by(ClientId client, DeviceId device) const {
    const DeviceFacts& facts = roster_.cluster.devices[number(device)];
    const auto census = ranks_.find(facts.rank);
    if (census == ranks_.end()) return 0;
    for (const msg::ClientLoad& load : census->second.clients)
        if (load.client == client) return load.devices.at(number(facts.slot)).used;
    return 0;
}

std::vector<std::string> CensusTaker::waiting_in(const Client& client) const {
    std::vector<std::string> lines = client.waiting;
    if (client.census_answered < settling_id_ && client.census_asked >= settling_id_)
        lines = {"the program does not answer: it may be stopped"};
    for (const auto& [rank, census] : ranks_) {
        if (census.id < settling_id_) {
            lines.push_back(text("rank {} does not answer: it is frozen, or held up in its driver", number(rank)));
            continue;
        }
        for (const msg::ClientLoad& load : census.clients)
            if (load.client == client.id)
                for (const std::string& line : load.waiting) lines.push_back(text("rank {}: {}", number(rank), line));
    }
    return lines;
}

}  // namespace flotilla
