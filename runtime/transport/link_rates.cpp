#include "runtime/transport/link_rates.hpp"

#include <sched.h>

#include "runtime/protocol/codec.hpp"
#include "runtime/transport/consult.hpp"

namespace flotilla {

namespace {

constexpr size_t largest_sample = 2_MiB;
// Samples stop growing once they take this long.
constexpr Nanos long_enough = 500_us;
constexpr int tries = 3;

struct Place {
    uint32_t machine = 0;  // the first rank with which it shares memory
    bool has_devices = false;
};

// Ranks with devices if there are such, since the host rank's link may be another.
struct Pairs {
    std::optional<std::pair<uint32_t, uint32_t>> near, far;
};

std::vector<Bytes> choose_pairs(const std::vector<Bytes>& all) {
    Pairs pairs;
    std::map<uint32_t, uint32_t> first_of_machine;
    for (uint32_t rank = 0; rank < all.size(); ++rank) {
        const auto place = wire::decode<Place>(all[rank]);
        if (!place.has_devices) continue;
        const auto [first, is_new] = first_of_machine.emplace(place.machine, rank);
        if (!is_new && !pairs.near) pairs.near = {first->second, rank};
        if (is_new && first_of_machine.size() == 2) pairs.far = {first_of_machine.begin()->second, rank};
    }
    if (!pairs.far && first_of_machine.size() == 1 && first_of_machine.begin()->first != 0)
        pairs.far = {0, first_of_machine.begin()->second};
    return {all.size(), wire::encode(pairs)};
}

class PingPong {
public:
    PingPong(Network& network, uint32_t peer) : network_(network), peer_(peer) {}

    // In bytes a nanosecond, and the time of a round trip.
    std::pair<double, Nanos> lead() {
        const Nanos round_trip = quickest(1);
        size_t size = 128_KiB;
        Nanos time = quickest(size);
        while (size < largest_sample && time < long_enough) time = quickest(size *= 4);
        announce(0);
        return {static_cast<double>(size) / static_cast<double>(std::max(time - round_trip, time / 2)), round_trip};
    }

    void follow() {
        for (;;) {
            uint64_t size = 0;
            wait(network_.receive(peer_, channel, std::as_writable_bytes(std::span(&size, 1))));
            if (size == 0) return;
            bytes_.resize(size);
            for (int i = 0; i < tries; ++i) {
                wait(network_.receive(peer_, channel, bytes_));
                wait(network_.send(peer_, channel, ByteView(bytes_).first(1)));
            }
        }
    }

private:
    // Consultations take any message of their own channel.
    static constexpr auto channel = Network::Channel::payloads;

    void wait(Network::Request request) {
        while (!network_.done(request)) sched_yield();
    }

    void announce(uint64_t size) { wait(network_.send(peer_, channel, std::as_bytes(std::span(&size, 1)))); }

    Nanos quickest(size_t size) {
        announce(size);
        bytes_.resize(size);
        Nanos best = std::numeric_limits<Nanos>::max();
        for (int i = 0; i < tries; ++i) {
            const Nanos start = now();
            wait(network_.send(peer_, channel, bytes_));
            wait(network_.receive(peer_, channel, ByteSpan(bytes_).first(1)));
            best = std::min(best, now() - start);
        }
        return std::max<Nanos>(best, 2);
    }

    Network& network_;
    const uint32_t peer_;
    Bytes bytes_;
};

std::vector<Bytes> combine(const std::vector<Bytes>& all) {
    LinkRates rates;
    for (const Bytes& bytes : all) {
        const auto part = wire::decode<LinkRates>(bytes);
        rates = {rates.near + part.near, rates.far + part.far, rates.network + part.network,
                 rates.network_round_trip + part.network_round_trip};
    }
    return {all.size(), wire::encode(rates)};
}

}  // namespace

LinkRates measure_link_rates(Network& network, const Neighbours& neighbours, bool has_devices,
                             const std::function<double()>& time_bus) {
    const uint32_t self = network.rank();
    const Place place{neighbours.empty() ? self : std::min(self, neighbours.begin()->first), has_devices};
    const auto [near, far] = wire::decode<Pairs>(consult(network, wire::encode(place), choose_pairs));
    const auto leads = [&](const auto& pair) { return pair && pair->second == self; };
    const double bus = leads(near) || leads(far) ? time_bus() : 0;

    LinkRates own;
    if (leads(near)) {
        const double memory = PingPong(network, near->first).lead().first;
        own.near = bus > 0 ? bus : memory;
    }
    if (near && near->first == self) PingPong(network, near->second).follow();
    if (leads(far)) {
        std::tie(own.network, own.network_round_trip) = PingPong(network, far->first).lead();
        own.far = bus > 0 ? std::min(bus, own.network) : own.network;
    }
    if (far && far->first == self) PingPong(network, far->second).follow();
    return wire::decode<LinkRates>(consult(network, wire::encode(own), combine));
}

}  // namespace flotilla
