// Messages travel as frames in byte streams: a link's ring or socket, or MPI between two ranks.
#pragma once
#include <memory>

#include "runtime/protocol/messages.hpp"

namespace flotilla {

// Bulk bytes that go with a frame, from the sender's staging memory to the receiver's. The frame is delivered once they
// have landed, so later frames may overtake it.
struct Payload {
    uint32_t size = 0;
    uint32_t from = 0;
    uint32_t to = 0;
};
// As `from`, for bytes that are sent from where they lie.
constexpr uint32_t no_slot = UINT32_MAX;
// Set in `to`, for bytes that land in the slot's twin in a GPU's memory.
constexpr uint32_t on_gpu = 1U << 31;
using Lent = std::shared_ptr<const std::byte>;
using Landing = std::shared_ptr<std::byte>;

struct Envelope {
    ClientId client{};
    NodeId from{};
    NodeId to{};
    Payload payload;
};

struct Frame {
    Envelope envelope;
    ByteView body;
    ByteView inline_payload;  // where the stream itself carries payloads

    // Throws if the body is senseless.
    Message decode() const;
};

void append_frame(Bytes& stream, const Envelope& envelope, const Message& message);
void append_frame(Bytes& stream, const Envelope& envelope, ByteView body);

// Collects the pieces of a stream and cuts them into frames.
class FrameBuffer {
public:
    // Room for the next piece, of which commit() then says how much was filled. Ends the life of earlier frames.
    ByteSpan reserve(size_t size);
    void commit(size_t size) { end_ += size; }
    void append(ByteView piece);

    // Throws ProtocolError at once for a frame above the limit.
    std::optional<Frame> next(bool inline_payloads = false);
    bool empty() const { return begin_ == end_; }

private:
    Bytes bytes_;
    size_t begin_ = 0;
    size_t end_ = 0;
};

}  // namespace flotilla
