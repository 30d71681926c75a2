// Turns the times in other nodes' reports into this node's.
#pragma once
#include <algorithm>
#include <unordered_map>

#include "runtime/protocol/messages.hpp"

namespace flotilla {

class PeerClocks {
public:
    // `sent` is when the peer sent them, by its own clock.
    void convert(NodeId peer, Nanos sent, std::span<Outcome> outcomes) {
        if (outcomes.empty()) return;
        const Nanos time = now();
        sent = bounded(sent);
        Offset& clock = offsets_.try_emplace(peer, Offset{time - sent, time}).first->second;
        // An old measurement gives way slowly, since clocks drift.
        const Nanos aged = clock.offset + (time - clock.measured) / 10'000;
        clock = {std::min(aged, time - sent), time};
        for (Outcome& outcome : outcomes) {
            const Nanos offset = outcome.ended == 0 ? 0 : clock.offset;
            outcome.started = bounded(outcome.started) + offset;
            outcome.ended = bounded(outcome.ended) + offset;
        }
    }

private:
    // To 36 years, so that no sum or difference of a bad message's times overflows.
    static Nanos bounded(Nanos time) { return std::clamp(time, -(Nanos{1} << 60), Nanos{1} << 60); }

    // What to add to a peer's clock, from the quickest message that it sent lately.
    struct Offset {
        Nanos offset = 0;
        Nanos measured = 0;
    };

    std::unordered_map<NodeId, Offset> offsets_;
};

}  // namespace flotilla
