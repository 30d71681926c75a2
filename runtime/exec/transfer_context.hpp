// What the sending and the receiving half of an executor's transfers share.
#pragma once
#include <set>

#include "runtime/exec/driver.hpp"
#include "runtime/exec/gpu_direct.hpp"
#include "runtime/exec/peer_memory.hpp"
#include "runtime/exec/port.hpp"
#include "runtime/exec/staging.hpp"

namespace flotilla {

struct TransferTuning {
    uint64_t parcel_limit = 64_KiB;  // up to this, the bytes ride in one message and wait for no credit
    uint64_t least_chunk = 120_KiB;
    uint64_t network_chunk = 480_KiB;
    uint32_t network_chunks = 4;  // on their way to a node at once; a control message can be behind all of them

    // What is on its way must last the link for a round trip, and for the copies and the polling at both ends.
    static TransferTuning for_links(const LinkRates& links) {
        constexpr Nanos handling = 400_us;
        TransferTuning tuning;
        const auto window =
            static_cast<uint64_t>(links.network * static_cast<double>(handling + links.network_round_trip));
        const uint64_t chunks = tuning.network_chunks;
        tuning.network_chunk = std::clamp(round_down(window / chunks, chunk_unit), tuning.network_chunk, slot_size);
        tuning.network_chunks =
            static_cast<uint32_t>(std::clamp<uint64_t>(window / tuning.network_chunk, chunks, inbound_slots - 2));
        return tuning;
    }
};

struct TransferContext {
    NodeId self;
    Driver& driver;
    Port& port;
    TransferTuning tuning;
    std::function<void(StepId, const WorkResult&)> finished;
    std::set<NodeId> lost;
    PeerMemory peers;
    control::Traffic traffic;

    void count(NodeId peer, uint64_t bytes, uint64_t& with_application, uint64_t& with_nodes) const {
        if (peer != self) (peer == NodeId::application ? with_application : with_nodes) += bytes;
    }
};

inline WorkResult failure_of(const Error& error) { return {error.status(), error.what()}; }

}  // namespace flotilla
