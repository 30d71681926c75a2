// What Flotilla needs of MPI. One thread at a time may call it, and no call but the last two blocks.
//
// - Messages from one rank to another on one channel are matched in the order of their sending.
// - A request's memory must stay until it is done. That of a request which has failed, or never ends, must stay for
// ever.
// - A message to a dead or frozen rank need not fail. It may hold buffers that MPI needs for the other ranks.
#pragma once
#include <optional>
#include <stdexcept>

#include "runtime/base/bytes.hpp"

namespace flotilla {

// Any call may throw it. The request is then void, and must not be tested again.
class NetworkError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

class Network {
public:
    enum class Channel { frames, payloads, start_up };
    enum class Request : uint64_t {};
    struct Arrival {
        uint32_t from = 0;
        size_t size = 0;
    };

    virtual ~Network() = default;

    virtual uint32_t rank() const = 0;
    virtual uint32_t size() const = 0;

    virtual Request send(uint32_t to, Channel channel, ByteView bytes) = 0;
    virtual Request receive(uint32_t from, Channel channel, ByteSpan into) = 0;

    // Matches a message from any rank. The next call must be accept().
    virtual std::optional<Arrival> probe(Channel channel) = 0;
    virtual Request accept(ByteSpan into) = 0;

    // Once this has given true, the request is void.
    virtual bool done(Request request) = 0;

    // Why it cannot send from a GPU's memory and receive into it. Empty if it can.
    virtual std::string gpu_obstacle() const = 0;

    // Collective, and the last two calls. They can hang once a rank has been lost, so they are not the destructor.
    virtual void meet() = 0;
    virtual void leave() = 0;
};

}  // namespace flotilla
