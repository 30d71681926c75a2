#include "compute-node/node/link_probe.hpp"

namespace flotilla {

namespace {

constexpr size_t small_rounds = 51;
constexpr size_t large_rounds = 7;
constexpr uint32_t large_size = 2_MiB;

Nanos median(std::span<Nanos> times) {
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

}  // namespace

LinkProbe::LinkProbe(Mailbox& mailbox) : mailbox_(mailbox) {
    mailbox.set_staging(ClientId::none, SharedMemory::create_private(large_size));
}

void LinkProbe::start(NodeId peer) {
    peer_ = peer;
    times_.clear();
    send_next();
}

void LinkProbe::send_next() {
    sent_ = now();
    mailbox_.send(ClientId::none, peer_, msg::Echo{}, {times_.size() < small_rounds ? 0 : large_size});
}

void LinkProbe::handle(NodeId from, const msg::Echo& echo) {
    if (!echo.reply) return mailbox_.send(ClientId::none, from, msg::Echo{true});
    if (from != peer_) return;
    times_.push_back(now() - sent_);
    if (times_.size() < small_rounds + large_rounds) return send_next();
    const Nanos round_trip = median(std::span(times_).first(small_rounds));
    const double rate = large_size * 1e9 / static_cast<double>(median(std::span(times_).last(large_rounds)));
    mailbox_.send(ClientId::none, NodeId::host,
                  msg::LinkProbed{{mailbox_.self(), peer_, mailbox_.shares_memory(peer_), round_trip, rate}});
}

}  // namespace flotilla
