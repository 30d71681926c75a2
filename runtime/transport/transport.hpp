// Frames between ranks, over MPI. One thread at a time may use it, and no call blocks.
//
// - Frames for the application or the host go to rank 0. A rank may send to itself.
// - Frames from one rank to another arrive in order, but that one with a payload is delivered when that has landed.
// - MPI need not report a loss, so each compute rank exchanges heartbeats with the host rank. Two compute ranks watch
//   each other only while a message between them is unacknowledged: an idle link costs nothing.
// - A call of MPI that fails ends the link to that rank. Nothing that it touched is delivered.
#pragma once
#include <memory>

#include "runtime/protocol/frames.hpp"
#include "runtime/transport/neighbours.hpp"

namespace flotilla {

inline Lent staged(const SharedRef& staging, const Payload& payload) {
    return payload.size > 0 ? Lent(staging, staging->part(payload.from, payload.size).data()) : nullptr;
}

inline Landing landing_in(const SharedRef& staging, const Payload& payload) {
    const bool fits = staging && uint64_t{payload.to} + payload.size <= staging->size();
    return fits ? Landing(staging, staging->data() + payload.to) : nullptr;
}

class FrameHandler {
public:
    virtual ~FrameHandler() = default;

    virtual void deliver(const Frame& frame) = 0;
    // Where a payload is to land. With null, the frame is dropped.
    virtual Landing landing(const Envelope& envelope) = 0;
    // The payload of a frame that was sent has left its memory.
    virtual void drained(const Envelope& envelope) = 0;
    // It has fallen silent, or MPI has failed on the way to it.
    virtual void unreachable(NodeId rank, const std::string& how) = 0;
    // A rank that had fallen silent.
    virtual void answered(NodeId /*rank*/) {}
};

class Transport {
public:
    Transport(Network& network, Neighbours neighbours, Nanos timeout);
    Transport(const Transport&) = delete;
    ~Transport();

    NodeId self() const;
    uint32_t size() const;
    bool shares_memory(NodeId rank) const;
    // Of a rank that shares memory with this one. It names nothing for this rank itself.
    DoorbellName doorbell_of(NodeId rank) const;

    // A payload lies at `bytes`.
    void send(const Envelope& envelope, const Message& message, const Lent& bytes = nullptr);
    void forward(const Envelope& envelope, ByteView body, const Lent& bytes);
    // Hands MPI what was sent, each rank's frames as one message, and what a poll has made due.
    void flush();

    // Tells whether anything but heartbeats happened.
    bool poll(FrameHandler& handler, Nanos time = now());

    // For the host rank: how long a rank has not been heard from.
    Nanos silence(NodeId rank) const;

    // From now on nothing goes to that rank, and nothing from it is delivered.
    void abandon(NodeId rank);

    // MPI needs this process to keep polling.
    bool in_flight() const;
    // It also moves bytes only while it is called, as UCX does between a GPU and a socket.
    bool needs_polling() const;
    // Nothing is in flight, or waits for a rank to catch up.
    bool all_sent() const;
    // Every rank rings the doorbell when it sends, so a sleep need not be short.
    bool rung_by_all() const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace flotilla
