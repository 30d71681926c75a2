#include "runtime/link/link.hpp"

#include <sys/socket.h>

#include <cerrno>

namespace flotilla {

uint64_t Link::rings_size() { return 2 * sizeof(Ring); }

void Link::use_rings(SharedRef rings, End end) {
    auto* both = reinterpret_cast<Ring*>(rings->part(0, rings_size()).data());
    rings_ = std::move(rings);
    in_ = &both[end == End::rank ? 0 : 1];
    out_ = &both[end == End::rank ? 1 : 0];
}

void Link::send(const Envelope& envelope, const Message& message) {
    if (closed_) return;
    append_frame(stream(), envelope, message);
    append_payload(envelope);
}

void Link::forward(const Envelope& envelope, ByteView body) {
    if (closed_) return;
    append_frame(stream(), envelope, body);
    append_payload(envelope);
}

ByteSpan Link::staged(const Envelope& envelope) const {
    expect(staging_ != nullptr, "a payload came from a client that has no staging memory");
    const Payload& payload = envelope.payload;
    return staging_->part(envelope.to == NodeId::application ? payload.to : payload.from, payload.size);
}

void Link::append_payload(const Envelope& envelope) {
    if (shared() || envelope.payload.size == 0) return;
    const ByteSpan payload = staged(envelope);
    to_socket_.bytes.insert(to_socket_.bytes.end(), payload.begin(), payload.end());
}

void Link::Backlog::drop(size_t count) {
    sent += count;
    if (sent < size()) return;
    bytes.erase(bytes.begin(), bytes.begin() + static_cast<ptrdiff_t>(std::exchange(sent, 0)));
    if (bytes.empty() && bytes.capacity() > 8_MiB) bytes = Bytes();
}

bool Link::flush() {
    const bool any = backlog() > 0 && write();
    wake();
    return any;
}

void Link::wake() {
    if (!std::exchange(written_, false)) return;
    if (peer_) peer_->ring();
    else if (claim_wake_up(out_->reader_sleeps)) ::send(socket_.get(), "", 1, MSG_NOSIGNAL);
}

bool Link::write() {
    const size_t before = backlog();
    if (to_socket_.size() > 0) {
        const ssize_t sent = ::send(socket_.get(), to_socket_.rest().data(), to_socket_.size(), MSG_NOSIGNAL);
        // What a peer that is gone cannot take is dropped; reading finds out that it has closed.
        if (sent >= 0) to_socket_.drop(static_cast<size_t>(sent));
        else if (errno != EAGAIN && errno != EINTR) to_socket_ = {};
    }
    if (to_ring_.size() > 0) {
        to_ring_.drop(out_->write(to_ring_.rest(), out_position_));
        written_ = true;
    }
    return backlog() != before;
}

size_t Link::receive(ByteSpan into) {
    if (closed_) return 0;
    const ssize_t size = recv(socket_.get(), into.data(), into.size(), 0);
    if (size > 0) return static_cast<size_t>(size);
    closed_ = size == 0 || (errno != EAGAIN && errno != EINTR);
    return 0;
}

bool Link::read() {
    if (shared()) return in_->read(inbox_) > 0;
    const size_t size = receive(inbox_.reserve(staging_ ? 256_KiB : 16_KiB));
    inbox_.commit(size);
    return size > 0;
}

void Link::check_socket() {
    std::array<std::byte, 256> wake_ups{};
    if (shared() && receive(wake_ups) > 0) receive(wake_ups);
}

std::optional<Frame> Link::next() {
    std::optional<Frame> frame = inbox_.next(!shared());
    if (frame && frame->envelope.payload.size > 0)
        std::copy(frame->inline_payload.begin(), frame->inline_payload.end(), staged(frame->envelope).begin());
    return frame;
}

void Link::close() {
    socket_ = {};
    closed_ = true;
    to_socket_ = {};
    to_ring_ = {};
}

void Link::arm() {
    if (shared()) in_->reader_sleeps.store(1);
}

void Link::disarm() {
    if (shared()) in_->reader_sleeps.store(0, std::memory_order_relaxed);
}

pollfd Link::interest() const {
    return {closed_ ? -1 : socket_.get(), static_cast<short>(to_socket_.size() > 0 ? POLLIN | POLLOUT : POLLIN), 0};
}

}  // namespace flotilla
