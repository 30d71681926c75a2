// The frames that wait to go to one rank, and the count of messages that it has yet to acknowledge.
#pragma once
#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/base/bytes.hpp"

namespace flotilla {

// Every message ends with this: how many messages with frames its sender has had from its receiver. It wraps round.
using Acknowledgement = uint32_t;

inline void append_acknowledgement(Bytes& message, Acknowledgement received) {
    message.resize(message.size() + sizeof received);
    std::memcpy(&message[message.size() - sizeof received], &received, sizeof received);
}

inline Acknowledgement take_acknowledgement(Bytes& message) {
    Acknowledgement received = 0;
    std::memcpy(&received, &message.at(message.size() - sizeof received), sizeof received);
    message.resize(message.size() - sizeof received);
    return received;
}

class Outbox {
public:
    // MPI has one stock of buffers for all ranks, and gets none back from a dead one. So no rank is sent more messages
    // than this ahead of its acknowledgements. Later frames wait here, and then go as one message.
    static constexpr uint32_t window = 16;
    static constexpr size_t largest_message = 1_MiB;

    Bytes& frames() { return frames_; }
    bool empty() const { return frames_.empty(); }
    uint32_t unacknowledged() const { return sent_ - acknowledged_; }
    bool can_send() const { return !empty() && unacknowledged() < window; }
    void acknowledge(Acknowledgement received) { acknowledged_ = received; }

    // It may end in the middle of a frame.
    Bytes next_message() {
        ++sent_;
        if (taken_ == 0 && frames_.size() <= largest_message) return std::exchange(frames_, {});
        const size_t size = std::min(largest_message, frames_.size() - taken_);
        Bytes message;
        message.reserve(size + sizeof(Acknowledgement));
        message.assign(frames_.data() + taken_, frames_.data() + taken_ + size);
        taken_ += size;
        if (2 * taken_ >= frames_.size()) {
            frames_ = copy_of(frames_.data() + taken_, frames_.size() - taken_);
            taken_ = 0;
        }
        return message;
    }

    // Saves an allocation for the next frames.
    void recycle(Bytes&& message) {
        if (!empty() || message.capacity() > 64_KiB) return;
        frames_ = std::move(message);
        frames_.clear();
    }

    void discard() {
        frames_ = Bytes();
        taken_ = 0;
    }

private:
    Bytes frames_;
    size_t taken_ = 0;
    uint32_t sent_ = 0;
    Acknowledgement acknowledged_ = 0;
};

}  // namespace flotilla
