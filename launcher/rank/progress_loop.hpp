// The loop of a rank's main thread: the transport, the host rank if this is rank 0, and the compute node.
#pragma once
#include <atomic>

#include "compute-node/node/compute_node.hpp"
#include "host/rank/host_rank.hpp"

namespace flotilla {

class ProgressLoop : private FrameHandler {
public:
    struct Parts {
        Transport& transport;
        std::mutex& lock;  // of the transport and the host rank
        const Doorbell& doorbell;
        Mailbox& mailbox;
        ComputeNode& node;
        HostRank* host = nullptr;
    };

    ProgressLoop(Parts parts, Nanos timeout) : parts_(parts), timeout_(timeout) {}

    msg::Shutdown run();

private:
    void deliver(const Frame& frame) override { recipient(frame.envelope.to).deliver(frame); }
    Landing landing(const Envelope& envelope) override { return recipient(envelope.to).landing(envelope); }
    void drained(const Envelope& envelope) override { recipient(envelope.from).drained(envelope); }
    void unreachable(NodeId rank, const std::string& how) override { recipient(NodeId::host).unreachable(rank, how); }
    void answered(NodeId rank) override { recipient(NodeId::host).answered(rank); }
    FrameHandler& recipient(NodeId node) const;

    bool communicate();
    void flush();
    bool poll();
    // Tells whether work turned up before it fell asleep.
    bool sleep(Nanos idle);
    void stand_in();

    Parts parts_;
    Nanos timeout_;
    std::atomic<uint64_t> passes_ = 0;
    std::atomic<bool> ended_ = false;
};

}  // namespace flotilla
