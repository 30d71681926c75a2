// What an executor's large transfers need to go from GPU to GPU. It serves one client, on the executor's thread.
//
// On one machine the receiver copies from the sender's memory. Between machines MPI carries the bytes into a slot on
// the receiver's GPU. So no rank ever writes into another's storage, however long it was frozen.
#pragma once

#include "runtime/exec/driver.hpp"

namespace flotilla {

class GpuDirect {
public:
    virtual ~GpuDirect() = default;

    // The sender's part.

    // Sets the offer's `indirect` and `exported`. Gives the bytes' address, if MPI can send them from there.
    virtual Lent offer(const Location& from, NodeId to, msg::Offer& offer) = 0;
    struct Packed {
        std::optional<GpuWindow> window;  // for a receiver on this machine
        Lent address;                     // or else for MPI
    };
    // Copies a part into a slot on its GPU. Throws Error if that cannot start.
    virtual Packed pack(const Location& from, Range part, uint32_t slot, NodeId to, Work work) = 0;

    // The receiver's part.

    // The next bytes of a transfer, which all go one way.
    struct Leg {
        uint64_t size = 0;
        bool direct = false;
        std::string why;  // empty if they are not for a GPU
        bool measured = false;
    };
    virtual Leg choose(const Location& to, NodeId from, const msg::Offer& offer, uint64_t left) = 0;
    virtual void record(NodeId from, const msg::Offer& offer, const Leg& leg, Nanos time) = 0;
    // Later transfers from that rank go through the host's memory.
    virtual void give_up(NodeId from, const std::string& why) = 0;
    // These throw Error if they cannot start.
    virtual void pull(NodeId from, const GpuWindow& source, const Location& to, Range part, Work work) = 0;
    // Has the payload for that slot, with `on_gpu`, land on the location's GPU.
    virtual void expect_payload(const Location& to, uint32_t slot) = 0;
    virtual void unpack(uint32_t slot, const Location& to, Range part, Work work) = 0;
};

}  // namespace flotilla
