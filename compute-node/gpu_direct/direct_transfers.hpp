// One client's transfers from GPU to GPU. The progress loop owns it.
#pragma once

#include "compute-node/driver/native_driver.hpp"
#include "compute-node/node/mailbox.hpp"
#include "runtime/exec/gpu_direct.hpp"

namespace flotilla {

class DirectTransfers : public GpuDirect {
public:
    DirectTransfers(ClientId client, Hardware& hardware, NativeDriver& driver, Mailbox& mailbox)
        : client_(client), hardware_(hardware), links_(hardware.gpu_links), driver_(driver), mailbox_(mailbox) {}
    DirectTransfers(const DirectTransfers&) = delete;
    // Only once the driver is idle.
    ~DirectTransfers() override;

    void set_mode(control::GpuDirect mode) { mode_ = mode; }

    Lent offer(const Location& from, NodeId to, msg::Offer& offer) override;
    Packed pack(const Location& from, Range part, uint32_t slot, NodeId to, Work work) override;

    Leg choose(const Location& to, NodeId from, const msg::Offer& offer, uint64_t left) override;
    void record(NodeId from, const msg::Offer& offer, const Leg& leg, Nanos time) override;
    void give_up(NodeId from, const std::string& why) override;
    void pull(NodeId from, const GpuWindow& source, const Location& to, Range part, Work work) override;
    void expect_payload(const Location& to, uint32_t slot) override;
    void unpack(uint32_t slot, const Location& to, Range part, Work work) override;

private:
    std::string obstacle(const Allocation& allocation, NodeId peer);
    const Lessee& lessee(NodeId rank);
    Race& race_of(NodeId from, const msg::Offer& offer);
    Allocation& slot_on(Device& device, uint32_t slot);

    const ClientId client_;
    Hardware& hardware_;
    GpuLinks& links_;
    NativeDriver& driver_;
    Mailbox& mailbox_;
    control::GpuDirect mode_ = links_.mode;
    // Twins of the staging memory's slots, each made when it is first needed.
    std::map<std::pair<const Device*, uint32_t>, Allocation> slots_;
};

}  // namespace flotilla
