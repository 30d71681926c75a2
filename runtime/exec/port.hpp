// How an executor talks to the other nodes of its client.
#pragma once
#include "runtime/link/shared_memory.hpp"
#include "runtime/protocol/frames.hpp"

namespace flotilla {

class GpuDirect;

class Port {
public:
    virtual ~Port() = default;

    // Never blocks. Messages to one node arrive in order, but for those with a payload, which is answered by a Drained.
    // A payload lies in the staging memory, or else at `lent` (see Reach).
    virtual void send(NodeId to, Message&& message, Payload payload, Lent lent) = 0;
    void send(NodeId to, Message&& message) { send(to, std::move(message), {}, nullptr); }

    // Sends at once what would wait for the end of this round of the node's loop.
    virtual void hurry() = 0;

    virtual bool shares_memory(NodeId with) const = 0;

    // This node's staging memory for the client (see create_staging).
    virtual const SharedRef& staging() = 0;
    // Null for a node that has no GPU.
    virtual GpuDirect* gpu_direct() { return nullptr; }
    // Whether the node that sends for this one can map its shared memory, and so takes a Lend.
    virtual bool lends_windows() const { return false; }
};

}  // namespace flotilla
