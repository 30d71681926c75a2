// Turns the times in other nodes' reports into this node's.
#pragma once
#include <unordered_map>

#include "runtime/protocol/messages.hpp"

namespace flotilla {

class PeerClocks {
public:
    // `sent` is when the peer sent them, by its own clock.
    void convert(NodeId peer, Nanos sent, std::span<Outcome> outcomes) {
        if (outcomes.empty()) return;
        const Nanos time = now();
        Offset& clock = offsets_.try_emplace(peer, Offset{time - sent, time}).first->second;
        // An old measurement gives way slowly, since clocks drift.
        const Nanos aged = clock.offset + (time - clock.measured) / 10'000;
        clock = {std::min(aged, time - sent), time};
        for (Outcome& outcome : outcomes) {
            if (outcome.ended == 0) continue;
            outcome.started += clock.offset;
            outcome.ended += clock.offset;
        }
    }

private:
    // What to add to a peer's clock, from the quickest message that it sent lately.
    struct Offset {
        Nanos offset = 0;
        Nanos measured = 0;
    };

    std::unordered_map<NodeId, Offset> offsets_;
};

}  // namespace flotilla
