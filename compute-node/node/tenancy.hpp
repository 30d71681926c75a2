// One client's stay on a compute rank: its executor, its storage and its staging memory. The progress loop owns it.
#pragma once
#include "compute-node/gpu_direct/direct_transfers.hpp"
#include "compute-node/node/mailbox.hpp"
#include "compute-node/node/memory_gate.hpp"
#include "runtime/exec/replayer.hpp"
#include "runtime/exec/reporter.hpp"
#include "runtime/link/link.hpp"

namespace flotilla {

class Tenancy : private Port {
public:
    Tenancy(ClientId client, Hardware& hardware, MemoryLedger& ledger, Mailbox& mailbox, const TransferTuning& tuning);
    Tenancy(const Tenancy&) = delete;

    // Another rank's frames can come before this.
    void open(const msg::ClientOpened& opened) {
        opened_ = opened;
        if (opened.gpu_direct) direct_.set_mode(*opened.gpu_direct);
    }
    ClientId job() const { return opened_.job; }

    // These throw if the client has misbehaved.
    void handle(NodeId from, Message& message);
    // Handles what has come through the link from a client on this machine, and tells whether that was anything.
    bool receive();
    void start_ready() { executor_.start_ready(); }
    bool poll();
    void lose(NodeId rank) { replayer_.lose(rank); }
    // The host rank has answered the Echo that follows each printed text.
    void text_passed() { driver_.text_passed(); }

    // Completions are being held back for a moment, to go as one message, or the link is full.
    bool holds_news() const { return reporter_.holds_news() || (link_ && link_->backlog() > 0); }
    void tidy();
    // For a client that is gone: tells whether this may now be destroyed.
    bool wind_down() { return driver_.wind_down(); }

    msg::ClientLoad load(bool list_waiting) const;
    const control::Traffic& traffic() const { return executor_.traffic(); }

private:
    void send(NodeId to, Message&& message, Payload payload, Lent lent) override;
    void hurry() override;
    bool shares_memory(NodeId with) const override;
    const SharedRef& staging() override;
    GpuDirect* gpu_direct() override;

    void open_link(const msg::OpenLink& request);
    void answer(const msg::Question& question);
    void pass_on(const msg::Questions& questions);
    void warm_up(DeviceSlot slot);
    void send_news(NodeId to, Message&& news);
    void report(const Step& step, Outcome&& outcome, bool urgent);

    ClientId client_;
    Hardware& hardware_;
    Mailbox& mailbox_;
    msg::ClientOpened opened_;
    SharedRef staging_;
    std::optional<Link> link_;
    SharedRef client_staging_;  // if there is a link
    bool has_printed_ = false;
    std::set<DeviceSlot> warm_;
    NativeDriver driver_;
    DirectTransfers direct_{client_, hardware_, driver_, mailbox_};
    MemoryGate gate_;
    Reporter reporter_;
    Replayer replayer_;
    Executor& executor_ = replayer_.executor();
};

}  // namespace flotilla
