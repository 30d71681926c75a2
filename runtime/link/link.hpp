// One end of the connection between a client and the host rank. Frames go over the socket until both ends switch to
// rings in shared memory; the socket then only wakes a sleeper and shows that the peer exists. No call blocks. One
// thread at a time may use it.
//
// A link between a client and a compute rank on its machine has only the rings. The host rank tells each if the other
// is gone.
#pragma once
#include <poll.h>

#include "runtime/link/doorbell.hpp"
#include "runtime/link/ring.hpp"
#include "runtime/protocol/frames.hpp"

namespace flotilla {

class Link {
public:
    enum class End { client, rank };

    explicit Link(Descriptor socket) : socket_(std::move(socket)) {}
    Link(SharedRef rings, End end, Doorbell peer) : peer_(std::move(peer)) { use_rings(std::move(rings), end); }

    static uint64_t rings_size();
    // Holds for frames that are sent from now on, and for those that are read after the ones already buffered.
    void use_rings(SharedRef rings, End end);
    bool shared() const { return rings_ != nullptr; }

    // The client's staging memory, where payloads lie. Without shared memory the host rank keeps a stand-in for it, and
    // the link carries payloads from one to the other.
    void use_staging(SharedRef staging) { staging_ = std::move(staging); }
    const SharedRef& staging() const { return staging_; }

    void send(const Envelope& envelope, const Message& message);
    void forward(const Envelope& envelope, ByteView body);
    // Hands over as much as there is room for, and tells whether that was anything.
    bool flush();
    // The two halves of that. Waking waits until the bytes are out, so with many links it pays to write all first.
    bool write();
    void wake();
    size_t backlog() const { return to_socket_.size() + to_ring_.size(); }

    // Takes in what has arrived, and tells whether that was anything. With rings it makes no system call.
    bool read();
    // Takes wake-ups off the socket, and notices when it has closed.
    void check_socket();
    // Valid until the next read(). Throws ProtocolError.
    std::optional<Frame> next();
    // The peer is gone. What it wrote before can still be read.
    bool closed() const { return closed_; }
    void close();

    // Asks the peer to write to the socket when it sends; read() once more before sleeping on it.
    void arm();
    void disarm();
    pollfd interest() const;

private:
    struct Backlog {
        Bytes bytes;
        size_t sent = 0;

        size_t size() const { return bytes.size() - sent; }
        ByteView rest() const { return ByteView(bytes).subspan(sent); }
        void drop(size_t count);
    };

    Bytes& stream() { return shared() ? to_ring_.bytes : to_socket_.bytes; }
    ByteSpan staged(const Envelope& envelope) const;
    void append_payload(const Envelope& envelope);
    size_t receive(ByteSpan into);

    Descriptor socket_;
    std::optional<Doorbell> peer_;
    SharedRef rings_;
    SharedRef staging_;
    Ring* in_ = nullptr;
    Ring* out_ = nullptr;
    Ring::Position out_position_;
    Backlog to_socket_;
    Backlog to_ring_;
    FrameBuffer inbox_;
    bool written_ = false;  // to the ring, since the peer was last woken
    bool closed_ = false;
};

}  // namespace flotilla
