#include "runtime/transport/consult.hpp"

#include <thread>

#include "runtime/link/backoff.hpp"

namespace flotilla {

namespace {

constexpr auto start_up = Network::Channel::start_up;

void wait_until(const std::function<bool()>& condition) {
    for (const Backoff backoff; !condition();)
        if (!backoff.pause()) std::this_thread::sleep_for(std::chrono::nanoseconds(nap_after(backoff.idle() / 4)));
}

void complete(Network& network, Network::Request request) {
    wait_until([&] { return network.done(request); });
}

std::pair<uint32_t, Bytes> next_message(Network& network) {
    Network::Arrival arrival;
    wait_until([&] {
        const auto found = network.probe(start_up);
        arrival = found.value_or(arrival);
        return found.has_value();
    });
    Bytes bytes(arrival.size);
    complete(network, network.accept(bytes));
    return {arrival.from, std::move(bytes)};
}

}  // namespace

Bytes consult(Network& network, const Bytes& contribution, const Decide& decide) {
    if (network.rank() != 0) {
        complete(network, network.send(0, start_up, contribution));
        return next_message(network).second;
    }
    std::vector<Bytes> all{contribution};
    all.resize(network.size());
    for (uint32_t heard = 1; heard < network.size(); ++heard) {
        auto [rank, bytes] = next_message(network);
        all[rank] = std::move(bytes);
    }
    const std::vector<Bytes> answers = decide(all);
    std::vector<Network::Request> requests;
    for (uint32_t rank = 1; rank < network.size(); ++rank)
        requests.push_back(network.send(rank, start_up, answers.at(rank)));
    for (const Network::Request request : requests) complete(network, request);
    return answers.at(0);
}

}  // namespace flotilla
