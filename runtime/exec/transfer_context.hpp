// What the sending and the receiving half of an executor's transfers share.
#pragma once
#include <set>

#include "runtime/exec/driver.hpp"
#include "runtime/exec/peer_memory.hpp"
#include "runtime/exec/port.hpp"

namespace flotilla {

struct TransferTuning {
    uint64_t parcel_limit = 64_KiB;  // up to this, the bytes ride in one message and wait for no credit
    uint64_t least_chunk = 120_KiB;
    uint64_t network_chunk = 480_KiB;
    uint32_t network_chunks = 4;  // on their way to a node at once; a control message can be behind all of them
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
