#include "runtime/protocol/frames.hpp"

#include "runtime/base/limits.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla {

namespace {

struct FrameHeader {
    uint32_t body_size = 0;
    Envelope envelope;
};

}  // namespace

Message Frame::decode() const { return wire::decode<Message>(body); }

void append_frame(Bytes& stream, const Envelope& envelope, const Message& message) {
    const size_t start = stream.size();
    stream.resize(start + sizeof(FrameHeader));
    wire::Writer{stream}.put(message);
    const size_t size = stream.size() - start - sizeof(FrameHeader);
    if (size > limits::frame_size) {
        stream.resize(start);
        fail(CL_OUT_OF_RESOURCES, "a message of {} bytes is above the limit of {}", size, limits::frame_size);
    }
    const FrameHeader header{static_cast<uint32_t>(size), envelope};
    std::memcpy(&stream[start], &header, sizeof header);
}

void append_frame(Bytes& stream, const Envelope& envelope, ByteView body) {
    const FrameHeader header{static_cast<uint32_t>(body.size()), envelope};
    const ByteView head = std::as_bytes(std::span{&header, 1});
    stream.insert(stream.end(), head.begin(), head.end());
    stream.insert(stream.end(), body.begin(), body.end());
}

ByteSpan FrameBuffer::reserve(size_t size) {
    if (empty()) {
        begin_ = end_ = 0;
        if (bytes_.size() > 8_MiB) bytes_ = Bytes();
    }
    if (bytes_.size() - end_ < size && begin_ > 0) {
        std::memmove(bytes_.data(), bytes_.data() + begin_, end_ - begin_);
        end_ -= std::exchange(begin_, 0);
    }
    if (bytes_.size() - end_ < size) bytes_.resize(end_ + size);
    return {bytes_.data() + end_, size};
}

void FrameBuffer::append(ByteView piece) {
    std::copy(piece.begin(), piece.end(), reserve(piece.size()).begin());
    commit(piece.size());
}

std::optional<Frame> FrameBuffer::next(bool inline_payloads) {
    FrameHeader header;
    if (end_ - begin_ < sizeof header) return std::nullopt;
    std::memcpy(&header, &bytes_[begin_], sizeof header);
    const size_t payload = inline_payloads ? header.envelope.payload.size : 0;
    const size_t size = header.body_size + payload;
    expect(size <= limits::frame_size, "a frame of {} bytes is above the limit of {}", size, limits::frame_size);
    if (end_ - begin_ < sizeof header + size) return std::nullopt;
    const std::byte* body = bytes_.data() + begin_ + sizeof header;
    begin_ += sizeof header + size;
    return Frame{header.envelope, {body, header.body_size}, {body + header.body_size, payload}};
}

}  // namespace flotilla
