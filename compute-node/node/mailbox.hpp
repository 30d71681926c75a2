// The compute node's way to the transport. While the node is held up in a driver call, another thread keeps the
// transport going, so everything here is under the transport's lock.
#pragma once
#include <mutex>

#include "runtime/base/log.hpp"
#include "runtime/exec/staging.hpp"
#include "runtime/transport/transport.hpp"

namespace flotilla {

class Mailbox : public FrameHandler {
public:
    Mailbox(Transport& transport, std::mutex& lock) : transport_(transport), lock_(lock) {}

    NodeId self() const { return transport_.self(); }
    uint32_t ranks() const { return transport_.size(); }
    bool shares_memory(NodeId rank) const { return transport_.shares_memory(rank); }
    DoorbellName doorbell_of(NodeId rank) const { return transport_.doorbell_of(rank); }

    // For any thread; they take the lock.
    void send(ClientId client, NodeId to, const Message& message, Payload payload = {}, Lent bytes = nullptr) {
        const std::lock_guard lock(lock_);
        if (payload.size > 0 && !bytes) bytes = staged(stagings_.at(client), payload);
        transport_.send({client, self(), to, payload}, message, bytes);
    }
    void flush() {
        const std::lock_guard lock(lock_);
        transport_.flush();
    }
    void set_staging(ClientId client, SharedRef staging) {
        const std::lock_guard lock(lock_);
        stagings_[client] = std::move(staging);
    }
    void forget(ClientId client) {
        const std::lock_guard lock(lock_);
        stagings_.erase(client);
        gpu_slots_.erase(client);
    }
    // Where payloads for that slot land, if they have `on_gpu`.
    void set_gpu_slot(ClientId client, uint32_t slot, Landing landing) {
        const std::lock_guard lock(lock_);
        gpu_slots_[client][slot | on_gpu] = std::move(landing);
    }
    void abandon(NodeId rank) {
        const std::lock_guard lock(lock_);
        transport_.abandon(rank);
    }
    void collect(FrameBuffer& into) {
        const std::lock_guard lock(lock_);
        if (!inbox_.empty()) into.append(inbox_);
        if (inbox_.capacity() > 8_MiB) inbox_ = Bytes();
        inbox_.clear();
    }

    // For the transport, whose caller holds the lock.
    void deliver(const Frame& frame) override { append_frame(inbox_, frame.envelope, frame.body); }
    Landing landing(const Envelope& envelope) override {
        if (const auto slots = gpu_slots_.find(envelope.client); slots != gpu_slots_.end())
            if (const auto slot = slots->second.find(envelope.payload.to); slot != slots->second.end())
                return envelope.from != NodeId::application && envelope.payload.size <= slot_size ? slot->second
                                                                                                  : nullptr;
        const auto found = stagings_.find(envelope.client);
        return found == stagings_.end() ? nullptr : landing_in(found->second, envelope.payload);
    }
    void drained(const Envelope& envelope) override {
        append_frame(inbox_, {envelope.client, self(), self()}, msg::Drained{envelope.payload.from});
    }
    void unreachable(NodeId rank, const std::string& how) override {
        log(LogLevel::debug, "rank {} cannot reach rank {}: {}", number(self()), number(rank), how);
        if (rank == NodeId{0}) append_frame(inbox_, {ClientId::none, NodeId::host, self()}, msg::Shutdown{false});
        else transport_.send({ClientId::none, self(), NodeId::host}, msg::Unreachable{rank});
    }
    void answered(NodeId rank) override {
        transport_.send({ClientId::none, self(), NodeId::host}, msg::Unreachable{.rank = rank, .withdrawn = true});
    }

private:
    Transport& transport_;
    std::mutex& lock_;
    Bytes inbox_;
    std::map<ClientId, SharedRef> stagings_;
    std::map<ClientId, std::map<uint32_t, Landing>> gpu_slots_;
};

}  // namespace flotilla
