// Frames between ranks, over MPI. One thread at a time may use it, and no call blocks.
//
// - Frames for the application or the host go to rank 0. A rank may send to itself.
// - Frames from one rank to another arrive in order, but that one with a payload is delivered when that has landed.
// - Ranks that have exchanged a frame watch each other by heartbeats, since MPI reports no loss.
#pragma once
#include <memory>

#include "runtime/link/doorbell.hpp"
#include "runtime/mpi/world.hpp"
#include "runtime/protocol/frames.hpp"

namespace flotilla {

class FrameHandler {
public:
    virtual ~FrameHandler() = default;

    virtual void deliver(const Frame& frame) = 0;
    // The staging memory in which a payload is to land. With null, the frame is dropped.
    virtual SharedRef landing(const Envelope& envelope) = 0;
    // The payload of a frame that was sent has left its memory.
    virtual void drained(const Envelope& envelope) = 0;
    // Called once for a rank.
    virtual void fell_silent(NodeId rank) = 0;
};

class Transport {
public:
    // Collective. Ranks with the same `machine` find out whether they can share memory; none does with an empty one.
    Transport(const World& world, const Doorbell& doorbell, const std::string& machine, Nanos timeout);
    Transport(const Transport&) = delete;
    ~Transport();

    NodeId self() const;
    uint32_t size() const;
    bool shares_memory(NodeId rank) const;

    // A payload lies in `staging`.
    void send(const Envelope& envelope, const Message& message, const SharedRef& staging = nullptr);
    void forward(const Envelope& envelope, ByteView body, const SharedRef& staging);
    // Hands MPI what was sent, each rank's frames as one message.
    void flush();

    // Tells whether anything but heartbeats happened.
    bool poll(FrameHandler& handler);

    // How long a watched rank has not been heard from.
    Nanos silence(NodeId rank) const;

    // From now on nothing goes to that rank, and nothing from it is delivered.
    void abandon(NodeId rank);

    // MPI needs this process to keep polling.
    bool in_flight() const;
    // Every rank rings the doorbell when it sends, so a sleep need not be short.
    bool rung_by_all() const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace flotilla
